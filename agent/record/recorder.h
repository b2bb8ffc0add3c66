/* Everything that one thread's hooks record into. */
#pragma once

#include "record/shadow_stack.h"
#include "record/trie.h"
#include "sources/heap/byte_sampler.h"

/* What other threads can ask of a recorder's owner. It answers at its next entry or value. */
enum recorder_request {
    REQUEST_REFRESH = 1 << 0, /* recording, the labels or the patched sleds have changed */
    REQUEST_RENEW = 1 << 1,   /* move to a fresh trie, so that the old one's memory can be reused */
    REQUEST_RESTART_METER = 1 << 2,
};

enum {
    BOTH_BUFFERS = 3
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
    _Atomic uint8_t buffer, buffers_in_use;
    atomic_bool has_values;
    uint64_t random;
    label_set labels; /* those that the running calls' nodes are under */

    struct {
        _Atomic uint64_t calls, slow_steps;
    } sled_work;                 /* for the governor */
    _Atomic uint32_t sled_epoch; /* as of which no frame is in doubt; see sources/patch/stale_frames.h */

    struct trie *_Atomic trie;
    struct trie *_Atomic retired; /* the trie before the last renewal, until the reporter frees it */
    atomic_uint requests;
    size_t committed_bytes;

    /* The reporter's own. */
    struct {
        uint64_t calls, slow_steps;
    } governed;
    uint64_t buffer_deadline_ns; /* for the owner to leave the unread bank */
    bool has_unread_buffer;
    bool retired_inherited; /* `retired` holds the parent's counts */

    struct byte_sampler sampler; /* Last, since it is large and most programs never touch it. */
};

/* Makes a recorder for the calling thread. Call it hushed. Returns NULL if there is no memory. */
struct recorder *recorder_create(void);
void recorder_destroy(struct recorder *recorder);

/* Makes room for more frames, if the budget and STACK_MAX_FRAMES allow. Owner only. */
bool recorder_grow_stack(struct recorder *recorder);

/* Rebuilds the running calls' path in a fresh trie and retires the old one. False if there is no
 * memory. Owner only, hushed, with nothing retired and no interrupted hook that could hold a node. */
bool recorder_renew(struct recorder *recorder);

/* Moves the running calls under other labels. Owner only, with a hook begun and none interrupted. */
void recorder_relabel(struct recorder *recorder, label_set labels);

/* Takes the frames that `is_kept` refuses out of the running calls' path. On the same terms, and hushed. */
void recorder_keep_frames(struct recorder *recorder, bool (*is_kept)(void *context, struct frame *frame),
                          void *context);

/* The node on which a FRAME_RELABELLED frame's call was counted. As recorder_relabel. */
struct node *recorder_entry_node(struct recorder *recorder, const struct frame *frame);

/* Any thread. */
void recorder_request(struct recorder *recorder, enum recorder_request request);

/* Returns the waiting requests, and reopens the fast path. Owner only. */
unsigned recorder_take_requests(struct recorder *recorder);

/* The node of the innermost running call. */
static inline struct node *recorder_current_node(const struct recorder *recorder)
{
    return LOAD_ACQUIRE(LOAD_ACQUIRE(recorder->stack.top)->node);
}
