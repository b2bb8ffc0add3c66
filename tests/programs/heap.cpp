// Allocations of known sizes and lifetimes, with no word of the agent. test_heap.py knows the numbers.
#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <new>
#include <thread>

#include "program.h"

constexpr size_t kib = 1024, mib = 1024 * kib;

template <typename T>
static inline __attribute__((always_inline)) T *used(T *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

struct Order {
    char bytes[72];
};

struct alignas(128) Line {
    char bytes[128];
};

extern "C" {

KEPT void each_function(size_t round)
{
    void *block = used(malloc(round % 4 ? 32 : 100 + round % 1000)); // site: malloc
    block = used(realloc(block, 2000));                              // site: realloc
    free(block);
    free(used(calloc(3, 50)));                    // site: calloc
    free(used(aligned_alloc(64, 192)));           // site: aligned_alloc
    CHECK(posix_memalign(&block, 256, 300) == 0); // site: posix_memalign
    free(used(block));
    delete used(new Order);                    // site: new
    delete[] used(new (std::nothrow) char[9]); // site: new array
    Line *line = used(new Line);               // site: aligned new
    CHECK(reinterpret_cast<uintptr_t>(line) % 128 == 0);
    delete line;
}

KEPT void on_two_threads()
{
    auto run = [] {
        for (size_t round = 0; round < 20000; round++)
            each_function(round);
    };
    std::thread other(run);
    run();
    other.join();
    Dl_info allocator = {};
    void *own = dlsym(RTLD_DEFAULT, "nallocx");
    puts(own && dladdr(own, &allocator) ? allocator.dli_fname : "libc");
}

// 400 MiB in small blocks, all freed at once.
KEPT void churn()
{
    for (size_t i = 0; i < 400 * kib; i++)
        free(used(malloc(kib)));
}

static void *hoarded[8 * kib];

// 64 MiB, which stays.
KEPT void hoard()
{
    for (void *&block : hoarded)
        block = used(operator new(8 * kib));
}

KEPT void *take_large()
{
    static void *volatile last;
    last = malloc(3 * mib);
    return last;
}

KEPT void release()
{
    for (void *block : hoarded)
        operator delete(block);
}

static void wait_for_a_line()
{
    puts("waiting");
    fflush(stdout);
    getchar();
}

KEPT void in_steps()
{
    void *large = take_large();
    hoard();
    churn();
    wait_for_a_line();
    std::thread(release).join();
    wait_for_a_line();
    free(large);
}

KEPT void forks()
{
    void *large = take_large();
    if (fork() == 0)
        hoard();
    else
        wait(nullptr);
    used(large);
}

KEPT void fails()
{
    volatile size_t too_much = SIZE_MAX / 2;
    errno = 0;
    CHECK(!used(malloc(too_much)) && errno == ENOMEM && !used(calloc(too_much, 8)));
    try {
        delete[] used(new char[too_much]);
        abort();
    } catch (const std::bad_alloc &) {
        errno = EDOM;
        hoarded[0] = used(take_large());
        CHECK(errno == EDOM);
        hoarded[1] = used(realloc(hoarded[0], too_much));
        CHECK(!hoarded[1]);
    }
    used(valloc(2 * mib));
}
}

int main(int argc, char **argv)
{
    MODE(on_two_threads);
    MODE(forks);
    MODE(fails);
    in_steps();
    return 0;
}
