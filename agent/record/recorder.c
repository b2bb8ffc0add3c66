#include "record/recorder.h"

#include <pthread.h>

#include "base/clock.h"
#include "record/fibers.h"
#include "record/flat_table.h"
#include "record/machine_stack.h"
#include "record/switches.h"

#define FIRST_STACK_BYTES (4 * KIB)

struct recording recording;

WRITTEN_AT_FORK static _Atomic uint32_t last_trie_serial;

static size_t frames_in(size_t bytes)
{
    return MIN(bytes / sizeof(struct frame) - 1 - STACK_SPARE_FRAMES, STACK_MAX_FRAMES);
}

/* A quarter is kept back for signal handlers that interrupt a hook, under which frames cannot move. */
static void place_stack(struct stack *stack, struct frame *root, size_t bytes, size_t depth)
{
    stack->root = root;
    stack->size_bytes = bytes;
    stack->end = root + frames_in(bytes / 4 * 3);
    stack->interrupting = NULL;
    STORE_RELEASE(stack->top, root + depth);
}

static bool move_stack(struct stack *stack)
{
    struct stack old = *stack;
    size_t depth = (size_t)(LOAD_RELAXED(old.top) - old.root);
    struct frame *root = memory_budget_alloc(&private_pool, PRIORITY_FUNCTION, 2 * old.size_bytes, 0);
    if (!root)
        return false;
    for (size_t i = 0; i <= depth; i++)
        root[i] = old.root[i];
    place_stack(stack, root, 2 * old.size_bytes, depth);
    memory_budget_free(&private_pool, old.root, old.size_bytes);
    return true;
}

/* Another thread may be taking the calls, if it has mistaken its stack for this one. */
static bool move_stack_alone(struct recorder *recorder)
{
    struct fiber *fiber = recorder->stack.fiber;
    if (fiber && !fibers_hold(fiber, recorder))
        return false;
    bool has_moved = move_stack(&recorder->stack);
    if (fiber)
        fibers_release(fiber);
    return has_moved;
}

bool recorder_grow_stack(struct recorder *recorder, bool has_interrupted_hook)
{
    struct stack *stack = &recorder->stack;
    if (!has_interrupted_hook && !recorder->is_bequeathed && stack->end < stack->root + STACK_MAX_FRAMES &&
        memory_budget_allows(PRIORITY_FUNCTION, 2 * stack->size_bytes, 0)) {
        CRITICAL_SECTION(section);
        recorder_request(recorder, REQUEST_REFRESH);
        if (move_stack_alone(recorder))
            return true;
    }
    stack->end = stack->root + frames_in(stack->size_bytes);
    return LOAD_RELAXED(stack->top) < stack->end;
}

void recorder_unwind_to(struct recorder *recorder, const struct frame *frame)
{
    for (struct frame *top; (top = LOAD_RELAXED(recorder->stack.top)) != frame;) {
        uint32_t calls = 1 + (frame_flags(top) & FRAME_OVERFLOW ? top->untracked : 0);
        struct node *node = LOAD_RELAXED(top->node);
        bool may_have_returned = recorder_frame_is_stale(recorder, top);
        STORE_RELEASE(recorder->stack.top, frame_below(top));
        if (!may_have_returned)
            atomic_fetch_add_explicit(&node->unwinds, calls, memory_order_relaxed);
    }
}

struct node *recorder_node_of(struct trie *trie, struct node *parent, const struct frame *frame,
                              enum priority priority)
{
    struct site site = frame_site(frame);
    return frame_flags(frame) & FRAME_OVERFLOW ? trie->truncated : trie_child(trie, parent, &site, priority);
}

/* Points the running calls at their nodes in `trie`, under the recorder's labels. */
static void rebuild_path(struct recorder *recorder, struct trie *trie, enum priority priority)
{
    struct node *node = trie_base(trie, recorder->labels, recorder->stack.is_fiber);
    STORE_RELAXED(recorder->flat.parent, &no_parent);
    STORE_RELEASE(recorder->stack.root->node, node);
    for (struct frame *frame = recorder->stack.root + 1; frame <= LOAD_RELAXED(recorder->stack.top);
         frame++) {
        node = recorder_node_of(trie, node, frame, priority);
        /* This node cannot tell the site. */
        if (node == trie->truncated && frame->fast_id)
            frame_slow_exit(frame);
        STORE_RELEASE(frame->node, node);
    }
}

void recorder_relabel(struct recorder *recorder, label_set labels)
{
    if (labels == recorder->labels)
        return;
    for (struct frame *frame = recorder->stack.root + 1; frame <= LOAD_RELAXED(recorder->stack.top); frame++)
        frame_note_labels(frame, recorder->labels);
    recorder->labels = labels;
    rebuild_path(recorder, recorder->trie, PRIORITY_PATH);
}

void recorder_keep_frames(struct recorder *recorder, bool (*is_kept)(void *context, struct frame *frame),
                          void *context)
{
    struct frame *top = LOAD_RELAXED(recorder->stack.top), *kept = recorder->stack.root;
    for (struct frame *frame = kept + 1; frame <= top; frame++)
        if (is_kept(context, frame) && ++kept != frame)
            *kept = *frame;
    if (kept == top)
        return;
    STORE_RELEASE(recorder->stack.top, kept);
    rebuild_path(recorder, recorder->trie, PRIORITY_PATH);
}

struct node *recorder_entry_node(struct recorder *recorder, const struct frame *frame)
{
    if (frame->entry_labels == recorder->labels)
        return LOAD_RELAXED(frame->node);
    struct trie *trie = recorder->trie;
    struct node *node = trie_base(trie, frame->entry_labels, recorder->stack.is_fiber);
    for (const struct frame *outer = recorder->stack.root + 1; outer <= frame; outer++)
        node = recorder_node_of(trie, node, outer, PRIORITY_PATH);
    return node;
}

bool recorder_renew(struct recorder *recorder)
{
    struct trie *trie = trie_create(recorder->pool);
    if (!trie)
        return false;
    rebuild_path(recorder, trie, PRIORITY_THREAD);
    recorder->stack.trie_serial = atomic_fetch_add(&last_trie_serial, 1) + 1;
    /* In this order the collector always finds the old trie in one place or the other. */
    STORE_RELEASE(recorder->shared->retired, recorder->trie);
    STORE_RELEASE(recorder->shared->trie, recorder->trie = trie);
    return true;
}

/* The child cannot read its parent's nodes, so each frame gets its own copy of its site. */
struct inherited_calls recorder_bequeath(struct recorder *recorder)
{
    for (struct frame *frame = recorder->stack.root + 1; frame <= LOAD_RELAXED(recorder->stack.top); frame++)
        frame->site = frame_site(frame);
    recorder->is_bequeathed = true;
    return (struct inherited_calls){recorder->stack, recorder->labels};
}

static void take_over_calls(struct recorder *recorder, struct inherited_calls *calls)
{
    recorder->stack = calls->stack;
    recorder->labels = calls->labels;
    calls->stack.root = NULL;
    for (struct frame *frame = recorder->stack.root + 1; frame <= LOAD_RELAXED(recorder->stack.top);
         frame++) {
        frame->flags = frame_flags(frame) & FRAME_OVERFLOW; /* The parent times these calls. */
        frame->fast_id = 0;
    }
    switches_inherit(recorder);
}

/* glibc puts a thread's descriptor at the top of its stack. */
static struct known_stack bounds_of(struct known_stack known)
{
    uintptr_t top = (uintptr_t)pthread_self();
    return (struct known_stack){known.end ? known.start : top, known.end ? known.end : top, .may_grow = true};
}

static bool start_stack(struct stack *stack, struct known_stack own_stack)
{
    struct frame *root = memory_budget_alloc(&private_pool, PRIORITY_THREAD, FIRST_STACK_BYTES, 0);
    if (!root)
        return false;
    stack->fibers = &fibers;
    stack->own_bounds = bounds_of(own_stack);
    root->sp = stack->own_bounds.end;
    root->flags = FRAME_ROOT;
    place_stack(stack, root, FIRST_STACK_BYTES, 0);
    return true;
}

struct recorder *recorder_create(struct shared_thread *shared, struct pool *pool,
                                 struct known_stack own_stack, struct inherited_calls *calls)
{
    struct recorder *recorder = memory_budget_alloc(&wiped_pool, PRIORITY_THREAD, sizeof *recorder, 0);
    if (!recorder)
        return NULL;
    *recorder = (struct recorder){.hook_sp = HOOK_IDLE,
                                  .shared = shared,
                                  .flat = FLAT_CALLS_NONE,
                                  .pool = pool,
                                  .readable_stack = own_stack};
    if (flat_table_has_started())
        recorder->flat.timed_sp = FLAT_IN_TABLE;
    recorder->random = clock_now_ns() ^ (uintptr_t)recorder;
    if (calls && calls->stack.root)
        take_over_calls(recorder, calls);
    if (!(recorder->stack.root || start_stack(&recorder->stack, own_stack)) || !recorder_renew(recorder)) {
        recorder_destroy(recorder);
        return NULL;
    }
    STORE_RELAXED(recorder->limit, recorder->stack.end);
    STORE_RELEASE(shared->stack, &recorder->stack);
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    if (recorder->shared) {
        STORE_RELAXED(recorder->shared->stack, NULL);
        STORE_RELEASE(recorder->shared->buffers_in_use, 0);
    }
    if (recorder->stack.root)
        switches_leave(recorder);
    fibers_make_own_room(&recorder->stack.own_calls, 0);
    machine_stack_clean_up(recorder);
    memory_budget_free(&private_pool, recorder->stack.root, recorder->stack.size_bytes);
    memory_budget_free(&wiped_pool, recorder, sizeof *recorder);
}

void recorder_free_tries(struct shared_thread *shared)
{
    trie_destroy(atomic_exchange(&shared->retired, NULL));
    trie_destroy(atomic_exchange(&shared->trie, NULL));
}

/* Handlers call it, and under the registry's lock, which ThreadSanitizer does not see. */
UNSANITIZED void recorder_request(struct recorder *recorder, enum recorder_request request)
{
    atomic_fetch_or(&recorder->requests, request);
    atomic_store(&recorder->limit, NULL);
    atomic_store(&recorder->flat.parent, &no_parent);
}

unsigned recorder_take_requests(struct recorder *recorder)
{
    /* In this order, a request that comes in between is answered now or closes the path again. */
    atomic_store(&recorder->limit, recorder->stack.end);
    return atomic_exchange(&recorder->requests, 0);
}
