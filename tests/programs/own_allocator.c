/* An instrumented malloc, mmap and clock_gettime, which the agent itself ends up calling. The
 * allocator has a lock, and fork handlers for it. The agent is started late, with many keys taken. */
#include <emberline.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void __libc_free(void *ptr);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

KEPT void *allocate_locked(size_t size)
{
    return __libc_malloc(size);
}

UNCOUNTED void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

UNCOUNTED void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

void *calloc(size_t nmemb, size_t size)
{
    take_lock();
    void *block = __libc_calloc(nmemb, size);
    release_lock();
    return block;
}

void free(void *ptr)
{
    take_lock();
    __libc_free(ptr);
    release_lock();
}

void *malloc(size_t size)
{
    take_lock();
    void *block = allocate_locked(size);
    release_lock();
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
    for (int i = 0; i < 10000; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
    return unused;
}

/* The thread's first hook runs with the lock held. */
UNCOUNTED void *run_thread(void *unused)
{
    take_lock();
    __libc_free(allocate_locked(1));
    release_lock();
    return churn(unused);
}

__attribute__((no_instrument_function)) int main(int argc, char **argv)
{
    for (int i = 0; i < 40; i++)
        pthread_key_create(&(pthread_key_t){0}, NULL);
    CHECK(argc == 2 && ember_start(&(struct ember_options){.url = argv[1], .interval_ms = 10}) == 0);
    pthread_atfork(take_lock, release_lock, release_lock);

    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, NULL);
    pthread_join(thread, NULL);
    for (int i = 0, status; i < 20; i++) {
        pid_t child = fork();
        if (child == 0)
            exit(churn(NULL) != NULL);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    return 0;
}
