/* Says what the governor has done to its own code. */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../program.h"

#define PLAIN __attribute__((noinline, used, weak))

static volatile long sink;

/* Each has a page to itself, and a sixteenth of the time. */
#define STEP(name)                                                                                           \
    PLAIN __attribute__((aligned(4096))) void name(void)                                                     \
    {                                                                                                        \
        for (int i = 0; i < 30; i++)                                                                         \
            sink += 0x12345678;                                                                              \
    }
#define FOUR(make, name) make(name##0) make(name##1) make(name##2) make(name##3)
#define ALL(make) FOUR(make, step_a) FOUR(make, step_b) FOUR(make, step_c) FOUR(make, step_d)
#define LISTED(name) name,

ALL(STEP)

static void (*const steps[])(void) = {ALL(LISTED)};

#ifdef LARGE /* so that it is not counted whole from its start */
__asm__(".text; .skip 200000");
#endif

static long cpu_ms(void)
{
    return clock_us(CLOCK_THREAD_CPUTIME_ID) / 1000;
}

static int count_copies(void)
{
    int file = open("/proc/self/pagemap", O_RDONLY), copies = 0;
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        uint64_t entry;
        CHECK(pread(file, &entry, 8, (off_t)((uintptr_t)steps[i] / getpagesize() * 8)) == 8);
        copies += entry >> 63 && !(entry >> 61 & 1);
    }
    close(file);
    return copies;
}

/* Prints the most and the fewest of those pages that it has had copies of, in the second half of its work. */
PLAIN void works(void)
{
    int most = 0, fewest = 99;
    while (cpu_ms() < 1500) {
        for (int i = 0; i < 160000; i++)
            steps[i % 16]();
        int copies = cpu_ms() > 750 ? count_copies() : -1;
        most = copies > most ? copies : most;
        fewest = copies >= 0 && copies < fewest ? copies : fewest;
    }
    dprintf(STDOUT_FILENO, "%d %d\n", most, fewest);
}

PLAIN void has_workers(void)
{
    for (int i = 0; i < 2; i++)
        if (fork() == 0)
            works(), exit(0);
    while (wait(NULL) > 0)
        continue;
}

/* Stops its collector, and prints how much CPU time passes before a function that it then calls without end
 * is unpatched. */
PLAIN void surges(void)
{
    int collector;
    CHECK(sscanf(getenv("EMBERLINE_COLLECTOR"), "%*[^:]:%*[^:]:%*[^:]:%d", &collector) == 1);
    uint8_t patched[64];
    memcpy(patched, (void *)step_a0, sizeof patched);
    CHECK(kill(collector, SIGSTOP) == 0);
    long start_ms = cpu_ms();
    while (cpu_ms() < start_ms + 1000 && !memcmp(patched, (void *)step_a0, sizeof patched))
        for (int i = 0; i < 1000; i++)
            step_a0();
    printf("%ld\n", cpu_ms() - start_ms);
    CHECK(kill(collector, SIGCONT) == 0);
}

int main(int argc, char **argv)
{
    MODE(works);
    MODE(has_workers);
    MODE(surges);
    return 2;
}
