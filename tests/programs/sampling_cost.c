/* Measures, from the inside, what a preloaded sampling profiler costs. Each mode prints nanoseconds. */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "program.h"

enum {
    AGENT_SIGNAL = 33,
    SHARED_FRAMES = 20,
    VARYING_FRAMES = 6,
    CACHE_LINE_BYTES = 64,
    DATA_BYTES = 32 << 20,
    MARK_BYTES = 256,
};

static void (*at_the_leaf)(void);
static long spent_ns;
static int signal_number;

static long clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long other_threads_ns(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* Three call sites at each level make 729 stacks. */
KEPT void vary(int depth, unsigned choices)
{
    if (!depth) {
        at_the_leaf();
    } else if (choices % 3 == 0) {
        vary(depth - 1, choices / 3);
        __asm__ volatile("# first");
    } else if (choices % 3 == 1) {
        vary(depth - 1, choices / 3);
        __asm__ volatile("# second");
    } else {
        vary(depth - 1, choices / 3);
        __asm__ volatile("# third");
    }
    WORK();
}

KEPT void descend(int depth, unsigned choices)
{
    depth ? descend(depth - 1, choices) : vary(VARYING_FRAMES, choices);
    WORK();
}

static void visit_a_stack(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    descend(SHARED_FRAMES, (unsigned)(state >> 40));
}

/* A signal as a CPU timer would send it, some way after the last. */
static void take_a_sample(void)
{
    siginfo_t info = {.si_signo = signal_number, .si_code = SI_TIMER};
    pid_t process = getpid();
    long start_ns = clock_ns(CLOCK_MONOTONIC);
    CHECK(syscall(SYS_rt_tgsigqueueinfo, process, process, signal_number, &info) == 0);
    long end_ns = clock_ns(CLOCK_MONOTONIC);
    /* Anything longer is the scheduler's doing. */
    spent_ns += end_ns - start_ns < 500000 ? end_ns - start_ns : 0;
    while (clock_ns(CLOCK_MONOTONIC) < end_ns + 20000)
        WORK();
}

/* Time that the thread loses in pieces the size of an interrupt. */
static void watch_the_clock(void)
{
    static long last_ns;
    for (int i = 0; i < 1000; i++) {
        long now_ns = clock_ns(CLOCK_MONOTONIC), gap_ns = now_ns - last_ns;
        spent_ns += gap_ns > 1000 && gap_ns < 200000 ? gap_ns : 0;
        last_ns = now_ns;
    }
}

/* The machine's own interruptions vary far more from run to run than a profiler adds, so slices with
 * the profilers' signals blocked alternate with slices without. */
static long time_lost_to_samples(int seconds)
{
    const uint64_t signals = 1UL << (SIGPROF - 1) | 1UL << (AGENT_SIGNAL - 1);
    long lost_ns = 0;
    at_the_leaf = watch_the_clock;
    for (int slice = 0; slice < seconds * 20; slice++) {
        bool is_open = slice % 2;
        syscall(SYS_rt_sigprocmask, is_open ? SIG_UNBLOCK : SIG_BLOCK, &signals, NULL, sizeof signals);
        spent_ns = 0;
        for (long end_ns = clock_ns(CLOCK_MONOTONIC) + 50000000; clock_ns(CLOCK_MONOTONIC) < end_ns;)
            visit_a_stack();
        lost_ns += is_open ? spent_ns : -spent_ns;
    }
    return 2 * lost_ns;
}

static char signal_stack[512 << 10];
static long tick_ns, samples_left;

/* A signal's frame goes at the top of the signal stack. */
static bool has_had_a_signal(void)
{
    static const char zeros[MARK_BYTES];
    char *mark = signal_stack + sizeof signal_stack - MARK_BYTES;
    WORK();
    bool is_marked = memcmp(mark, zeros, MARK_BYTES) != 0;
    memset(mark, 0, MARK_BYTES);
    return is_marked;
}

/* A CPU timer fires in a tick, so the gaps at whole ticks from that one show what a tick takes by itself. */
static void print_gap(long start_ns, long gap_ns)
{
    static long sampled_ns;
    const long slack_ns = 20000, since_ns = start_ns - sampled_ns;
    if (has_had_a_signal()) {
        printf("sample %ld\n", gap_ns);
        sampled_ns = start_ns;
        samples_left--;
    } else if (since_ns > tick_ns / 2 && (since_ns + slack_ns) % tick_ns < 2 * slack_ns) {
        printf("tick %ld\n", gap_ns);
    }
}

/* Going through the data keeps the caches as cold as a busy server's. */
static void watch_for_gaps(void)
{
    static volatile char data[DATA_BYTES];
    static long last_ns, line;
    for (int i = 0; i < 1000; i++) {
        data[line++ * CACHE_LINE_BYTES % DATA_BYTES]++;
        long now_ns = clock_ns(CLOCK_MONOTONIC);
        if (now_ns - last_ns > 1000) {
            print_gap(last_ns, now_ns - last_ns);
            now_ns = clock_ns(CLOCK_MONOTONIC);
        }
        last_ns = now_ns;
    }
}

static void print_gaps(int samples)
{
    struct timespec tick;
    CHECK(clock_getres(CLOCK_MONOTONIC_COARSE, &tick) == 0);
    CHECK(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL) == 0);
    tick_ns = tick.tv_nsec;
    at_the_leaf = watch_for_gaps;
    for (samples_left = samples; samples_left > 0;)
        visit_a_stack();
}

static void *run_idle(void *unused)
{
    at_the_leaf = (void (*)(void))(void *)pause;
    visit_a_stack();
    return unused;
}

/* samples SIGNAL COUNT: prints the time in the handler, delivery included, and that of other threads.
 * busy SECONDS: prints the time lost to samples, that of other threads, and its own CPU time.
 * cold SAMPLES: prints the length of each tick, and whether it had a sample.
 * idle THREADS SECONDS: prints the CPU time of the process. */
int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    int first = atoi(argv[2]), second = argc > 3 ? atoi(argv[3]) : 0;
    if (strcmp(argv[1], "samples") == 0) {
        signal_number = first;
        at_the_leaf = take_a_sample;
        for (int i = 0; i < second; i++)
            visit_a_stack();
        printf("%ld %ld\n", spent_ns, other_threads_ns());
    } else if (strcmp(argv[1], "busy") == 0) {
        long interrupted_ns = time_lost_to_samples(first);
        printf("%ld %ld %ld\n", interrupted_ns, other_threads_ns(), clock_ns(CLOCK_THREAD_CPUTIME_ID));
    } else if (strcmp(argv[1], "cold") == 0) {
        print_gaps(first);
    } else {
        pthread_t thread;
        for (int i = 0; i < first; i++)
            CHECK(pthread_create(&thread, NULL, run_idle, NULL) == 0);
        sleep(5);
        long start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
        sleep((unsigned)second);
        printf("%ld\n", clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
    }
    return 0;
}
