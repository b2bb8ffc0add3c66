#include "run/group_signals.h"

#include <errno.h>
#include <glib.h>
#include <launch.h> /* schema's, not the one in this folder */
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* It answers at once, unless someone has stopped it. */
#define ANSWER_TIMEOUT_S 2

struct question {
    int number;
    pid_t sender;
};

/* Otherwise "pkill emberline", with or without -f, would look like a signal to the group. */
static void change_name(void)
{
    gsize size_bytes = 0;
    g_autofree char *command_line = NULL;
    if (g_file_get_contents("/proc/self/cmdline", &command_line, &size_bytes, NULL))
        strncpy(program_invocation_name, LAUNCHERS_PREFIX "witness", size_bytes - 1);
    prctl(PR_SET_NAME, LAUNCHERS_PREFIX "witness");
}

/* The kernel signals a group's newest member first, so what the launcher has, we have. */
static bool take_pending(struct question question)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, question.number);
    siginfo_t pending;
    return sigtimedwait(&wanted, &pending, &(struct timespec){0}) > 0 && pending.si_pid == question.sender;
}

static _Noreturn void testify(int channel)
{
    change_name();
    dup2(channel, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    for (struct question question; read(STDIN_FILENO, &question, sizeof question) > 0;)
        send(STDIN_FILENO, &(bool){take_pending(question)}, sizeof(bool), 0);
    _exit(0);
}

void group_signals_init(struct group_signals *group_signals)
{
    int ends[2];
    *group_signals = (struct group_signals){-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    *group_signals = (struct group_signals){fork(), ends[0]};
    if (group_signals->pid == 0)
        testify(ends[1]);
    close(ends[1]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = ANSWER_TIMEOUT_S},
               sizeof(struct timeval));
}

void group_signals_deinit(struct group_signals *group_signals)
{
    if (group_signals->pid > 0 && kill(group_signals->pid, SIGKILL) == 0)
        waitpid(group_signals->pid, NULL, 0);
    if (group_signals->channel >= 0)
        close(group_signals->channel);
}

bool group_signals_saw(const struct group_signals *group_signals, const siginfo_t *signal)
{
    struct question question = {signal->si_signo, signal->si_pid};
    bool saw = false;
    if (send(group_signals->channel, &question, sizeof question, MSG_NOSIGNAL) < 0)
        return false;
    /* A late answer must not be taken for that to the next question. */
    if (TEMP_FAILURE_RETRY(recv(group_signals->channel, &saw, sizeof saw, 0)) < 0)
        shutdown(group_signals->channel, SHUT_RDWR);
    return saw;
}
