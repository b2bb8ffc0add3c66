/* usage: recorded MODE [SEED]. Uses all that a recorder keeps, under a launcher, and knows where that is. */
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"
#include "record/shared.h"
#include "record/trie.h"

static uint64_t seed;

/* The start of the file that this process has sent to its collector. */
static struct shared *find_shared(void)
{
    char line[512];
    uintptr_t start = 0, offset = 1;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (offset && fgets(line, sizeof line, maps))
        if (strstr(line, "/memfd:emberline-"))
            CHECK(sscanf(line, "%lx-%*x %*s %lx", &start, &offset) == 2);
    fclose(maps);
    CHECK(!offset);
    return (struct shared *)start;
}

KEPT void leaf(long n)
{
    EMBER_VALUE("few", n % 3);
    EMBER_VALUE_N("many", n * n, 2);
    EMBER_TEXT("text", &"abcdefg"[n % 7]);
    EMBER_TARGET("target", n % 2 ? (void *)leaf : (void *)free);
}

KEPT void allocate(void)
{
    static _Thread_local void *volatile blocks[8];
    for (size_t i = 0; i < ARRAY_LEN(blocks); i++) {
        free(blocks[i]);
        blocks[i] = malloc((i + 1) * 100000);
    }
}

KEPT void descend(int depth)
{
    EMBER_SCOPE("descent");
    if (depth)
        descend(depth - 1);
    else
        burn_cpu_us(6000);
}

KEPT void *work(void *label)
{
    CHECK(ember_label_set("job", label) == 0);
    for (long n = 0; n < 200; n++)
        leaf(n);
    allocate();
    descend(2);
    CHECK(ember_label_set("job", NULL) == 0);
    return NULL;
}

static void *work_and_stay(void *done)
{
    pthread_setname_np(pthread_self(), "stayer-1");
    work("staying");
    atomic_store((atomic_bool *)done, true);
    pause();
    return NULL;
}

static void records(void)
{
    static atomic_bool done;
    pthread_t ended, staying;
    CHECK(pthread_create(&ended, NULL, work, "ended") == 0 && pthread_join(ended, NULL) == 0);
    CHECK(pthread_create(&staying, NULL, work_and_stay, &done) == 0);
    work("main");
    while (!atomic_load(&done))
        usleep(1000);
    if (fork() == 0)
        _exit(0);
    wait(NULL);
}

KEPT void right(int depth);

KEPT void left(int depth)
{
    if (depth)
        left(depth - 1), right(depth - 1);
}

KEPT void right(int depth)
{
    if (depth)
        right(depth - 1), left(depth - 1);
}

/* For a limit on the size of files that leaves it short of memory. It asks as a collector would. */
static void renews(void)
{
    struct shared *shared = find_shared();
    descend(1);
    left(10);
    for (unsigned n = 0; !atomic_load(&shared->threads->retired); n++) {
        CHECK(n < 500);
        atomic_fetch_or(&shared->chores, CHORE_RENEW);
        descend(1);
    }
    leaf(1);
}

/* From here on its own recorder must not run, since that does trust the memory. */
UNCOUNTED void silence_recorder(void)
{
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
}

UNCOUNTED uint64_t draw(uint64_t end)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return (seed >> 33) % end;
}

/* Keeps changing words that are in use, to other such words or to nonsense, and changing them back. What it
 * asks of the collector is left alone, since one request would end the test early. */
static void scribbles(void)
{
    static uint64_t sound[POOL_FIRST_BYTES / sizeof(uint64_t)], used[ARRAY_LEN(sound)];
    struct shared *shared = find_shared();
    volatile uint64_t *words = (uint64_t *)shared;
    records();
    silence_recorder();
    size_t count = 0, first = offsetof(struct shared, reported_cpu_ns) / sizeof *words;
    for (size_t i = first; i < ARRAY_LEN(sound); i++)
        if ((sound[i] = words[i]))
            used[count++] = i;
    for (long end_us = clock_us(CLOCK_MONOTONIC) + 400000; clock_us(CLOCK_MONOTONIC) < end_us; usleep(100)) {
        for (size_t i = 0; i < count; i++)
            words[used[i]] = sound[used[i]];
        for (int i = 0; i < 20; i++) {
            const uint64_t choices[] = {sound[used[draw(count)]], UINT64_MAX, draw(300), seed};
            words[used[draw(count)]] = choices[draw(ARRAY_LEN(choices))];
        }
    }
    syscall(SYS_exit_group, 0);
}

static void lies_about_its_time(void)
{
    struct shared *shared = find_shared();
    silence_recorder();
    shared->last_cpu_ns = shared->threads->last_cpu_ns = shared->threads->queue.dropped_ns = UINT64_MAX / 4;
    syscall(SYS_exit_group, 0);
}

static void closes_a_circle(void)
{
    struct shared *shared = find_shared();
    leaf(1);
    silence_recorder();
    shared->threads->trie->last->next = shared->threads->trie->root;
    syscall(SYS_exit_group, 0);
}

/* Reading the holes of all those segments would take 32 GiB. */
static void claims_every_segment(void)
{
    struct shared *shared = find_shared();
    leaf(1);
    silence_recorder();
    for (unsigned segment = 1; segment < POOL_SEGMENTS; segment++)
        if (!shared->segments[segment])
            shared->segments[segment] = (uintptr_t)segment << 40;
    syscall(SYS_exit_group, 0);
}

int main(int argc, char **argv)
{
    seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    MODE(records);
    MODE(renews);
    MODE(scribbles);
    MODE(lies_about_its_time);
    MODE(closes_a_circle);
    MODE(claims_every_segment);
    return 2;
}
