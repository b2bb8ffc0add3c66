#include "run/notices.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "run/messages.h"

#define CHECK_PERIOD_MS 100
/* Encoding takes longer for a larger profile, so only the time in which the collector is not busy counts. */
#define LONGEST_IDLE_MS (LAUNCH_GRACE_MS + 1000)
#define LONGEST_WAIT_MS 60000
#define BUSY_FROM_MS (CHECK_PERIOD_MS / 10)

void notices_complain(struct notices *notices, const char *reason)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&notices->lock);
    if (!notices->has_complained && !notices->is_over)
        say("%s", reason);
    notices->has_complained = true;
}

/* Returns false at the end. `*file` is the descriptor that came with it, or -1. */
static bool receive(int channel, struct launch_notice *notice, int *file)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *file)];
    struct msghdr message = {.msg_iov = &(struct iovec){notice, sizeof *notice - 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    *notice = (struct launch_notice){0};
    *file = -1;
    /* A collector that ends with our news unread resets the channel, but what it has said is still there. */
    ssize_t bytes;
    do
        bytes = recvmsg(channel, &message, MSG_CMSG_CLOEXEC);
    while (bytes < 0 && (errno == EINTR || errno == ECONNRESET));
    if (bytes <= 0)
        return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof *file))
        memcpy(file, CMSG_DATA(rights), sizeof *file);
    return true;
}

static void take_module(struct notices *notices, const struct launch_notice *notice, int file)
{
    SCOPED_ARENA(arena);
    const char *build_id = text_hex(&arena, notice->module.build_id,
                                    MIN(notice->module.id_bytes, sizeof notice->module.build_id));
    const struct host_module module = {file, notice->text, build_id};
    if (notices->debug_fetcher)
        debug_fetcher_add(notices->debug_fetcher, &module);
    if (notices->debug_sender)
        debug_sender_add(notices->debug_sender, &module);
    else if (file >= 0)
        close(file);
}

static void conclude(struct notices *notices, const struct launch_outcome *outcome)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&notices->lock);
    if (notices->is_over)
        return;
    if (outcome) {
        notices->outcome = *outcome;
    } else {
        say("the collector has been killed, and what it had not sent is lost. Processes that are still "
            "running "
            "report for themselves");
        collector_remove_socket(notices->collector);
    }
    notices->has_outcome = outcome;
    notices->is_over = true;
    g_cond_broadcast(&notices->changed);
}

/* Returns whether there may be another. */
static bool hear_one(struct notices *notices)
{
    SCOPED_ARENA(arena);
    struct launch_notice notice;
    int file;
    bool is_heard = receive(notices->collector->channel, &notice, &file);
    if (!is_heard || notice.kind == NOTICE_OUTCOME) {
        conclude(notices, is_heard ? &notice.outcome : NULL);
        return false;
    }
    if (notice.kind == NOTICE_MODULE) {
        take_module(notices, &notice, file);
    } else if (notice.kind == NOTICE_REMARK) {
        say("%s", notice.text);
    } else if (notice.kind == NOTICE_REFUSAL) {
        say("the server refused an upload: %s", notice.text);
    } else if (notice.kind == NOTICE_FAILURE) {
        notices_complain(notices, arena_printf(&arena, "uploads to %s are failing, and will be retried: %s",
                                               notices->destination, notice.text));
    } else {
        g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&notices->lock);
        notices->has_complained = false;
    }
    return true;
}

static void *hear_all(void *notices)
{
    while (hear_one(notices))
        continue;
    return NULL;
}

void notices_start(struct notices *notices)
{
    notices->has_thread = g_thread_try_new("notices", hear_all, notices, NULL);
}

/* Returns whether the last notice has come. */
static bool wait_a_moment(struct notices *notices)
{
    while (!notices->has_thread && !notices->is_over &&
           poll(&(struct pollfd){notices->collector->channel, POLLIN, 0}, 1, CHECK_PERIOD_MS) == 1)
        hear_one(notices);
    int64_t until_us = g_get_monotonic_time() + CHECK_PERIOD_MS * G_TIME_SPAN_MILLISECOND;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&notices->lock);
    while (notices->has_thread && !notices->is_over &&
           g_cond_wait_until(&notices->changed, &notices->lock, until_us))
        continue;
    return notices->is_over;
}

static int64_t cpu_ms_of(pid_t process)
{
    clockid_t clock;
    struct timespec time = {0};
    if (clock_getcpuclockid(process, &clock) == 0)
        clock_gettime(clock, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void give_up(struct notices *notices)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&notices->lock);
    if (!notices->is_over)
        say("the collector, process %d, is not answering. It sends the rest of the profile when it runs "
            "again",
            notices->collector->pid);
    notices->is_over = true;
}

const struct launch_outcome *notices_await_outcome(struct notices *notices)
{
    pid_t collector = notices->collector->pid;
    int64_t cpu_ms = cpu_ms_of(collector);
    for (int waited_ms = 0, idle_ms = 0; !wait_a_moment(notices); waited_ms += CHECK_PERIOD_MS) {
        /* Whoever has stopped it cannot have meant the profile to be lost. */
        if (!waited_ms)
            kill(collector, SIGCONT);
        int64_t earlier_ms = cpu_ms;
        cpu_ms = cpu_ms_of(collector);
        idle_ms += cpu_ms - earlier_ms < BUSY_FROM_MS ? CHECK_PERIOD_MS : 0;
        if (idle_ms > LONGEST_IDLE_MS || waited_ms > LONGEST_WAIT_MS)
            give_up(notices);
    }
    if (!notices->has_outcome)
        return NULL;
    /* So that its time counts as the launcher's. */
    if (!notices->outcome.left_descendants)
        waitpid(collector, NULL, 0);
    return &notices->outcome;
}
