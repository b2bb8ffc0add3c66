/* For clang's -fxray-instrument. test_sleds.py knows the numbers. */
#include <emberline.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

#define UNSLEDDED static __attribute__((xray_never_instrument))

static volatile long one = 1;

KEPT long last_step(long number)
{
    return number + one;
}

KEPT long middle_step(long number)
{
    __attribute__((musttail)) return last_step(number + one);
}

KEPT long first_step(long number)
{
    __attribute__((musttail)) return middle_step(number + one);
}

KEPT void *take_steps(void *unused)
{
    for (long i = 0; i < 100000; i++)
        CHECK(first_step(i) == i + 3);
    return unused;
}

KEPT void tail_calls(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, take_steps, NULL);
    take_steps(NULL);
    pthread_join(thread, NULL);
}

#ifdef __x86_64__
#define WIDE __attribute__((target("avx")))
typedef double vector __attribute__((vector_size(32)));
#else
#define WIDE
typedef double vector __attribute__((vector_size(16)));
#endif

struct pair {
    long low, high;
};

KEPT struct pair of_integers(long a, long b, long c, long d, long e, long f, long g, long h)
{
    return (struct pair){a + 2 * b + 3 * c + 4 * d, e + 2 * f + 3 * g + 4 * h};
}

KEPT WIDE vector of_vectors(vector a, vector b, vector c, vector d, vector e, vector f, vector g, vector h)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

KEPT long double of_any_number(int count, ...)
{
    va_list rest;
    va_start(rest, count);
    long double sum = 0;
    while (count--)
        sum += va_arg(rest, double);
    va_end(rest);
    return sum;
}

/* Some of these calls are timed, and so run the agent's ordinary code. */
KEPT WIDE void registers(void)
{
    enum {
        LAST = sizeof(vector) / sizeof(double) - 1
    };
    for (long round = 0; round < 100000; round++) {
        long n = round * one;
        struct pair pair = of_integers(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7);
        CHECK(pair.low == 10 * n + 20 && pair.high == 10 * n + 60);
        vector v = {1};
        v[LAST] = (double)n;
        vector sum = of_vectors(v, v + 1, v + 2, v + 3, v + 4, v + 5, v + 6, v + 7);
        CHECK(sum[0] == 36 + 168 && sum[LAST] == 36.0 * (double)n + 168);
        CHECK(of_any_number(3, (double)n, 0.5, 0.25) == (long double)n + 0.75L);
    }
}

#ifdef __x86_64__
/* Its callers may keep a value in any register but r11. */
KEPT __attribute__((preserve_most)) void considerate(void)
{
    WORK();
}

/* Built for size, this begins with a conditional jump to last_step. */
KEPT __attribute__((minsize)) long now_and_then(long number)
{
    if (number == 5)
        return last_step(number);
    return middle_step(number) + one;
}

KEPT void conventions(void)
{
    for (long round = 0; round < 1000; round++) {
        register long kept __asm__("r10") = round;
        __asm__ volatile("" : "+r"(kept));
        considerate();
        __asm__ volatile("" : "+r"(kept));
        CHECK(kept == round && now_and_then(round) > 0);
    }
}
#endif

KEPT long tiny(long number)
{
    return number + one;
}

/* test_sleds.py has it log its argument. */
KEPT long chosen(long size)
{
    return size + one;
}

KEPT void handle_request(long number)
{
    for (int i = 0; i < 100000; i++)
        tiny(i);
    CHECK(chosen(number % 4 ? 64 : 4096) > 0); /* site: chosen */
}

static long serve_for_us(long us)
{
    long requests = 0;
    for (long end = clock_us(CLOCK_MONOTONIC) + us; clock_us(CLOCK_MONOTONIC) < end || requests % 4;
         usleep(1200))
        handle_request(requests++);
    return requests;
}

/* Prints how many requests there were, under 1,000 a second. */
KEPT void hot_and_rare(void)
{
    printf("%ld\n", serve_for_us(700000));
}

UNSLEDDED uint64_t code_of(long (*function)(long))
{
    const volatile uint8_t *code = (const volatile uint8_t *)function;
    /* The switch is the first instruction, or on aarch64 may be the second. */
    return code[0] | code[1] << 8 | (sizeof(vector) == 16 ? code[4] << 16 | code[5] << 24 : 0);
}

KEPT void resume_inside(void)
{
    tiny(0);
    CHECK(ember_resume() == 0);
    last_step(0);
}

KEPT void pause_inside(void)
{
    last_step(0);
    CHECK(ember_pause() == 0);
    tiny(0);
}

KEPT void alternate(uint64_t unpatched)
{
    for (int i = 0; i < 20; i++) {
        CHECK(code_of(tiny) != unpatched);
        pause_inside();
        CHECK(code_of(tiny) == unpatched);
        resume_inside();
    }
}

UNSLEDDED void start(void)
{
    CHECK(ember_start(
              &(struct ember_options){.size = sizeof(struct ember_options), .url = getenv("TEST_URL")}) == 0);
}

UNSLEDDED void pauses(void)
{
    uint64_t unpatched = code_of(tiny);
    start();
    alternate(unpatched);
    CHECK(ember_stop() == 0 && code_of(tiny) == unpatched);
}

/* As systemd's MemoryDenyWriteExecute does. */
UNSLEDDED void forbids_changes(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0);
    start();
    for (long i = 0; i < 2000; i++)
        handle_request(i);
}

/* As a library that patches code does. */
UNSLEDDED void opens_its_code(void)
{
    volatile char *page = (volatile char *)((uintptr_t)tiny & ~((uintptr_t)getpagesize() - 1));
    CHECK(mprotect((void *)page, 1, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
    CHECK(ember_pause() == 0 && ember_resume() == 0);
    *page = *page;
    tiny(0);
}

static atomic_bool is_over;

KEPT void *keep_stepping(void *unused)
{
    while (!is_over)
        take_steps(NULL);
    return unused;
}

UNSLEDDED int has_writable_code(void)
{
    char line[512];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, " rwx") != NULL;
    fclose(maps);
    return found;
}

/* Sleds are switched under running threads, and while one forks. */
UNSLEDDED void switches(void)
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, keep_stepping, NULL);
    for (int i = 0, status; i < 100; i++) {
        CHECK(ember_pause() == 0 && ember_resume() == 0);
        if (i % 20 == 0 && fork() == 0)
            _exit(tiny(0) != 1 || has_writable_code());
        CHECK(i % 20 || (wait(&status) > 0 && status == 0));
    }
    is_over = 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

__attribute__((xray_never_instrument)) int main(int argc, char **argv)
{
    MODE(tail_calls);
    MODE(registers);
    MODE(hot_and_rare);
    MODE(pauses);
    MODE(forbids_changes);
    MODE(switches);
    MODE(opens_its_code);
#ifdef __x86_64__
    MODE(conventions);
#endif
    return 2;
}
