/* Divides its CPU time in known ways, with no help from the agent. It builds with any C library.
 *
 *     split MODE MILLISECONDS [COUNT | COMMAND...]
 *
 * At the end it prints the CPU time that it and its children have used, in seconds: in all, and in the
 * kernel. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

static long milliseconds, count;
static char *program;
static pthread_barrier_t all_have_run;

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

#define FOR_MS(ms) for (long end = cpu_us() + (ms)*1000; cpu_us() < end;)

static FRAME void spin(long steps)
{
    for (unsigned long value = 1; steps > 0; steps--) {
        value *= value + 3;
        __asm__ volatile("" : "+r"(value));
    }
}

static FRAME void heavy(void)
{
    spin(3 * 47000);
    NO_TAIL_CALL;
}

static FRAME void light(void)
{
    spin(47000);
    NO_TAIL_CALL;
}

static FRAME void work(void)
{
    FOR_MS(milliseconds)
    {
        heavy();
        light();
    }
}

static FRAME void *worker(void *name)
{
    prctl(PR_SET_NAME, name);
    work();
    return NULL;
}

static FRAME void threads(void)
{
    for (long i = 0; i < count; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, worker, "brief");
        pthread_join(thread, NULL);
    }
}

static FRAME void *member(void *name)
{
    pthread_barrier_wait(&all_have_run);
    worker(name);
    pthread_barrier_wait(&all_have_run);
    return NULL;
}

/* All are alive at once. */
static FRAME void crowd(void)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&all_have_run, NULL, (unsigned)count + 1);
    for (long i = 0; i < count; i++)
        pthread_create(&(pthread_t){0}, &small, member, "member");
    pthread_barrier_wait(&all_have_run);
    pthread_barrier_wait(&all_have_run);
}

static FRAME void become_worker(void)
{
    char text[32];
    snprintf(text, sizeof text, "%ld", milliseconds);
    execl(program, program, "quiet", text, NULL);
}

static FRAME void *exec_from_thread(void *unused)
{
    work();
    become_worker();
    return unused;
}

/* Every other one runs the program anew. */
static FRAME void children(void)
{
    for (long i = 0; i < count; i++) {
        pid_t child = fork();
        if (!child && i % 2)
            become_worker();
        if (!child) {
            work();
            _exit(0);
        }
        waitpid(child, NULL, 0);
    }
}

static FRAME void in_kernel(int file)
{
    static char buffer[1 << 20];
    FOR_MS(milliseconds)
    if (read(file, buffer, sizeof buffer) < 0)
        abort();
}

static FRAME void descend(long depth) /* NOLINT(misc-no-recursion) */
{
    volatile char room[1000];
    room[0] = 0;
    if (depth)
        descend(depth - 1);
    else
        work();
    room[1] = room[0];
}

static FRAME int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

static FRAME void in_library(void)
{
    static char words[500][32];
    FOR_MS(milliseconds)
    {
        for (int i = 0; i < 500; i++)
            snprintf(words[i], sizeof *words, "%f", strtod(words[i], NULL) / 3 + i * 7919 % 500);
        qsort(words, 500, sizeof *words, compare);
        free(strdup(words[0]));
    }
}

static FRAME void on_signal(int number)
{
    work();
    __asm__ volatile("" : : "r"(number));
}

static FRAME void while_blocked(void)
{
    work();
    NO_TAIL_CALL;
}

/* Blocks even the signals that the C library would not. */
static FRAME void deaf(void)
{
    unsigned long all = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    while_blocked();
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &all, NULL, sizeof all);
    work();
    NO_TAIL_CALL;
}

static FRAME void nap(void)
{
    usleep((useconds_t)milliseconds * 1000);
    NO_TAIL_CALL;
}

static void print_time(void)
{
    double user = 0, system = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
        struct rusage usage;
        getrusage(who, &usage);
        user += (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6;
        system += (double)usage.ru_stime.tv_sec + (double)usage.ru_stime.tv_usec / 1e6;
    }
    printf("%f %f\n", user + system, system);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    program = argv[0];
    milliseconds = strtol(argv[2], NULL, 10);
    count = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    if (!strcmp(mode, "threads")) {
        threads();
    } else if (!strcmp(mode, "crowd")) {
        crowd();
    } else if (!strcmp(mode, "children")) {
        children();
    } else if (!strcmp(mode, "exec")) {
        pthread_create(&(pthread_t){0}, NULL, exec_from_thread, NULL);
        pause();
    } else if (!strcmp(mode, "kernel")) {
        in_kernel(open("/dev/zero", O_RDONLY));
        work();
    } else if (!strcmp(mode, "deep")) {
        descend(count);
    } else if (!strcmp(mode, "library")) {
        in_library();
    } else if (!strcmp(mode, "signal")) {
        signal(SIGUSR1, on_signal);
        raise(SIGUSR1);
    } else if (!strcmp(mode, "deaf")) {
        deaf();
    } else if (!strcmp(mode, "start")) {
        work();
        execv(argv[3], argv + 3);
    } else if (!strcmp(mode, "spawn")) {
        posix_spawn(NULL, argv[3], NULL, NULL, argv + 3, environ);
        wait(NULL);
    } else if (!strcmp(mode, "orphan")) {
        if (fork())
            return 0;
        nap();
        threads();
    } else if (!strcmp(mode, "vanish")) {
        unlink(program);
        work();
    } else if (!strcmp(mode, "await")) {
        puts("ready");
        fflush(stdout);
        getchar();
        work();
    } else if (!strcmp(mode, "nap")) {
        nap();
    } else {
        work();
    }
    if (strcmp(mode, "quiet") != 0)
        print_time();
    return 0;
}
