#include "run/child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run/messages.h"
#include <settings.h> /* schema's, not the one in this folder */

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
/* A sandbox's first process ends a moment after the command that started it. */
#define ORPHAN_WAIT_MS 30

static _Noreturn void exit_unable_to_run(const char *command, int reason)
{
    bool searched_in_vain = reason == ENOENT && !strchr(command, '/');
    say("%s: %s", command, searched_in_vain ? "command not found" : g_strerror(reason));
    _exit(reason == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

uint32_t child_run(void)
{
    static uint32_t run;
    return run = run ? run : g_random_int() | 1;
}

static void begin_run(bool is_in_place)
{
    g_autofree char *run = g_strdup_printf("%u:%d%s", child_run(), getpid(), is_in_place ? RUN_IN_PLACE : "");
    g_setenv(RUN_VARIABLE, run, TRUE);
}

void child_exec(char **command)
{
    begin_run(true);
    execvp(*command, command);
    exit_unable_to_run(*command, errno);
}

void child_exec_file(const char *path, char **command)
{
    execv(path, command);
    exit_unable_to_run(path, errno);
}

/* What the launcher changes for itself, and the command must have as it was. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

static struct inheritance take_signals(void)
{
    struct inheritance inherited;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    return inherited;
}

static void restore_signals(const struct inheritance *inherited)
{
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
}

/* Waits until the launcher is ready, and tells it if the command cannot be run. */
static _Noreturn void become_command(char **command, const struct inheritance *inherited, int channel)
{
    recv(channel, &(char){0}, 1, 0);
    begin_run(false);
    restore_signals(inherited);
    execvp(*command, command);
    send(channel, &(int){errno}, sizeof(int), MSG_NOSIGNAL);
    _exit(EXIT_CANNOT_RUN);
}

/* The other end of a pipe must see it close when the command closes it. Files stay open, because closing
 * one would release an inherited fcntl lock. */
static void release_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = atoi(entry->d_name);
        struct stat file;
        bool is_inherited = *entry->d_name != '.' && fcntl(fd, F_GETFD) == 0;
        if (!is_inherited || fd == STDERR_FILENO || fstat(fd, &file) != 0 || S_ISREG(file.st_mode))
            continue;
        if (fd > STDERR_FILENO || dup2(null, fd) < 0)
            close(fd);
    }
    if (null >= 0)
        close(null);
    closedir(folder);
}

static bool is_helper(const struct child *child, pid_t pid)
{
    return pid == child->collector || pid == child->group_signals.pid;
}

static bool has_other_children(const struct child *child)
{
    g_autofree char *list = NULL;
    if (!g_file_get_contents("/proc/thread-self/children", &list, NULL, NULL))
        return false;
    char *next = list;
    for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10));)
        if (!is_helper(child, pid))
            return true;
    return false;
}

bool child_start(struct child *child, char **command, const struct collector *collector)
{
    struct launch_news news = {.launcher = getpid(), .run = child_run()};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    struct inheritance inherited = take_signals();
    *child = (struct child){.collector = collector ? collector->pid : 0};
    child->owns_orphans = getpid() != 1 && !has_other_children(child);
    child->pid = fork();
    if (child->pid <= 0)
        close(ends[0]);
    /* Under Yama, that lets the collector read sleeping stacks. A recorder asks for it itself. */
    if (child->pid == 0 && collector && collector->has_no_recorder)
        prctl(PR_SET_PTRACER, collector->pid);
    if (child->pid == 0)
        become_command(command, &inherited, ends[1]);
    close(ends[1]);
    if (child->pid < 0) {
        restore_signals(&inherited);
        return false;
    }

    /* Orphans come to us, which is how the collector knows them for descendants. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    release_descriptors();
    group_signals_init(&child->group_signals);
    news.pid = child->pid;
    if (collector)
        collector_begin(collector, news);
    shutdown(ends[0], SHUT_WR);
    int reason;
    if (recv(ends[0], &reason, sizeof reason, MSG_WAITALL) == sizeof reason) {
        group_signals_deinit(&child->group_signals);
        waitpid(child->pid, NULL, 0);
        exit_unable_to_run(*command, reason);
    }
    close(ends[0]);
    return true;
}

/* Lets a signal do to this process what it does by default. */
static void suffer(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
}

static bool has_reached_command(const struct child *child, const siginfo_t *signal)
{
    /* The idle process is asked even about keys, so that it forgets them. Two in quick succession are one to
     * it.
     */
    int number = signal->si_signo;
    bool is_key =
        signal->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGTSTP);
    return (group_signals_saw(&child->group_signals, signal) || is_key) && getpgid(child->pid) == getpgrp();
}

static void pass_on(struct child *child, const siginfo_t *signal)
{
    int number = signal->si_signo;
    /* News of our children, and such as the SIGPIPE of our own write, are not for the command. */
    if ((number == SIGCHLD && signal->si_code > 0) || signal->si_pid == getpid())
        return;
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU || number == SIGCONT)
        child->asked_to_stop = number != SIGCONT;
    if (has_reached_command(child, signal))
        return;
    if (signal->si_code == SI_QUEUE)
        sigqueue(child->pid, number, signal->si_value);
    else
        kill(child->pid, number);
}

uint64_t child_cpu_ns(const struct rusage *usage)
{
    return (uint64_t)(usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * 1000000000 +
           (uint64_t)(usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * 1000;
}

/* Returns whether the command has ended. */
static bool reap(struct child *child)
{
    bool has_ended = false;
    int status;
    struct rusage usage;
    for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WNOTHREAD, &usage)) > 0;) {
        bool is_gone = WIFEXITED(status) || WIFSIGNALED(status);
        if (is_gone && (pid == child->pid || (child->owns_orphans && !is_helper(child, pid))))
            child->cpu_ns += child_cpu_ns(&usage);
        if (pid == child->group_signals.pid && is_gone)
            child->group_signals.pid = -1;
        if (pid != child->pid)
            continue;
        child->status = status;
        child->stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
        has_ended = is_gone;
    }
    return has_ended;
}

static bool is_foreground_job(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return false;
    bool is_foreground = tcgetpgrp(terminal) == getpgrp();
    close(terminal);
    return is_foreground;
}

/* Whoever stopped the command by its own id will continue it by that id, and would leave us stopped for
 * good. So we stop only with the job: when we were asked to as well, or a program suspends itself. */
static void follow_stop(struct child *child)
{
    if (!child->stopped_by ||
        !(child->asked_to_stop || (child->stopped_by == SIGTSTP && is_foreground_job())))
        return;
    sigset_t pending;
    sigpending(&pending);
    if (!sigismember(&pending, SIGCONT))
        suffer(child->stopped_by);
    child->stopped_by = 0;
}

void child_supervise(struct child *child)
{
    sigset_t all;
    sigfillset(&all);
    while (!reap(child)) {
        follow_stop(child);
        siginfo_t signal;
        if (sigwaitinfo(&all, &signal) > 0)
            pass_on(child, &signal);
    }
    for (unsigned left = ORPHAN_WAIT_MS; left && child->owns_orphans && has_other_children(child); left--) {
        g_usleep(G_TIME_SPAN_MILLISECOND);
        reap(child);
    }
    group_signals_deinit(&child->group_signals);
}

void child_imitate_end(const struct child *child)
{
    if (WIFEXITED(child->status))
        _exit(WEXITSTATUS(child->status));
    /* A core of ours would replace the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    suffer(WTERMSIG(child->status));
    _exit(128 + WTERMSIG(child->status)); /* The first process of a container cannot signal itself. */
}
