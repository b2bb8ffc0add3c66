#include "threads/shared_threads.h"

#include "record/recorder.h"
#include "record/sample_queue.h"

WRITTEN_AT_FORK static struct lists {
    struct shared_thread *oldest_exited, *newest_exited, *spare;
    bool has_seen_refusal;
} lists;

static bool reclaim_oldest(void)
{
    struct shared_thread *thread = lists.oldest_exited;
    if (!thread || LOAD_ACQUIRE(thread->state) != THREAD_UNUSED)
        return false;
    lists.oldest_exited = thread->next_spare;
    struct trie *trie = LOAD_RELAXED(thread->trie);
    lists.has_seen_refusal |= trie && arena_take_refusal(trie->arena);
    recorder_free_tries(thread);
    sample_queue_deinit(&thread->queue);
    thread->next_spare = lists.spare;
    lists.spare = thread;
    return true;
}

bool shared_threads_reclaim(void)
{
    while (reclaim_oldest())
        continue;
    bool has_seen_refusal = lists.has_seen_refusal;
    lists.has_seen_refusal = false;
    return has_seen_refusal;
}

static struct shared_thread *take_spare(struct shared *shared)
{
    struct shared_thread *thread = reclaim_oldest() || lists.spare ? lists.spare : NULL;
    if (thread) {
        lists.spare = thread->next_spare;
    } else if ((thread = memory_budget_alloc(&shared_pool, PRIORITY_THREAD, sizeof *thread, 0))) {
        thread->older = LOAD_RELAXED(shared->threads);
        STORE_RELEASE(shared->threads, thread);
    }
    return thread;
}

struct shared_thread *shared_threads_begin(struct shared *shared, pid_t tid, uint64_t cpu_ns, uint64_t now_ns)
{
    struct shared_thread *thread = take_spare(shared);
    if (!thread)
        return NULL;
    /* The collector may be reading the fields from `state` on. */
    for (size_t i = 0; i < offsetof(struct shared_thread, state) / sizeof(uint64_t); i++)
        ((volatile uint64_t *)thread)[i] = 0;
    thread->tid = tid;
    thread->reported_cpu_ns = cpu_ns;
    thread->reported_ns = now_ns;
    STORE_RELEASE(thread->state, THREAD_RUNNING);
    atomic_fetch_add(&shared->thread_starts, 1);
    return thread;
}

void shared_threads_end(struct shared_thread *thread)
{
    atomic_compare_exchange_strong(&thread->state, &(uint32_t){THREAD_RUNNING}, THREAD_EXITED);
    SHARED_RAISE(needs_sweep);
    thread->next_spare = NULL;
    *(lists.oldest_exited ? &lists.newest_exited->next_spare : &lists.oldest_exited) = thread;
    lists.newest_exited = thread;
}

void shared_threads_forget(void)
{
    lists = (struct lists){0};
}
