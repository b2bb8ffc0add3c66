/* A program with no hooks, whose calls are known. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../program.h"

/* Neither inlined nor cloned. */
#define PLAIN __attribute__((noinline, used, weak))

static char **arguments;
static volatile long sink;
static atomic_bool is_over;

PLAIN long tiny(long number)
{
    return number + 1;
}

PLAIN long by_tail_call(long number)
{
    return tiny(number * 2);
}

PLAIN long fibonacci(long number)
{
    if (number < 2)
        return number;
    long sum = fibonacci(number - 1) + fibonacci(number - 2);
    sink = sum;
    return sum;
}

PLAIN long by_table(long number)
{
    switch (number % 7) {
    case 0:
        return 11;
    case 1:
        return tiny(number) + 3;
    case 2:
        return sink;
    case 3:
        sink = number;
        return 5;
    case 4:
        return number * number;
    case 5:
        return -number;
    default:
        return number;
    }
}

PLAIN double of_vectors(double a, double b, double c, double d, double e, double f, double g, double h)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
}

PLAIN void shapes(void)
{
    for (long i = 0; i < 7000; i++) {
        CHECK(by_tail_call(i) == 2 * i + 1);
        sink = by_table(i);
        CHECK(of_vectors((double)i, 1, 1, 1, 1, 1, 1, 1) == (double)i + 35);
    }
    CHECK(fibonacci(15) == 610);
}

static jmp_buf recovery;

PLAIN void fail(void)
{
    longjmp(recovery, 1);
}

PLAIN void attempt(int number)
{
    if (number % 4 == 0)
        fail();
    sink++;
}

PLAIN void jumps(void)
{
    for (volatile int i = 0; i < 400; i++)
        if (!setjmp(recovery))
            attempt(i);
    sink++;
}

#ifdef __x86_64__
/* It takes the carry flag, and returns the opposite. It touches no register. */
__asm__(".pushsection .text; .p2align 4; .globl invert_carry; .type invert_carry, @function\n"
        "invert_carry: .cfi_startproc; nopl 1(%rax, %rax); cmc; ret; .cfi_endproc\n"
        ".size invert_carry, . - invert_carry; .p2align 4; .popsection");

PLAIN void flags(void)
{
    for (long i = 0; i < 100000; i++) {
        long a = i, c = i + 1, d = i + 2, si = i + 3, di = i + 4;
        bool carry, overflow;
        __asm__ volatile(
            "sub $128, %%rsp; movb $127, %%r8b; addb $1, %%r8b; pushfq; btq $0, %%rax; adcq $0, (%%rsp)\n"
            "popfq; call invert_carry; lea 128(%%rsp), %%rsp"
            : "+a"(a), "+c"(c), "+d"(d), "+S"(si), "+D"(di), "=@ccc"(carry), "=@cco"(overflow)
            :
            : "r8", "memory");
        CHECK(carry != i % 2 && overflow && a == i && c == i + 1 && d == i + 2 && si == i + 3 && di == i + 4);
    }
}
#endif

PLAIN void *step_often(void *count)
{
    for (long i = 0; i < (long)count; i++)
        CHECK(by_tail_call(i) == 2 * i + 1);
    return NULL;
}

PLAIN void family(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, step_often, (void *)10000) == 0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    int status;
    if (fork() == 0)
        exit(step_often((void *)500) != NULL);
    CHECK(wait(&status) > 0 && status == 0);
}

static volatile long ticks;

static void on_tick(int number)
{
    ticks = tiny(ticks) + 0 * number;
}

/* Prints how often it has called `tiny`. */
PLAIN void signals(void)
{
    long calls = 0;
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (ticks < 300)
        calls = tiny(calls);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%ld\n", calls + ticks);
}

PLAIN void handle_request(void)
{
    for (long i = 0; i < 100000; i = tiny(i))
        for (int j = 0; j < 12; j++)
            WORK();
    sink++;
}

/* Prints how many requests it has served, in as many ms of CPU time as the argument says. */
PLAIN void hot_and_rare(void)
{
    long requests = 0;
    for (long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 1000 * atol(arguments[0]);
         clock_us(CLOCK_THREAD_CPUTIME_ID) < end; requests++)
        handle_request();
    printf("%ld\n", requests);
}

/* Loads each library in turn, and calls it as often as the first argument says. */
PLAIN void plug_ins(void)
{
    for (char **path = arguments + 1; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        CHECK(library);
        long (*step)(long) = (long (*)(long))dlsym(library, "plug_in_step");
        for (long i = 0, count = atol(arguments[0]); i < count; i++)
            CHECK(step(i) == i + 7);
        CHECK(dlclose(library) == 0);
    }
}

static void *keep_stepping(void *unused)
{
    while (!is_over) {
        step_often((void *)100);
        sink = by_table(sink & 0xffff) + fibonacci(4);
    }
    return unused;
}

/* Switches every patch off and on, as often as the argument says, under more threads than processors. */
PLAIN void switches(void)
{
    int (*pause)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "ember_pause");
    int (*resume)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "ember_resume");
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_stepping, NULL) == 0);
    for (long i = atol(arguments[0]); i > 0; i--)
        CHECK(pause() == 0 && resume() == 0);
    is_over = true;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

/* Does what each line of input says, and then says "done". */
PLAIN void serves(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    pthread_t thread;
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); puts("done")) {
        if (!strcmp(line, "thread\n"))
            CHECK(pthread_create(&thread, NULL, keep_stepping, NULL) == 0);
        else if (!strcmp(line, "fork\n") && fork() == 0)
            step_often((void *)1), printf("%d\n", getpid()), pause();
        else if (!strcmp(line, "\n"))
            step_often((void *)1000);
    }
}

int main(int argc, char **argv)
{
    arguments = argv + 2;
    MODE(shapes);
    MODE(jumps);
#ifdef __x86_64__
    MODE(flags);
#endif
    MODE(family);
    MODE(signals);
    MODE(hot_and_rare);
    MODE(plug_ins);
    MODE(switches);
    MODE(serves);
    return 2;
}
