#include "record/recorder.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "record/thread.h"
#include "sample/cpu_timer.h"

/* A recorder and its frames share one mapping. It is reserved whole, since frames must not move
 * under an interrupted hook, and becomes memory only as the stack grows into it. */
struct mapping {
    struct recorder recorder;
    struct frame frames[1 + STACK_MAX_FRAMES + STACK_SPARE_FRAMES];
};

static bool mapping_commit(struct mapping *mapping, size_t from_bytes, size_t until_bytes)
{
    size_t bytes = until_bytes - from_bytes;
    if (!budget_take(NEED_THREAD, bytes, 0))
        return false;
    if (mprotect((char *)mapping + from_bytes, bytes, PROT_READ | PROT_WRITE) != 0) {
        budget_give_back(bytes);
        return false;
    }
    size_t frames = (until_bytes - offsetof(struct mapping, frames)) / sizeof(struct frame);
    mapping->recorder.stack.end = &mapping->frames[frames - 1 - STACK_SPARE_FRAMES];
    mapping->recorder.committed_bytes = until_bytes;
    return true;
}

struct recorder *recorder_create(void)
{
    struct trie *trie = trie_create();
    if (!trie)
        return NULL;
    struct mapping *mapping = mmap(NULL, sizeof *mapping, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        goto fail;
    if (!mapping_commit(mapping, 0, (size_t)getpagesize())) {
        munmap(mapping, sizeof *mapping);
        goto fail;
    }

    struct recorder *recorder = &mapping->recorder;
    struct frame *root = recorder->stack.root = mapping->frames;
    root->sp = INTPTR_MAX;
    root->flags = FRAME_ROOT;
    POKE(root->node, trie->root);
    POKE(recorder->stack.top, root);
    POKE(recorder->limit, recorder->stack.end);
    POKE(recorder->trie, trie);
    POKE(recorder->cpu_timer, CPU_TIMER_NONE);
    recorder->tid = gettid();
    recorder->reported_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    recorder->reported_wall_ns = clock_now_ns();
    recorder->random = recorder->reported_wall_ns ^ (uintptr_t)recorder;
    return recorder;
fail:
    trie_destroy(trie);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    struct trie *trie = ACQUIRE(recorder->trie), *retired = ACQUIRE(recorder->retired);
    /* They are the same only in a child that was forked in the middle of a renewal. */
    if (retired && retired != trie)
        trie_destroy(retired);
    trie_destroy(trie);
    budget_give_back(recorder->committed_bytes);
    munmap(recorder, sizeof(struct mapping));
}

bool recorder_grow_stack(struct recorder *recorder)
{
    size_t old_bytes = recorder->committed_bytes;
    size_t new_bytes = MIN(old_bytes + MIN(old_bytes, 256 * KIB), sizeof(struct mapping));
    if (new_bytes == old_bytes || !budget_allows(NEED_FUNCTION, new_bytes - old_bytes, 0))
        return false;

    struct hush hush = hush_begin();
    /* A signal handler may have grown it since the sizes were read. */
    bool has_grown = recorder->committed_bytes != old_bytes ||
                     mapping_commit((struct mapping *)recorder, old_bytes, new_bytes);
    hush_end(&hush);
    return has_grown;
}

bool recorder_renew(struct recorder *recorder)
{
    struct trie *trie = trie_create();
    if (!trie)
        return false;

    struct node *node = trie->root;
    PUBLISH(recorder->stack.root->node, node);
    for (struct frame *frame = recorder->stack.root + 1; frame <= PEEK(recorder->stack.top); frame++) {
        /* The site moves into the frame, in case the new node is [truncated] and cannot tell it. */
        frame->site = frame_site(frame);
        frame->flags = (uint8_t)frame_flags(frame);
        frame->quick_id = 0;
        node = frame->flags & FRAME_OVERFLOW ? trie->truncated
                                             : trie_child(trie, node, &frame->site, NEED_THREAD);
        PUBLISH(frame->node, node);
    }
    /* In this order the reporter always finds the old trie in one place or the other. */
    PUBLISH(recorder->retired, PEEK(recorder->trie));
    PUBLISH(recorder->trie, trie);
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
