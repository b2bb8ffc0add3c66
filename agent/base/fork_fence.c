#include "base/fork_fence.h"

#include <pthread.h>

#include "base/clock.h"

/* Forks share the lock, so that two of them never wait for each other. */
static pthread_rwlock_t fence = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local bool is_held __attribute__((tls_model("initial-exec")));

void fork_fence_enter(void)
{
    pthread_rwlock_wrlock(&fence);
}

void fork_fence_leave(void)
{
    pthread_rwlock_unlock(&fence);
}

void fork_fence_prepare(void)
{
    /* The reporter may be waiting for a lock that the forking thread holds. */
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + SECOND_NS);
    is_held = pthread_rwlock_timedrdlock(&fence, &deadline) == 0;
}

void fork_fence_parent(void)
{
    if (is_held)
        pthread_rwlock_unlock(&fence);
}

void fork_fence_wait(void)
{
    fork_fence_prepare();
    fork_fence_parent();
}

void fork_fence_child(void)
{
    fence = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}
