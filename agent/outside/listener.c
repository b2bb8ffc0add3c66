#include "outside/listener.h"

#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/passed_files.h"
#include "base/warning.h"
#include "outside/closer.h"
#include "outside/processes.h"

#ifndef SO_PEERPIDFD /* Linux has it from 6.5 */
#define SO_PEERPIDFD 77
#endif

enum {
    /* At one time, so that a flood of connections does not hold up the rest. */
    MOST_CONNECTIONS = COLLECTOR_BACKLOG,
    /* That the kernel lets a message have. Any that found no room would be closed on this thread. */
    MOST_FILES = 253,
};

static bool watch(struct listener *listener, int stream, int64_t slot)
{
    return epoll_ctl(listener->events, EPOLL_CTL_ADD, stream,
                     &(struct epoll_event){EPOLLIN, {.u64 = (uint64_t)slot}}) == 0;
}

bool listener_open(struct listener *listener)
{
    for (size_t slot = 0; slot < ARRAY_LEN(listener->silent); slot++)
        listener->silent[slot].stream = -1;
    if ((listener->events = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        !watch(listener, COLLECTOR_ABSTRACT_SOCKET, -COLLECTOR_ABSTRACT_SOCKET))
        return false;
    watch(listener, COLLECTOR_PATH_SOCKET, -COLLECTOR_PATH_SOCKET);
    return true;
}

static bool has_secret(const struct listener *listener, const struct greeting *greeting)
{
    unsigned char differences = 0;
    for (size_t i = 0; i < sizeof greeting->secret; i++)
        differences |= (unsigned char)(greeting->secret[i] ^ listener->secret[i]);
    return !differences;
}

/* The peer may have ended since it connected, and left its id to another process. Without the kernel's word
 * on that, one that has started since the connection was accepted is such another. */
static bool is_anothers_id(struct connection connection, pid_t pid)
{
    int pidfd = -1;
    struct process_status status;
    if (getsockopt(connection.stream, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof pidfd}) != 0 &&
        errno != ESRCH && errno != EINVAL)
        return processes_read_status(pid, &status) && status.start_ns > connection.accepted_ns;
    bool has_gone = pidfd < 0 || KERNEL(pidfd_send_signal, pidfd, 0) == -ESRCH;
    if (pidfd >= 0)
        close(pidfd);
    return has_gone && processes_read_status(pid, &status) && !status.has_ended;
}

static bool has_its_files(const struct greeting *greeting, size_t count)
{
    size_t images = greeting->image_count;
    return images <= GREETING_MOST_IMAGES && greeting->kind <= GREETING_NO_RECORDER &&
           (greeting->kind >= GREETING_LIBRARY ? count == images
                                               : count == images + 1 || count == images + 2);
}

static void deliver(struct listener *listener, struct connection connection, struct arrival *arrival,
                    int *files, size_t file_count)
{
    struct ucred *peer = &arrival->peer;
    if (!has_its_files(&arrival->greeting, file_count) ||
        getsockopt(connection.stream, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer}) != 0 ||
        (peer->pid && is_anothers_id(connection, peer->pid)))
        return;
    size_t images = arrival->greeting.image_count;
    memcpy(arrival->image_files, files, images * sizeof *files);
    arrival->memory = files[images];
    arrival->root = files[images + 1];
    listener->on_arrival(listener->context, arrival);
    memcpy(files, arrival->image_files, images * sizeof *files);
    files[images] = arrival->memory;
    files[images + 1] = arrival->root;
}

static void take_greeting(struct listener *listener, struct connection connection)
{
    struct arrival arrival;
    struct {
        struct files_header header;
        int files[MOST_FILES];
    } control = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){&arrival.greeting, sizeof arrival.greeting},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    if (recvmsg(connection.stream, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return;
    if (header.msg_flags & MSG_CTRUNC)
        warning_post(WARNING_LOST_PROCESS,
                     "what some processes recorded is lost, because the collector ran out of descriptors. "
                     "Raise \"ulimit -Hn\"");
    size_t count = files_header_count(control.header);
    for (size_t i = count; i < ARRAY_LEN(control.files); i++)
        control.files[i] = -1;
    deliver(listener, connection, &arrival, control.files, count);
    for (size_t i = 0; i < count; i++)
        closer_take(control.files[i]);
}

/* Returns false if the peer has yet to send or hang up. A stranger's descriptors are never received. */
static bool receive(struct listener *listener, struct connection connection)
{
    struct greeting greeting = {0};
    ssize_t bytes = recv(connection.stream, &greeting, sizeof greeting, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC);
    if (bytes < 0)
        return errno != EAGAIN;
    if (bytes < (ssize_t)offsetof(struct greeting, kind) || !has_secret(listener, &greeting))
        return true;
    if (greeting.layout != GREETING_LAYOUT)
        warning_post(WARNING_SETTING,
                     "a program is linked with another version of the agent, so only its time is sampled");
    else if (bytes == sizeof greeting)
        take_greeting(listener, connection);
    return true;
}

void listener_receive(struct listener *listener, int stream)
{
    receive(listener, (struct connection){stream, clock_now_ns()});
}

static void hang_up(struct listener *listener, struct connection *connection)
{
    epoll_ctl(listener->events, EPOLL_CTL_DEL, connection->stream, NULL);
    closer_take(connection->stream);
    connection->stream = -1;
}

/* A free slot, or else that of the oldest. */
static struct connection *choose_slot(struct listener *listener)
{
    struct connection *best = listener->silent;
    for (struct connection *slot = best; slot < listener->silent + ARRAY_LEN(listener->silent); slot++) {
        if (slot->stream < 0)
            return slot;
        best = slot->accepted_ns < best->accepted_ns ? slot : best;
    }
    return best;
}

static void await_message(struct listener *listener, struct connection connection)
{
    struct connection *slot = choose_slot(listener);
    if (slot->stream >= 0) {
        /* So that a recorder's message is either read, or seen by it to fail. */
        shutdown(slot->stream, SHUT_RD);
        receive(listener, *slot);
        hang_up(listener, slot);
    }
    *slot = connection;
    watch(listener, connection.stream, slot - listener->silent);
}

/* Returns a mask of the listening sockets that are ready, by descriptor. */
static unsigned hear_silent(struct listener *listener)
{
    struct epoll_event ready[ARRAY_LEN(listener->silent) + 2];
    int count = epoll_wait(listener->events, ready, ARRAY_LEN(ready), 0);
    unsigned sockets = 0;
    for (int i = 0; i < count; i++) {
        int64_t slot = (int64_t)ready[i].data.u64;
        if (slot < 0)
            sockets |= 1U << -slot;
        else if (receive(listener, listener->silent[slot]))
            hang_up(listener, &listener->silent[slot]);
    }
    return sockets;
}

/* 0 if it has not come yet. */
static uint64_t begun_ns(struct connection connection)
{
    struct greeting greeting = {0};
    recv(connection.stream, &greeting, sizeof greeting, MSG_DONTWAIT | MSG_PEEK);
    return greeting.begun_ns;
}

/* Of the first connection to each socket, takes the one that was begun first. */
static void take_older(struct listener *listener, struct connection firsts[2])
{
    struct connection *older =
        &firsts[firsts[0].stream < 0 || (firsts[1].stream >= 0 && begun_ns(firsts[1]) < begun_ns(firsts[0]))];
    if (receive(listener, *older))
        closer_take(older->stream);
    else
        await_message(listener, *older);
    older->stream = -1;
}

/* A process's messages must not overtake one another. The one before may be on a silent connection, or at the
 * other socket if the process has changed namespaces since. So both are looked at after each accept. */
void listener_work(struct listener *listener)
{
    struct connection firsts[2] = {{.stream = -1}, {.stream = -1}};
    for (unsigned left = MOST_CONNECTIONS;;) {
        unsigned sockets = hear_silent(listener);
        bool has_accepted = false;
        for (int i = 0; i < 2 && left; i++) {
            int socket = COLLECTOR_ABSTRACT_SOCKET + i;
            if (firsts[i].stream >= 0 || !(sockets & 1U << socket))
                continue;
            firsts[i].stream = accept4(socket, NULL, NULL, SOCK_CLOEXEC);
            firsts[i].accepted_ns = clock_now_ns();
            has_accepted |= firsts[i].stream >= 0;
            listener->may_have_overflowed |= !--left;
        }
        if (has_accepted)
            continue;
        if (firsts[0].stream < 0 && firsts[1].stream < 0)
            return;
        take_older(listener, firsts);
    }
}
