/* Children of every kind and length. */
#include <sched.h>
#include <stdbool.h>

#include "../hosts/host.h"

enum {
    WORKERS = 4,
    STORM_CHILDREN = 1000,
    AT_ONCE = 8,
    CROWD_CHILDREN = 200,
};

static char **arguments;

KEPT void in_parent(void)
{
    WORK();
}

KEPT void in_child(void)
{
    WORK();
}

KEPT void repeat(void (*function)(void), int times)
{
    for (int i = 0; i < times; i++)
        function();
}

KEPT void is_a_small_command(void)
{
    repeat(in_child, 10);
}

static void reap_one(void)
{
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

/* Most are shorter than a tick. */
KEPT void storms(void)
{
    for (int i = 0; i < STORM_CHILDREN; i++) {
        if (i >= AT_ONCE)
            reap_one();
        if (fork() == 0) {
            in_child();
            work_for_us(i % 10 ? 200 : 3000);
            (i % 2 ? exit : _exit)(0);
        }
    }
    for (int i = 0; i < AT_ONCE; i++)
        reap_one();
}

static int run_child(void *unused)
{
    (void)unused;
    repeat(in_child, 300);
    busy();
    _exit(0);
}

static pid_t start_child(const char *how)
{
    enum {
        STACK_BYTES = 1 << 20
    };
    if (strcmp(how, "clone") == 0)
        return clone(run_child, (char *)map_stack(STACK_BYTES).ss_sp + STACK_BYTES, SIGCHLD, NULL);
    pid_t child = strcmp(how, "_Fork") == 0 ? _Fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    return child ? child : run_child(NULL);
}

/* The parent counts all the while, so that a child that wrote to the same memory would lose it some. */
KEPT void skips_the_fork_handlers(void)
{
    repeat(in_parent, 1000);
    pid_t child = start_child(arguments[2]);
    int rounds = 1, status;
    for (; waitpid(child, &status, WNOHANG) == 0; rounds++) {
        repeat(in_parent, 1000);
        usleep(100);
    }
    CHECK(status == 0);
    printf("%d\n", rounds * 1000);
}

KEPT void wait_for_work(int queue)
{
    CHECK(read(queue, &(char){0}, 1) == 1);
}

KEPT void has_waiting_workers(void)
{
    int queue[2];
    CHECK(pipe(queue) == 0);
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0) {
            wait_for_work(queue[0]);
            if (arguments[2])
                busy();
            exit(0);
        }
    }
    usleep(600000);
    CHECK(write(queue[1], (char[WORKERS]){0}, WORKERS) == WORKERS);
    for (int i = 0; i < WORKERS; i++)
        reap_one();
}

KEPT void has_a_crowd(void)
{
    for (int i = 0; i < CROWD_CHILDREN; i++) {
        if (fork() == 0) {
            in_child();
            usleep(500000);
            _exit(0);
        }
        usleep(1000);
    }
    for (int i = 0; i < CROWD_CHILDREN; i++)
        reap_one();
}

KEPT void becomes_a_daemon(void)
{
    CHECK(daemon(0, 0) == 0);
    sleep(1);
}

KEPT void is_busy(void)
{
    busy();
}

KEPT void becomes_a_program_with_no_agent(void)
{
    busy();
    execle(arguments[0], arguments[0], "is_busy", NULL, (char *[]){NULL});
    abort();
}

int main(int argc, char **argv)
{
    arguments = argv;
    MODE(is_a_small_command);
    MODE(storms);
    MODE(skips_the_fork_handlers);
    MODE(has_waiting_workers);
    MODE(has_a_crowd);
    MODE(becomes_a_daemon);
    MODE(is_busy);
    MODE(becomes_a_program_with_no_agent);
    return 2;
}
