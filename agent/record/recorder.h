/* What one thread's hooks work with. It is private to the process, and leads to the thread's shared memory.
 */
#pragma once

#include "record/flat.h"
#include "record/shadow_stack.h"
#include "record/this_process.h"
#include "record/this_thread.h"
#include "record/trie.h"

/* What other threads can ask of a recorder's owner. It answers at its next entry or value. */
enum recorder_request {
    REQUEST_REFRESH = 1 << 0, /* recording, the labels or some source's state has changed */
    REQUEST_RENEW = 1 << 1,   /* move to a fresh trie, so that the old one's memory can be reused */
};

enum {
    BOTH_BUFFERS = 3,
    RECORDER_SOURCE_BYTES = 1080,
};

/* Values of recorder.hook_sp that are no stack pointer. */
enum {
    HOOK_WIPED, /* the whole recorder is zeros, because this is a child of fork */
    HOOK_IDLE,
};

/* It lies in memory that is wiped in a child, where the first check of every hook then fails. */
struct recorder {
    /* The stack pointer of the hook that is using this recorder. A hook that finds one there
     * is in a signal handler, or comes after one that siglongjmp'ed out of a hook. */
    _Atomic uintptr_t hook_sp;
    /* The fast path is open while stack.top < limit. That is stack.end, or NULL while a request waits. */
    struct frame *_Atomic limit;
    struct stack stack;
    struct shared_thread *shared; /* NULL once it has been wiped or released */
    struct flat_calls flat;

    struct trie *trie;
    struct pool *pool; /* for its tries */
    uint64_t random;
    label_set labels; /* those that the running calls' nodes are under */
    atomic_uint requests;
    bool is_bequeathed; /* its frames must stay where they are until the fork is over */
    /* For record/machine_stack.c. */
    struct known_stack readable_stack;
    struct stack_search *search;
    /* The thread's count of uncaught exceptions, in the C++ runtime that has last thrown one. */
    const unsigned *uncaught;
    uint32_t uncaught_image;

    /* Opaque here. It lets a source's hooks reach their state with no further load: see sources/source.h. */
    _Alignas(uint64_t) uint8_t source_state[RECORDER_SOURCE_BYTES];
};

/* What all threads' hooks and samplers share. A child of fork inherits it. */
struct recording {
    atomic_bool is_on;
    atomic_bool records_targets; /* see record/targets.c */
    atomic_bool is_instrumented; /* some function's hook has run */

    /* The rest is set before recording first starts. These three are the thread registry's, for slow paths.
     */
    struct recorder *(*attach)(enum loss loss, uint64_t weight);
    /* From a hook that interrupted no other. Returns false if recording is off, and the recorder now idle. */
    bool (*answer_requests)(struct recorder *recorder);
    void (*request_refresh)(void); /* of every recorder */
    /* NULL unless a source patches code. Signal-safe. The first says whether a frame's exit hook may have
     * been removed. The second gives the target of a jump that has no unwind rules, and any other pc
     * unchanged. */
    bool (*is_stale)(const struct recorder *recorder, const struct frame *frame);
    uintptr_t (*follow_stub)(uintptr_t pc);
    enum mode mode;
    uint64_t period_ns; /* between two samples of time */
};

extern struct recording recording __attribute__((visibility("hidden")));

/* Whether a hook may take its fast path. */
static ALWAYS_INLINE bool recorder_is_idle(const struct recorder *recorder)
{
    return LIKELY(LOAD_RELAXED(recorder->hook_sp) == HOOK_IDLE);
}

/* The stack pointer of a hook that has begun and not ended, or 0. */
static inline uintptr_t recorder_hook_sp(const struct recorder *recorder)
{
    return recorder_is_idle(recorder) ? 0 : LOAD_RELAXED(recorder->hook_sp);
}

/* The calling thread's recorder, if it has one that can be used. */
static ALWAYS_INLINE struct recorder *recorder_active(void)
{
    struct recorder *recorder = this_thread.active;
    return recorder && recorder->shared ? recorder : NULL;
}

/* The same, made if need be. Returns NULL if this thread is not to record now; if that is because memory is
 * short, counts a loss of `weight`. */
static inline struct recorder *recorder_attach(enum loss loss, uint64_t weight)
{
    struct recorder *recorder = recorder_active();
    if (recorder)
        return recorder;
    this_thread.active = NULL;
    return !this_thread.is_ignored && LOAD_ACQUIRE(recording.is_on) ? recording.attach(loss, weight) : NULL;
}

static inline bool recorder_frame_is_stale(const struct recorder *recorder, const struct frame *frame)
{
    return recording.is_stale && recording.is_stale(recorder, frame);
}

/* The calls that a thread was in as it forked, for the child to go on with. */
struct inherited_calls {
    struct stack stack; /* with no root if there are none */
    label_set labels;
};

/* Makes one for the calling thread, in a critical section. It takes over any inherited calls. `own_stack` is
 * as much as is known, which must be something for the main thread. Returns NULL if there is no memory. */
struct recorder *recorder_create(struct shared_thread *shared, struct pool *pool,
                                 struct known_stack own_stack, struct inherited_calls *calls);

/* Leaves its tries, for recorder_free_tries once they have been read. Accepts NULL. */
void recorder_destroy(struct recorder *recorder);
void recorder_free_tries(struct shared_thread *shared);

/* From another thread, as the shared memory is about to go, with a request waiting and no hook begun. Its
 * owner destroys it at its next slow step. */
static inline void recorder_release(struct recorder *recorder)
{
    recorder->shared = NULL;
}

/* Just before a fork, by the owner, with no hook begun. */
struct inherited_calls recorder_bequeath(struct recorder *recorder);

/* Makes room for more frames, if the memory budget and STACK_MAX_FRAMES allow. The frames may move, unless a
 * hook has been interrupted. Owner only. */
bool recorder_grow_stack(struct recorder *recorder, bool has_interrupted_hook);

/* Rebuilds the running calls' path in a fresh trie and retires the old one. False if there is no memory.
 * Owner only, in a critical section, with nothing retired and no interrupted hook that could hold a node. */
bool recorder_renew(struct recorder *recorder);

/* Moves the running calls under other labels. Owner only, with a hook begun and none interrupted. */
void recorder_relabel(struct recorder *recorder, label_set labels);

/* Removes the running calls that `is_kept` refuses. As recorder_relabel, and in a critical section. */
void recorder_keep_frames(struct recorder *recorder, bool (*is_kept)(void *context, struct frame *frame),
                          void *context);

/* Pops the frames above this one, whose calls have ended without returning. Owner only, with a hook begun. */
void recorder_unwind_to(struct recorder *recorder, const struct frame *frame);

/* The node for a running call under `parent`. */
struct node *recorder_node_of(struct trie *trie, struct node *parent, const struct frame *frame,
                              enum priority priority);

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
