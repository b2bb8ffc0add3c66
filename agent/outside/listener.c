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
    receive(listener, (struct connection){.stream = stream, .accepted_ns = clock_now_ns()});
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

/* The first may be NULL, and the second closed. One whose message has not come counts as the oldest. */
static struct connection *older_of(struct connection *oldest, struct connection *next)
{
    struct greeting greeting = {0};
    if (next->stream < 0)
        return oldest;
    if (!next->begun_ns && recv(next->stream, &greeting, sizeof greeting, MSG_DONTWAIT | MSG_PEEK) > 0)
        next->begun_ns = greeting.begun_ns;
    return oldest && oldest->begun_ns <= next->begun_ns ? oldest : next;
}

/* Takes the first connection of a listening socket, unless one is held. Returns whether it has. */
static bool accept_first(int socket, struct connection *first)
{
    if (first->stream >= 0)
        return false;
    int stream = accept4(socket, NULL, NULL, SOCK_CLOEXEC);
    *first = (struct connection){.stream = stream, .accepted_ns = clock_now_ns()};
    return stream >= 0;
}

static void take_first(struct listener *listener, struct connection *first)
{
    if (first->begun_ns && receive(listener, *first))
        closer_take(first->stream);
    else
        await_message(listener, *first);
    first->stream = -1;
}

/* A process's messages must not overtake one another. The one before may be on a silent connection, or at the
 * other socket if the process has changed namespaces since. So the oldest of all is taken each time, once a
 * look has found nothing more to accept. */
void listener_work(struct listener *listener)
{
    struct connection firsts[2] = {{.stream = -1}, {.stream = -1}};
    for (unsigned left = MOST_CONNECTIONS;;) {
        struct epoll_event ready[ARRAY_LEN(listener->silent) + 2];
        int count = epoll_wait(listener->events, ready, ARRAY_LEN(ready), 0);
        struct connection *heard = NULL;
        bool has_accepted = false;
        for (int i = 0; i < count; i++) {
            int slot = (int)ready[i].data.u64;
            if (slot >= 0) {
                heard = older_of(heard, &listener->silent[slot]);
            } else if (left && accept_first(-slot, &firsts[-slot - COLLECTOR_ABSTRACT_SOCKET])) {
                has_accepted = true;
                listener->may_have_overflowed |= !--left;
            }
        }
        if (has_accepted)
            continue;
        struct connection *oldest = older_of(older_of(heard, &firsts[0]), &firsts[1]);
        if (!oldest)
            return;
        if (oldest == heard) {
            receive(listener, *heard);
            hang_up(listener, heard);
        } else {
            take_first(listener, oldest);
        }
    }
}
