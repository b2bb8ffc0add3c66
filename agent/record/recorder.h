/* Everything that one thread records into. */
#pragma once

#include <sys/types.h>

#include "record/stack.h"
#include "record/trie.h"

/* What other threads can ask of a recorder's owner. It answers at its next entry or value. */
enum recorder_request {
    REQUEST_CHECK_IN = 1 << 0, /* recording has been switched on or off */
    REQUEST_RENEW = 1 << 1,    /* move to a fresh trie, so that the old one's memory can be reused */
};

enum {
    BOTH_BANKS = 3,
    THREAD_NAME_BYTES = 16,
};

struct recorder {
    /* The stack pointer of the hook that is using this recorder, or 0. A hook that finds it set
     * is in a signal handler, or comes after one that siglongjmp'ed out of a hook. */
    _Atomic uintptr_t hook_sp;
    /* The fast path is open while stack.top < limit. That is stack.end as a rule, stack.root while
     * the thread is on its signal stack, and NULL while a request waits. */
    struct frame *_Atomic limit;
    struct stack stack;

    /* Which of a value node's two summaries the owner fills, and a mask of those it may be in. */
    _Atomic uint8_t bank, banks_in_use;
    atomic_bool has_values;
    uint64_t random;

    struct trie *_Atomic trie;
    struct trie *_Atomic retired; /* the trie before the last renewal, until the reporter frees it */
    atomic_uint requests;
    size_t committed_bytes;

    pid_t tid;
    atomic_int cpu_timer;
    struct recorder *_Atomic next; /* in the roster */

    /* Written by the owner as its thread ends, before has_exited. */
    char last_name[THREAD_NAME_BYTES];
    uint64_t last_cpu_ns, last_wall_ns;
    atomic_bool has_exited;

    /* The reporter's own. */
    uint64_t reported_cpu_ns, reported_wall_ns;
    uint64_t bank_deadline_ns; /* for the owner to leave the unread bank */
    bool has_unread_bank;
    bool is_inherited;      /* its thread stayed behind in the parent process */
    bool retired_inherited; /* `retired` holds the parent's counts */
};

/* Makes a recorder for the calling thread. Call it hushed. Returns NULL if there is no memory. */
struct recorder *recorder_create(void);
void recorder_destroy(struct recorder *recorder);

/* Makes room for more frames, if the budget and STACK_MAX_FRAMES allow. Owner only. */
bool recorder_grow_stack(struct recorder *recorder);

/* Rebuilds the running calls' path in a fresh trie and retires the old one. False if there is no
 * memory. Owner only, hushed, with nothing retired and no interrupted hook that could hold a node. */
bool recorder_renew(struct recorder *recorder);

/* Any thread. */
void recorder_request(struct recorder *recorder, enum recorder_request request);

/* Returns the waiting requests, and reopens the fast path. Owner only. */
unsigned recorder_take_requests(struct recorder *recorder);

/* The node of the innermost running call. Any thread that keeps the recorder from being freed. */
static inline struct node *recorder_current_node(const struct recorder *recorder)
{
    return ACQUIRE(ACQUIRE(recorder->stack.top)->node);
}
