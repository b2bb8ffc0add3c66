#include "base/fork_lock.h"

#include <pthread.h>

#include "base/clock.h"

/* Forks share the lock, so that two of them never wait for each other. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local bool is_held __attribute__((tls_model("initial-exec")));

void fork_lock_enter(void)
{
    pthread_rwlock_wrlock(&lock);
}

bool fork_lock_try(void)
{
    return pthread_rwlock_trywrlock(&lock) == 0;
}

void fork_lock_leave(void)
{
    pthread_rwlock_unlock(&lock);
}

void fork_lock_prepare(void)
{
    /* The reporter may be waiting for a lock that the forking thread holds. */
    struct timespec deadline = clock_timespec(clock_read_ns(CLOCK_REALTIME) + SECOND_NS);
    is_held = pthread_rwlock_timedrdlock(&lock, &deadline) == 0;
}

void fork_lock_parent(void)
{
    if (is_held)
        pthread_rwlock_unlock(&lock);
}

void fork_lock_wait(void)
{
    fork_lock_prepare();
    fork_lock_parent();
}

void fork_lock_child(void)
{
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}
