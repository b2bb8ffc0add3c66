/* Interrupts itself thousands of times, and has both the agent's walker and libgcc's unwind each stack.
 * Prints how many were compared. Built with the walker's sources. */
#include <alloca.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>
#include <unwind.h>

#include "program.h"
#include "unwind/walk.h"

enum {
    DEPTH = 256
};

static struct walker walker = {.space = &own_address_space};
static struct known_stack known;
static struct machine_frame frames[3][DEPTH];
static struct trace last;
static uint8_t window[512];
static uintptr_t expected[DEPTH];
static unsigned expected_depth;
static volatile int compared, through_signals, recovered, misled, needed_recovery, wanted;
static volatile bool is_in_handler;
static volatile double sink;

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *interrupted_pc)
{
    int is_exact;
    uintptr_t pc = _Unwind_GetIPInfo(context, &is_exact);
    if (pc && expected_depth < DEPTH && (expected_depth || pc == (uintptr_t)interrupted_pc))
        expected[expected_depth++] = pc - !is_exact;
    return _URC_NO_REASON;
}

static bool is_as_expected(const struct trace *trace, unsigned skipped)
{
    bool is_same = trace->depth + skipped == expected_depth;
    for (unsigned i = 0; is_same && i < trace->depth; i++)
        is_same = !trace->frames[i].location.pc || trace->frames[i].address == expected[skipped + i];
    return is_same;
}

/* As for a sleeping thread: with only a pc and a stack pointer, from a frame that needs more. */
static void walk_blind(const struct trace *whole)
{
    bool needs_link = whole->frames[0].row.kind == ROW_FROM_SP && !whole->frames[0].row.return_offset;
    unsigned from = needs_link && compared % 4 == 0 ? 0 : 1 + (unsigned)compared % (whole->depth - 1);
    if ((from && whole->frames[from].row.kind != ROW_FROM_FP) || is_in_handler)
        return;
    walker.start = (struct registers){.pc = whole->frames[from].address, .pc_is_exact = true};
    registers_set(&walker.start, REGISTER_SP, whole->frames[from].sp);
    struct trace trace = {.frames = frames[2], .capacity = DEPTH};
    needed_recovery++;
    if (walk(&walker, &(struct trace){0}, &trace) == WALK_WHOLE)
        ++*(is_as_expected(&trace, from) ? &recovered : &misled);
}

static void compare(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    machine_load_context(&walker.start, context);
    walker.stack = (struct memory_reader){.window = window, .window_bytes = sizeof window};
    reader_own_stack(&walker.stack, &known, walker.start.values[REGISTER_SP]);
    struct trace trace = {.frames = frames[last.frames == frames[0]], .capacity = DEPTH};
    enum walk_end end = walk(&walker, &last, &trace);
    last = trace;
    /* libgcc gives up on code with no rules, such as aarch64's linker stubs. */
    if (trace.frames[0].row.kind == ROW_MISSING)
        return;

    expected_depth = 0;
    _Unwind_Backtrace(note_frame, (void *)walker.start.pc);
    if (end != WALK_WHOLE || !is_as_expected(&trace, 0)) {
        for (unsigned i = 0; i < MAX(trace.depth, expected_depth); i++)
            fprintf(stderr, "%#lx %#lx\n", i < trace.depth ? trace.frames[i].address : 0, expected[i]);
        CHECK(!"the walker agrees with libgcc");
    }
    compared++;
    through_signals += is_in_handler;
    walk_blind(&trace);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

KEPT void in_the_c_library(void)
{
    char texts[40][24];
    for (int i = 0; i < 40; i++)
        snprintf(texts[i], sizeof texts[i], "%g", sin(sink + i));
    qsort(texts, 40, sizeof texts[0], compare_texts);
    sink = (double)clock_us(CLOCK_MONOTONIC) / 1e9 + texts[0][0];
}

KEPT void with_alloca(size_t bytes)
{
    char *room = memset(alloca(bytes), 1, bytes);
    in_the_c_library();
    sink += room[bytes - 1];
}

KEPT void with_realigned_stack(size_t bytes)
{
    _Alignas(128) volatile char aligned[128] = {0};
    volatile char *room = alloca(bytes);
    *room = aligned[1];
    with_alloca(bytes);
    sink += *room;
}

KEPT void with_large_frame(void)
{
    volatile char large[100000];
    large[0] = 1;
    in_the_c_library();
    sink += large[0];
}

KEPT void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        with_large_frame();
    WORK();
}

/* The same frames at the same addresses, under two callers: a walker that reuses too much is caught. */
KEPT void first_twin(void)
{
    recurse(3);
    sink += 1;
}

KEPT void second_twin(void)
{
    recurse(3);
    sink += 2;
}

static void on_own_signal(int number)
{
    is_in_handler = true;
    with_alloca((size_t)number * 50);
    is_in_handler = false;
}

static void *work(void *unused)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    static char signal_stack[1 << 18];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);

    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    for (int round = 0, end = compared + wanted; compared < end; round++) {
        first_twin();
        second_twin();
        recurse(round % 100);
        with_alloca(16 + (size_t)round % 3000);
        with_realigned_stack(16 + (size_t)round % 300);
        raise(round % 2 ? SIGUSR1 : SIGUSR2);
    }
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    wanted = atoi(argv[1]) / 2;
    own_address_space_init();
    known = known_stack_of_main();
    _Unwind_Backtrace(note_frame, NULL); /* Its first call is not signal-safe. */
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_own_signal}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_own_signal, .sa_flags = SA_ONSTACK}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = compare, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    struct timeval period = {.tv_usec = atoi(argv[2])};
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
    work(NULL);

    /* The kernel copies this one's stack. */
    known = (struct known_stack){0};
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    printf("%d %d %d %d %d\n", compared, through_signals, needed_recovery, recovered, misled);
}
