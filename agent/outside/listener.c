#include "outside/listener.h"

#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/warning.h"

/* At one time, so that a flood of connections does not hold up the rest. */
#define MOST_CONNECTIONS 256

static bool watch(struct listener *listener, int stream, int64_t slot)
{
    return epoll_ctl(listener->events, EPOLL_CTL_ADD, stream,
                     &(struct epoll_event){EPOLLIN, {.u64 = (uint64_t)slot}}) == 0;
}

bool listener_open(struct listener *listener)
{
    memset(listener->silent, -1, sizeof listener->silent);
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

static void deliver(struct listener *listener, int stream, struct arrival *arrival, int *files,
                    size_t file_count)
{
    const struct greeting *greeting = &arrival->greeting;
    if (!has_secret(listener, greeting))
        return;
    if (greeting->layout != GREETING_LAYOUT) {
        warning_post(WARNING_SETTING,
                     "a program is linked with another version of the agent, so only its time is sampled");
        return;
    }
    if (greeting->kind > GREETING_LIBRARY || greeting->image_count > MIN(file_count, GREETING_MOST_IMAGES) ||
        getsockopt(stream, SOL_SOCKET, SO_PEERCRED, &arrival->peer, &(socklen_t){sizeof arrival->peer}) != 0)
        return;
    size_t images = greeting->image_count;
    memcpy(arrival->image_files, files, images * sizeof *files);
    arrival->memory = files[images];
    arrival->root = files[images + 1];
    listener->on_arrival(listener->context, arrival);
    memcpy(files, arrival->image_files, images * sizeof *files);
    files[images] = arrival->memory;
    files[images + 1] = arrival->root;
}

/* Returns false if the peer has yet to send or hang up. */
static bool receive(struct listener *listener, int stream)
{
    struct arrival arrival;
    struct {
        struct cmsghdr rights;
        int files[GREETING_MOST_IMAGES + 2];
    } control = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){&arrival.greeting, sizeof arrival.greeting},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t bytes = recvmsg(stream, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (bytes < 0)
        return errno != EAGAIN;
    size_t count = header.msg_controllen && control.rights.cmsg_type == SCM_RIGHTS
                       ? (control.rights.cmsg_len - CMSG_LEN(0)) / sizeof(int)
                       : 0;
    for (size_t i = count; i < ARRAY_LEN(control.files); i++)
        control.files[i] = -1;
    if (bytes == sizeof arrival.greeting)
        deliver(listener, stream, &arrival, control.files, count);
    for (size_t i = 0; i < count; i++)
        if (control.files[i] >= 0)
            close(control.files[i]);
    return true;
}

static void hang_up(struct listener *listener, size_t slot)
{
    /* A child that is being started may share the descriptor, and would keep it watched. */
    epoll_ctl(listener->events, EPOLL_CTL_DEL, listener->silent[slot], NULL);
    close(listener->silent[slot]);
    listener->silent[slot] = -1;
}

static void await_message(struct listener *listener, int stream)
{
    size_t slot = listener->next_silent++ % ARRAY_LEN(listener->silent);
    for (size_t left = ARRAY_LEN(listener->silent); left && listener->silent[slot] >= 0; left--)
        slot = (slot + 1) % ARRAY_LEN(listener->silent);
    if (listener->silent[slot] >= 0) {
        receive(listener, listener->silent[slot]);
        hang_up(listener, slot);
    }
    listener->silent[slot] = stream;
    watch(listener, stream, (int64_t)slot);
}

static void accept_all(struct listener *listener, int socket)
{
    int stream;
    for (unsigned left = MOST_CONNECTIONS; left && (stream = accept4(socket, NULL, NULL, SOCK_CLOEXEC)) >= 0;
         left--) {
        if (receive(listener, stream))
            close(stream);
        else
            await_message(listener, stream);
    }
}

/* A process's earlier connections come first, so that its messages stay in order. */
void listener_work(struct listener *listener)
{
    struct epoll_event ready[ARRAY_LEN(listener->silent) + 2];
    int count = epoll_wait(listener->events, ready, ARRAY_LEN(ready), 0);
    for (int i = 0; i < count; i++) {
        int64_t slot = (int64_t)ready[i].data.u64;
        if (slot >= 0 && receive(listener, listener->silent[slot]))
            hang_up(listener, (size_t)slot);
    }
    for (int i = 0; i < count; i++)
        if ((int64_t)ready[i].data.u64 < 0)
            accept_all(listener, (int)-(int64_t)ready[i].data.u64);
}
