/* An instrumented malloc, mmap and clock_gettime, which the agent itself ends up calling. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "program.h"

void *__libc_malloc(size_t size);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

KEPT void *allocate_locked(size_t size)
{
    return __libc_malloc(size);
}

void *malloc(size_t size)
{
    pthread_mutex_lock(&lock);
    void *block = allocate_locked(size);
    pthread_mutex_unlock(&lock);
    return block;
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return (void *)syscall(SYS_mmap, addr, len, prot, flags, fd, offset);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    return (int)syscall(SYS_clock_gettime, clock_id, tp);
}

KEPT void *churn(void *unused)
{
    for (int i = 0; i < 100000; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    pthread_join(thread, NULL);
    return 0;
}
