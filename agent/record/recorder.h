/* Everything that one thread's hooks record into. */
#pragma once

#include "base/config.h"
#include "base/event.h"
#include "record/shadow_stack.h"
#include "record/this_thread.h"
#include "record/trie.h"

/* What other threads can ask of a recorder's owner. It answers at its next entry or value. */
enum recorder_request {
    REQUEST_REFRESH = 1 << 0,    /* recording, the labels or some source's state has changed */
    REQUEST_RENEW = 1 << 1,      /* move to a fresh trie, so that the old one's memory can be reused */
    REQUEST_NEW_PERIOD = 1 << 2, /* a harvest has ended the period that a source was sampling */
};

enum {
    BOTH_BUFFERS = 3,
    RECORDER_SOURCE_BYTES = 1080,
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

    struct trie *_Atomic trie;
    struct trie *_Atomic retired; /* the trie before the last renewal, until the reporter frees it */
    atomic_uint requests;
    size_t committed_bytes;

    /* Only the reporter uses these. */
    uint64_t buffer_deadline_ns; /* for the owner to leave the unread buffer */
    bool has_unread_buffer;
    bool retired_inherited; /* `retired` holds the parent's counts */

    /* Opaque here. It lets a source's hooks reach their state with no further load: see sources/source.h. */
    _Alignas(uint64_t) uint8_t source_state[RECORDER_SOURCE_BYTES];
};

/* What all threads' hooks and samplers share. */
struct recording {
    atomic_bool is_on;
    atomic_bool records_targets; /* see record/targets.c */
    atomic_bool is_instrumented; /* some function's hook has run */
    atomic_bool has_counts;      /* some hook has run in this process */
    atomic_bool has_long_queue;  /* some thread's sample queue needs reading soon */
    struct event wakeup;         /* wakes the reporter */
    _Atomic uint64_t unplaced_calls, lost_timings, lost_values; /* what threads had no memory for */

    /* The rest is set before recording first starts. These two are the thread registry's, for slow paths. */
    struct recorder *(*attach)(_Atomic uint64_t *losses, uint64_t weight);
    /* From a hook that interrupted no other. Returns false if recording is off, and the recorder now idle. */
    bool (*answer_requests)(struct recorder *recorder);
    /* NULL unless a source patches code. Signal-safe. The first says whether a frame's exit hook may have
     * been removed. The second gives the target of a jump that has no unwind rules, and any other pc
     * unchanged. */
    bool (*is_stale)(const struct recorder *recorder, const struct frame *frame);
    uintptr_t (*follow_stub)(uintptr_t pc);
    enum mode mode;
    uint64_t period_ns; /* between two samples of time */
};

extern struct recording recording __attribute__((visibility("hidden")));

/* For a hook that found no active recorder. Returns NULL if this thread is not to record now; if that is
 * because memory is short, adds `weight` to `*losses`. */
static inline struct recorder *recorder_attach(_Atomic uint64_t *losses, uint64_t weight)
{
    return !this_thread.is_ignored && LOAD_ACQUIRE(recording.is_on) ? recording.attach(losses, weight) : NULL;
}

static inline bool recorder_frame_is_stale(const struct recorder *recorder, const struct frame *frame)
{
    return recording.is_stale && recording.is_stale(recorder, frame);
}

/* Makes one for the calling thread, in a critical section. Returns NULL if there is no memory. */
struct recorder *recorder_create(void);
void recorder_destroy(struct recorder *recorder);

/* Makes room for more frames, if the memory budget and STACK_MAX_FRAMES allow. Owner only. */
bool recorder_grow_stack(struct recorder *recorder);

/* Rebuilds the running calls' path in a fresh trie and retires the old one. False if there is no memory.
 * Owner only, in a critical section, with nothing retired and no interrupted hook that could hold a node. */
bool recorder_renew(struct recorder *recorder);

/* Moves the running calls under other labels. Owner only, with a hook begun and none interrupted. */
void recorder_relabel(struct recorder *recorder, label_set labels);

/* Removes the running calls that `is_kept` refuses. As recorder_relabel, and in a critical section. */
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
