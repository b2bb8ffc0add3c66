/* Fibers whose every path is known. Arguments: a mode; "libc" or "by_hand"; and where the stacks are. */
#include <alloca.h>
#include <emberline.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fiber.h"

enum {
    FEW = 8,
    CROWD = 3000,
    ROUNDS = 10,
    STACK_BYTES = 12 << 10,
    LITTLE_BYTES = 3 << 10,
    LARGE_BYTES = 256 << 10,
    NAP_US = 2300, /* so that no round is a multiple of the kernel's tick */
};

static const char *place;
static char *inner_stacks;

HIDDEN char *map(size_t bytes)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return start;
}

/* Even ones run `even`. Their stacks adjoin. */
HIDDEN struct fiber *spawn(int count, size_t bytes, void (*even)(struct fiber *), void (*odd)(struct fiber *))
{
    static struct fiber fibers[CROWD];
    static char *volatile stacks;
    stacks = strcmp(place, "inside") == 0   ? inner_stacks
             : strcmp(place, "mapped") == 0 ? map((size_t)count * bytes)
                                            : malloc((size_t)count * bytes);
    for (int i = 0; i < count; i++) {
        fibers[i].number = i;
        fiber_init(&fibers[i], i % 2 ? odd : even, stacks + (size_t)i * bytes, bytes);
    }
    return fibers;
}

KEPT void leaf(void)
{
    WORK();
}

KEPT void wait_io(struct fiber *self)
{
    fiber_yield(self);
    WORK();
}

/* After one switch the first hook is an exit, and after the other an entry. */
KEPT void step(struct fiber *self)
{
    wait_io(self);
    leaf();
    fiber_yield(self);
    leaf();
    WORK();
}

KEPT void handle_a(struct fiber *self)
{
    for (int round = 0; round < ROUNDS; round++)
        step(self);
    WORK();
}

KEPT void handle_b(struct fiber *self)
{
    for (int round = 0; round < 2 * ROUNDS; round++)
        step(self);
    WORK();
}

KEPT void schedule(struct fiber *fiber)
{
    fiber_resume(fiber);
    leaf();
    WORK();
}

/* No hook runs between one fiber and the next. */
KEPT void take_turns(void)
{
    fibers_finish(spawn(FEW, STACK_BYTES, handle_a, handle_b), FEW);
    leaf();
    WORK();
}

KEPT void are_scheduled(void)
{
    struct fiber *fibers = spawn(FEW, STACK_BYTES, handle_a, handle_b);
    for (int turn = 0; turn <= 4 * ROUNDS; turn++)
        for (int i = 0; i < FEW; i++)
            if (!fibers[i].has_ended)
                schedule(&fibers[i]);
}

KEPT void are_a_crowd(void)
{
    fibers_finish(spawn(CROWD, LITTLE_BYTES, handle_a, handle_b), CROWD);
    WORK();
}

KEPT void dive(struct fiber *self, int depth)
{
    if (depth)
        dive(self, depth - 1);
    else
        wait_io(self);
    WORK();
}

KEPT void dive_deep(struct fiber *self)
{
    dive(self, 60);
    WORK();
}

KEPT void outgrow_memory(void)
{
    fibers_finish(spawn(CROWD / 3, STACK_BYTES, dive_deep, dive_deep), CROWD / 3);
    WORK();
}

static void branch(int depth);

#define BRANCH(name)                                                                                         \
    KEPT void name(int depth)                                                                                \
    {                                                                                                        \
        branch(depth);                                                                                       \
        WORK();                                                                                              \
    }
BRANCH(north)
BRANCH(east)
BRANCH(south)
BRANCH(west)

HIDDEN void branch(int depth)
{
    static void (*const ways[])(int) = {north, east, south, west};
    for (int i = 0; depth && i < 4; i++)
        ways[i](depth - 1);
}

/* Too many paths have the thread start a fresh trie, and free the one that its fibers were parked with. */
KEPT void outlast_a_trie(void)
{
    struct fiber *fibers = spawn(FEW, STACK_BYTES, handle_a, handle_b);
    for (int i = 0; i < FEW; i++)
        fiber_resume(&fibers[i]);
    branch(8);
    for (int nap = 0; nap < 50; nap++) {
        usleep(10000);
        leaf();
    }
    fibers_finish(fibers, FEW);
    WORK();
}

KEPT void run_others(struct fiber *self)
{
    char stacks[2][STACK_BYTES];
    struct fiber others[2];
    fiber_init(&others[0], handle_a, stacks[0], STACK_BYTES);
    fiber_init(&others[1], handle_a, stacks[1], STACK_BYTES);
    while (!others[1].has_ended) {
        schedule(&others[0]);
        wait_io(self);
        schedule(&others[1]);
    }
    WORK();
}

KEPT void nest(void)
{
    fibers_finish(spawn(2, LARGE_BYTES, run_others, run_others), 2);
    WORK();
}

KEPT void with_a_large_frame(struct fiber *self, size_t more_bytes)
{
    char space[LARGE_BYTES / 4], *more = alloca(more_bytes);
    __asm__ volatile("" : : "r"(space), "r"(more) : "memory");
    if (self)
        fiber_yield(self);
    leaf();
    if (self)
        fiber_yield(self);
    __asm__ volatile("" : : "r"(space), "r"(more) : "memory");
}

HIDDEN void below_a_hidden_frame(struct fiber *self, size_t bytes)
{
    char *space = alloca(bytes);
    __asm__ volatile("" : : "r"(space) : "memory");
    with_a_large_frame(self, bytes);
    __asm__ volatile("" : : "r"(space) : "memory");
}

KEPT void vary_frames(struct fiber *self)
{
    for (int round = 0; round < ROUNDS; round++)
        below_a_hidden_frame(self, 16 + (size_t)(round * 7 % ROUNDS) * (LARGE_BYTES / 4 / ROUNDS));
    WORK();
}

KEPT void have_large_frames(void)
{
    vary_frames(NULL);
    fibers_finish(spawn(2, LARGE_BYTES, vary_frames, vary_frames), 2);
    vary_frames(NULL);
    WORK();
}

KEPT void give_up(struct fiber *self)
{
    wait_io(self);
    WORK();
}

/* Each stack in turn holds fibers that end, and then one that is abandoned, and is then unmapped. The last of
 * them has the memory of several. */
KEPT void reuse_stacks(void)
{
    static struct fiber fibers[2];
    char *stacks = map(2 * STACK_BYTES);
    for (int life = 0; life < 3; life++) {
        fiber_init(&fibers[0], life % 2 ? handle_a : handle_b, stacks, STACK_BYTES);
        fiber_init(&fibers[1], give_up, stacks + STACK_BYTES, STACK_BYTES);
        fiber_resume(&fibers[1]);
        fibers_finish(fibers, 1);
    }
    fiber_init(&fibers[0], handle_a, stacks, 2 * STACK_BYTES - 96);
    fibers_finish(fibers, 1);
    fiber_init(&fibers[1], give_up, stacks, STACK_BYTES / 2 * 3);
    fiber_resume(&fibers[1]);
    CHECK(munmap(stacks, 2 * STACK_BYTES) == 0);
    leaf();
    WORK();
}

KEPT void jump(struct fiber *self, jmp_buf landing)
{
    fiber_yield(self);
    _longjmp(landing, 1);
}

KEPT void recover(struct fiber *self)
{
    jmp_buf landing;
    for (volatile int round = 0; round < ROUNDS; round++) {
        if (!_setjmp(landing))
            jump(self, landing);
        if (round % 2)
            fiber_yield(self);
        leaf();
    }
    WORK();
}

KEPT void jump_inside(void)
{
    fibers_finish(spawn(FEW, STACK_BYTES, recover, recover), FEW);
    WORK();
}

enum {
    WORKERS = 3,
    TRAVELLERS = 50,
};
static struct fiber *travellers;
static pthread_barrier_t barrier;

/* Each turn a fiber is on another thread. A worker has no hook of its own to show that a fiber has left. */
HIDDEN void *work(void *number)
{
    for (int turn = 0; turn <= 4 * ROUNDS; turn++) {
        for (int i = 0; i < TRAVELLERS; i++)
            if ((i + turn) % WORKERS == (intptr_t)number && !travellers[i].has_ended)
                fiber_resume(&travellers[i]);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

KEPT void move_between_threads(void)
{
    pthread_t workers[WORKERS];
    travellers = spawn(TRAVELLERS, STACK_BYTES, handle_a, handle_b);
    pthread_barrier_init(&barrier, NULL, WORKERS);
    for (intptr_t i = 0; i < WORKERS; i++)
        CHECK(pthread_create(&workers[i], NULL, work, (void *)i) == 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

HIDDEN void *resume_once(void *fiber)
{
    fiber_resume(fiber);
    return NULL;
}

/* The fiber comes back to the main thread, which has run no hook since it left. The others exit. */
KEPT void visit_brief_threads(void)
{
    struct fiber *fiber = spawn(1, STACK_BYTES, handle_b, handle_b);
    for (int turn = 0; !fiber->has_ended; turn++) {
        pthread_t thread;
        if (turn % 4 == 0 || turn % 7 == 0)
            fiber_resume(fiber);
        else
            CHECK(pthread_create(&thread, NULL, resume_once, fiber) == 0 && pthread_join(thread, NULL) == 0);
    }
}

static atomic_int alarms;

KEPT void on_alarm(int number)
{
    alarms += number == SIGALRM;
}

KEPT void raise_alarm(struct fiber *self)
{
    fiber_yield(self);
    raise(SIGALRM);
    WORK();
}

KEPT void step_until_alarmed(struct fiber *self)
{
    while (alarms < 1000)
        step(self);
    WORK();
}

HIDDEN void handle_alarms(void)
{
    stack_t stack = {.ss_sp = map(LARGE_BYTES), .ss_size = LARGE_BYTES};
    CHECK(sigaltstack(&stack, NULL) == 0);
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_ONSTACK}, NULL) == 0);
}

KEPT void raise_signals(void)
{
    handle_alarms();
    fibers_finish(spawn(FEW, STACK_BYTES, raise_alarm, handle_a), FEW);
    WORK();
}

KEPT void weather_a_storm(void)
{
    handle_alarms();
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    fibers_finish(spawn(FEW, STACK_BYTES, step_until_alarmed, step_until_alarmed), FEW);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%d\n", alarms);
}

KEPT void change_labels(void)
{
    struct fiber *fibers = spawn(2, STACK_BYTES, handle_a, handle_b);
    while (!fibers[1].has_ended)
        for (int i = 0; i < 2; i++) {
            ember_label_set("tenant", i ? "b" : "a");
            if (!fibers[i].has_ended)
                fiber_resume(&fibers[i]);
            ember_label_set("tenant", NULL);
        }
}

static pid_t child;

KEPT void fork_halfway(struct fiber *self)
{
    wait_io(self);
    child = fork();
    step(self);
    WORK();
}

KEPT void fork_inside(void)
{
    fibers_finish(spawn(2, STACK_BYTES, give_up, fork_halfway), 2);
    leaf();
    int status = 0;
    CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
}

HIDDEN void spin(long us)
{
    burn_cpu_us(us);
    WORK();
}

/* These spend their time straight after a switch, before any hook. */
KEPT void compute(struct fiber *self)
{
    for (int round = 0; round < 4 * ROUNDS; round++) {
        EMBER_SCOPE("computing");
        fiber_yield(self);
        spin(3 * NAP_US);
    }
}

KEPT void doze(struct fiber *self)
{
    for (int round = 0; round < 4 * ROUNDS; round++) {
        EMBER_SCOPE("dozing");
        fiber_yield(self);
        usleep(3 * NAP_US);
    }
}

KEPT void spend_time(void)
{
    struct fiber *fibers = spawn(2, STACK_BYTES, compute, doze);
    EMBER_SCOPE("scheduling");
    while (!fibers[0].has_ended) {
        fiber_resume(&fibers[0]);
        spin(NAP_US);
        fiber_resume(&fibers[1]);
    }
}

/* Too brief and too frequent to be counted with its path. */
KEPT void churn_once(struct fiber *self)
{
    for (int i = 0; i < 100; i++)
        WORK();
    fiber_yield(self);
    WORK();
}

HIDDEN void churn(struct fiber *self)
{
    for (;;)
        churn_once(self);
}

/* Prints the mean time of a round, which is what each call takes. */
KEPT void are_too_hot(void)
{
    struct fiber *fibers = spawn(4 * FEW, STACK_BYTES, churn, churn);
    long rounds = 0, start_us = clock_us(CLOCK_THREAD_CPUTIME_ID), us = 0;
    for (; us < 1200000; us = clock_us(CLOCK_THREAD_CPUTIME_ID) - start_us)
        for (int round = 0; round < 1000; round++, rounds++)
            for (int i = 0; i < 4 * FEW; i++)
                fiber_resume(&fibers[i]);
    printf("%ld\n", us * 1000 / rounds);
}

HIDDEN int run(int argc, char **argv)
{
    MODE(take_turns);
    MODE(are_scheduled);
    MODE(are_a_crowd);
    MODE(outgrow_memory);
    MODE(outlast_a_trie);
    MODE(nest);
    MODE(have_large_frames);
    MODE(reuse_stacks);
    MODE(jump_inside);
    MODE(move_between_threads);
    MODE(visit_brief_threads);
    MODE(raise_signals);
    MODE(weather_a_storm);
    MODE(change_labels);
    MODE(fork_inside);
    MODE(spend_time);
    MODE(are_too_hot);
    return 2;
}

int main(int argc, char **argv)
{
    char stacks[2 * LARGE_BYTES];
    inner_stacks = stacks;
    switches_by_hand = strcmp(argv[2], "by_hand") == 0;
    place = argv[3];
    int status = run(argc, argv);
    inner_stacks = NULL;
    return status; /* NOLINT(clang-analyzer-core.StackAddressEscape): no fiber runs again. */
}
