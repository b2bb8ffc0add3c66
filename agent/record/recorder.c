#include "record/recorder.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

struct recording recording;

/* A recorder and its frames share one mapping. It is reserved whole, since frames must not move
 * under an interrupted hook, and becomes memory only as the stack grows into it. */
struct reservation {
    struct recorder recorder;
    struct frame frames[1 + STACK_MAX_FRAMES + STACK_SPARE_FRAMES];
};

static bool reservation_commit(struct reservation *reservation, size_t from_bytes, size_t until_bytes)
{
    size_t bytes = until_bytes - from_bytes;
    if (!memory_budget_take(PRIORITY_THREAD, bytes, 0))
        return false;
    if (mprotect((char *)reservation + from_bytes, bytes, PROT_READ | PROT_WRITE) != 0) {
        memory_budget_give_back(bytes);
        return false;
    }
    size_t frames = (until_bytes - offsetof(struct reservation, frames)) / sizeof(struct frame);
    reservation->recorder.stack.end = &reservation->frames[frames - 1 - STACK_SPARE_FRAMES];
    reservation->recorder.committed_bytes = until_bytes;
    return true;
}

struct recorder *recorder_create(void)
{
    struct trie *trie = trie_create();
    if (!trie)
        return NULL;
    struct reservation *reservation =
        mmap(NULL, sizeof *reservation, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reservation == MAP_FAILED)
        goto fail;
    if (!reservation_commit(reservation, 0, (size_t)getpagesize())) {
        munmap(reservation, sizeof *reservation);
        goto fail;
    }

    struct recorder *recorder = &reservation->recorder;
    struct frame *root = recorder->stack.root = reservation->frames;
    root->sp = INTPTR_MAX;
    root->flags = FRAME_ROOT;
    STORE_RELAXED(root->node, trie->root);
    STORE_RELAXED(recorder->stack.top, root);
    STORE_RELAXED(recorder->limit, recorder->stack.end);
    STORE_RELAXED(recorder->trie, trie);
    recorder->random = clock_now_ns() ^ (uintptr_t)recorder;
    return recorder;
fail:
    trie_destroy(trie);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    struct trie *trie = LOAD_ACQUIRE(recorder->trie), *retired = LOAD_ACQUIRE(recorder->retired);
    /* They are the same only in a child that was forked in the middle of a renewal. */
    if (retired && retired != trie)
        trie_destroy(retired);
    trie_destroy(trie);
    memory_budget_give_back(recorder->committed_bytes);
    munmap(recorder, sizeof(struct reservation));
}

bool recorder_grow_stack(struct recorder *recorder)
{
    size_t old_bytes = recorder->committed_bytes;
    size_t new_bytes = MIN(old_bytes + MIN(old_bytes, 256 * KIB), sizeof(struct reservation));
    if (new_bytes == old_bytes || !memory_budget_allows(PRIORITY_FUNCTION, new_bytes - old_bytes, 0))
        return false;

    CRITICAL_SECTION(section);
    /* A signal handler may have grown it since the sizes were read. */
    return recorder->committed_bytes != old_bytes ||
           reservation_commit((struct reservation *)recorder, old_bytes, new_bytes);
}

static struct node *node_of(struct trie *trie, struct node *parent, const struct frame *frame,
                            enum priority priority)
{
    struct site site = frame_site(frame);
    return frame_flags(frame) & FRAME_OVERFLOW ? trie->truncated : trie_child(trie, parent, &site, priority);
}

/* Points the running calls at their nodes in `trie`, under the recorder's labels. */
static void rebuild_path(struct recorder *recorder, struct trie *trie, enum priority priority)
{
    struct node *node = trie_base(trie, recorder->labels);
    STORE_RELEASE(recorder->stack.root->node, node);
    for (struct frame *frame = recorder->stack.root + 1; frame <= LOAD_RELAXED(recorder->stack.top);
         frame++) {
        node = node_of(trie, node, frame, priority);
        if (node == trie->truncated && frame->fast_id) {
            /* The site moves into the frame, since this node cannot tell it. */
            frame->site = frame_site(frame);
            frame->flags = 0;
            SIGNAL_FENCE();
            frame->fast_id = 0;
        }
        STORE_RELEASE(frame->node, node);
    }
}

void recorder_relabel(struct recorder *recorder, label_set labels)
{
    if (labels == recorder->labels)
        return;
    for (struct frame *frame = recorder->stack.root + 1; frame <= LOAD_RELAXED(recorder->stack.top);
         frame++) {
        if ((frame_flags(frame) & (FRAME_TIMED | FRAME_RELABELLED)) != FRAME_TIMED)
            continue;
        frame->entry_labels = recorder->labels;
        SIGNAL_FENCE();
        frame->flags |= FRAME_RELABELLED;
    }
    recorder->labels = labels;
    rebuild_path(recorder, LOAD_RELAXED(recorder->trie), PRIORITY_PATH);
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
    rebuild_path(recorder, LOAD_RELAXED(recorder->trie), PRIORITY_PATH);
}

struct node *recorder_entry_node(struct recorder *recorder, const struct frame *frame)
{
    if (frame->entry_labels == recorder->labels)
        return LOAD_RELAXED(frame->node);
    struct trie *trie = LOAD_RELAXED(recorder->trie);
    struct node *node = trie_base(trie, frame->entry_labels);
    for (const struct frame *outer = recorder->stack.root + 1; outer <= frame; outer++)
        node = node_of(trie, node, outer, PRIORITY_PATH);
    return node;
}

bool recorder_renew(struct recorder *recorder)
{
    struct trie *trie = trie_create();
    if (!trie)
        return false;
    rebuild_path(recorder, trie, PRIORITY_THREAD);
    /* In this order the reporter always finds the old trie in one place or the other. */
    STORE_RELEASE(recorder->retired, LOAD_RELAXED(recorder->trie));
    STORE_RELEASE(recorder->trie, trie);
    return true;
}

void recorder_request(struct recorder *recorder, enum recorder_request request)
{
    atomic_fetch_or(&recorder->requests, request);
    atomic_store(&recorder->limit, NULL);
}

unsigned recorder_take_requests(struct recorder *recorder)
{
    /* In this order, a request that comes in between is answered now or closes the path again. */
    atomic_store(&recorder->limit, recorder->stack.end);
    return atomic_exchange(&recorder->requests, 0);
}
