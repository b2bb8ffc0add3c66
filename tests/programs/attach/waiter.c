/* waiter CALL MILLISECONDS [restart]: makes one kind of blocking call again and again. After each it prints
 * "ERROR ELAPSED_US SIGNALS", where the last is how many signals it has handled in all. */
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../program.h"

static volatile sig_atomic_t handled;
static int quiet[2], epoll, ms;
static struct timespec length;

static void handle(int signal)
{
    (void)signal;
    handled++;
}

/* A timeout counts as success. */
static long wait_in(const char *call)
{
    char bytes[2];
    sigset_t set;
    sigemptyset(&set);
    if (strcmp(call, "epoll_wait") == 0)
        return epoll_wait(epoll, &(struct epoll_event){0}, 1, ms);
    if (strcmp(call, "epoll_pwait") == 0)
        return epoll_pwait(epoll, &(struct epoll_event){0}, 1, ms, &set);
    if (strcmp(call, "poll") == 0)
        return poll(&(struct pollfd){quiet[0], POLLIN, 0}, 1, ms);
    if (strcmp(call, "ppoll") == 0)
        return ppoll(NULL, 0, &length, &set);
    if (strcmp(call, "select") == 0)
        return select(0, NULL, NULL, NULL, &(struct timeval){length.tv_sec, length.tv_nsec / 1000});
    if (strcmp(call, "nanosleep") == 0)
        return nanosleep(&length, NULL);
    if (strcmp(call, "futex") == 0)
        return syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &length);
    if (strcmp(call, "sigtimedwait") == 0)
        return sigaddset(&set, SIGUSR2), sigtimedwait(&set, NULL, &length);
    if (strcmp(call, "read") == 0)
        return read(quiet[0], bytes, 1);
    if (strcmp(call, "read_input") == 0)
        return read(STDIN_FILENO, bytes, 1);
    if (strcmp(call, "receive_all") == 0)
        return write(quiet[1], "", 1), recv(quiet[0], bytes, sizeof bytes, MSG_WAITALL);
    if (strcmp(call, "write") == 0) {
        static char plenty[1 << 22];
        return write(quiet[1], plenty, sizeof plenty);
    }
    CHECK(strcmp(call, "sem_clockwait") == 0);
    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    long end_us = clock_us(CLOCK_MONOTONIC) + ms * 1000L + 1;
    return sem_clockwait(&semaphore, CLOCK_MONOTONIC,
                         &(struct timespec){end_us / 1000000, end_us % 1000000 * 1000});
}

int main(int argc, char **argv)
{
    ms = atoi(argv[2]);
    length = (struct timespec){ms / 1000, ms % 1000 * 1000000L};
    epoll = epoll_create1(0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) == 0);
    struct timeval timeout = {length.tv_sec, length.tv_nsec / 1000};
    CHECK(setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    struct sigaction action = {.sa_handler = handle, .sa_flags = argc > 3 ? SA_RESTART : 0};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGRTMIN, &action, NULL);
    sigset_t mask, after;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    sigprocmask(SIG_SETMASK, &mask, NULL);

    setlinebuf(stdout);
    puts("ready");
    for (;;) {
        long start_us = clock_us(CLOCK_MONOTONIC);
        int error = wait_in(argv[1]) >= 0 || errno == ETIMEDOUT || errno == EAGAIN ? 0 : errno;
        printf("%d %ld %d\n", error, clock_us(CLOCK_MONOTONIC) - start_us, handled);
        sigprocmask(SIG_SETMASK, NULL, &after);
        CHECK(sigismember(&after, SIGUSR2) && !sigismember(&after, SIGUSR1));
    }
}
