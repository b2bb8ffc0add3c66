/* Anonymous mappings. test_heap_calls.py knows the numbers. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "blocks.h"

#define USABLE (PROT_READ | PROT_WRITE)

static inline __attribute__((always_inline)) char *map(void *at, size_t size, int protection)
{
    char *start = mmap(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

KEPT void cut_up(void)
{
    char *start = map(NULL, 16 * MIB, USABLE);
    CHECK(!munmap(start, MIB) && !munmap(start + 15 * MIB, MIB) && !munmap(start + 4 * MIB, 3 * MIB));
    CHECK(munmap(start + 2 * MIB + 1, MIB) == -1 && errno == EINVAL);
    map(start + 8 * MIB, MIB, PROT_NONE);
    CHECK(mmap(start + 10 * MIB, MIB, PROT_READ, MAP_PRIVATE | MAP_FIXED, open("/proc/self/exe", 0), 0) !=
          MAP_FAILED);
}

KEPT void unmapped_together(void)
{
    char *start = map(NULL, 4 * MIB, PROT_NONE);
    map(start, MIB, USABLE);
    map(start + 2 * MIB, 2 * MIB, USABLE);
    CHECK(!munmap(start, 4 * MIB));
}

KEPT char *before_growing(void)
{
    return map(NULL, 2 * MIB, USABLE);
}

KEPT void grown(char *start)
{
    CHECK(mremap(start, MIB, 8 * MIB, 0) == MAP_FAILED && errno == ENOMEM);
    CHECK(mremap(start, 2 * MIB, 8 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

KEPT void committed(void)
{
    char *start = map(NULL, 1024 * MIB, PROT_NONE);
    CHECK(!mprotect(start, 2 * MIB, USABLE) && !mprotect(start, 6 * MIB, USABLE));
    CHECK(!mprotect(start, 6 * MIB, PROT_READ) && !mprotect(start + MIB, MIB, PROT_NONE));
}

KEPT void of_a_file(void)
{
    void *start = mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", 0), 0);
    CHECK(mremap(start, MIB, 2 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

KEPT void by_the_allocator(void)
{
    used(malloc(40 * MIB));
}

/* It ends in a jump, so munmap returns to whoever called this. */
KEPT void unmap_last(void *start)
{
    munmap(start, MIB);
}

static void *unmap_as_thread_ends(void *start)
{
    pthread_key_t key;
    CHECK(!pthread_key_create(&key, unmap_last) && !pthread_setspecific(key, start));
    return NULL;
}

KEPT void unmapped_by_callbacks(void)
{
    pthread_t threads[2];
    CHECK(!pthread_create(&threads[0], NULL, unmap_as_thread_ends, map(NULL, MIB, USABLE)));
    CHECK(!pthread_create(&threads[1], NULL, used(unmap_last), map(NULL, MIB, USABLE)));
    CHECK(!pthread_join(threads[0], NULL) && !pthread_join(threads[1], NULL));
}

KEPT void each_way(void)
{
    cut_up();
    unmapped_together();
    grown(before_growing());
    committed();
    of_a_file();
    by_the_allocator();
    unmapped_by_callbacks();
}

KEPT void briefly(void)
{
    size_t page = (size_t)getpagesize();
    errno = EDOM;
    char *start = mremap(map(NULL, 2 * page, USABLE), 2 * page, 4 * page, MREMAP_MAYMOVE);
    CHECK(!mprotect(start, page, PROT_NONE) && !munmap(start + page, page));
    CHECK(!munmap(start, page) && !munmap(start + 2 * page, 2 * page) && errno == EDOM);
}

static void on_alarm(int number)
{
    (void)number;
    int error = errno;
    briefly();
    errno = error;
}

KEPT void *keep_mapping(void *unused)
{
    for (int i = 0; i < 2000; i++)
        briefly();
    return unused;
}

/* On threads that are given one another's addresses, in their signal handlers, and in children. */
KEPT void all_at_once(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(!pthread_create(&threads[i], NULL, keep_mapping, NULL));
    for (int i = 0, status; i < 10; i++) {
        if ((i % 2 ? fork() : _Fork()) == 0) {
            briefly();
            _exit(0);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    signal(SIGALRM, SIG_IGN);
}

int main(int argc, char **argv)
{
    MODE(all_at_once);
    each_way();
    return 0;
}
