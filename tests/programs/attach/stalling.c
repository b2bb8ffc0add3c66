/* A library that stays in places.c's `stay`: in its constructor, or with -DALLOCATOR in its malloc. */
#include <pthread.h>

void stay(void);

#ifdef ALLOCATOR
void *__libc_malloc(size_t bytes);

void *malloc(size_t bytes)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (bytes == 12345)
        stay();
    pthread_mutex_unlock(&lock);
    return __libc_malloc(bytes);
}
#else
static volatile int has_started;

__attribute__((constructor)) static void start(void)
{
    stay();
    has_started = 1;
}
#endif
