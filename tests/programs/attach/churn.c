/* churn LIBRARY THREADS: loops on malloc, dlopen and fork, on one thread or on one for each. It aborts if any
 * goes wrong, and answers each line of input once every loop has gone round again. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../program.h"

static const char *library;
static atomic_long rounds[3];

static void allocate(void)
{
    static unsigned char *blocks[512];
    static unsigned seed;
    for (int i = 0; i < 2000; i++) {
        seed = seed * 1664525 + 1013904223;
        unsigned slot = seed >> 23;
        CHECK(!blocks[slot] || blocks[slot][0] == (unsigned char)slot);
        free(blocks[slot]);
        CHECK((blocks[slot] = malloc(1 + (seed >> 8) % 4000)));
        blocks[slot][0] = (unsigned char)slot;
    }
    rounds[0]++;
}

static void load(void)
{
    void *handle = dlopen(library, RTLD_NOW);
    CHECK(handle && dlclose(handle) == 0);
    rounds[1]++;
}

static void spawn(void)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        void *volatile block = malloc(5000);
        _exit(block ? 7 : 1);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    rounds[2]++;
}

static void *repeat(void *work)
{
    for (;;)
        ((void (*)(void))work)();
    return NULL;
}

static void answer(void)
{
    static long asked_at[3];
    static int is_asked;
    char byte;
    if (!is_asked && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 1) {
        if (read(STDIN_FILENO, &byte, 1) != 1)
            _exit(0);
        for (int i = 0; i < 3; i++)
            asked_at[i] = rounds[i];
        is_asked = 1;
    }
    if (is_asked && rounds[0] > asked_at[0] && rounds[1] > asked_at[1] && rounds[2] > asked_at[2]) {
        puts("going round");
        is_asked = 0;
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    library = argv[1];
    int has_threads = atoi(argv[2]) > 1;
    pthread_t thread;
    if (has_threads)
        CHECK(!pthread_create(&thread, NULL, repeat, load) && !pthread_create(&thread, NULL, repeat, spawn));
    setlinebuf(stdout);
    for (puts("ready");; answer()) {
        allocate();
        if (!has_threads)
            load(), spawn();
    }
}
