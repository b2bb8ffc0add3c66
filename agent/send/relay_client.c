#include "send/transport.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "sent.h"

enum {
    ABSENT = -1,
    BUSY = -2,
    TIMEOUT_US = 750000,
};

/* Returns a socket, ABSENT or BUSY. */
static int connect_to(const struct relay *relay)
{
    int stream = *relay->name ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    if (stream < 0)
        return ABSENT;
    const struct timeval timeout = {.tv_usec = TIMEOUT_US};
    setsockopt(stream, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(stream, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *end = stpcpy(address.sun_path + 1, relay->name);
    struct ucred peer;
    socklen_t peer_bytes = sizeof peer;
    bool is_connected =
        connect(stream, (struct sockaddr *)&address, (socklen_t)(end - (char *)&address)) == 0;
    if (is_connected && getsockopt(stream, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) == 0 &&
        peer.uid == relay->user)
        return stream;
    int result = !is_connected && errno == EINTR ? BUSY : ABSENT;
    close(stream);
    return result;
}

bool relay_is_there(const struct relay *relay)
{
    int stream = connect_to(relay);
    if (stream >= 0)
        close(stream);
    return stream != ABSENT;
}

static bool send_all(int stream, const void *data, size_t bytes)
{
    for (ssize_t sent; bytes; data = (const char *)data + sent, bytes -= (size_t)sent)
        if ((sent = send(stream, data, bytes, MSG_NOSIGNAL)) < 0)
            return false;
    return true;
}

bool relay_send(const struct relay *relay, const struct upload *upload, struct delivery *delivery)
{
    int stream = connect_to(relay);
    if (stream == ABSENT)
        return false;
    struct relay_request request = {.size_bytes = (uint32_t)MIN(upload->size_bytes, UINT32_MAX),
                                    .sent_unix_s =
                                        (uint32_t)(time_by_boot_date_ms(upload->boot_date_ms) / 1000)};
    memcpy(request.secret, relay->secret, sizeof request.secret);
    char reply = 0;
    if (stream >= 0 && send_all(stream, &request, sizeof request) &&
        send_all(stream, upload->body, upload->size_bytes))
        recv(stream, &reply, 1, 0);
    if (stream >= 0)
        close(stream);

    *delivery = (struct delivery){.result = reply == RELAY_TAKEN ? DELIVERY_DONE : DELIVERY_FAILED};
    snprintf(delivery->reason, sizeof delivery->reason, "emberline run %s",
             reply == RELAY_FULL ? "has too many uploads waiting for the server" : "did not answer");
    return true;
}

bool relay_send_file(const struct relay *relay, int file)
{
    int stream = connect_to(relay);
    if (stream < 0)
        return false;
    struct relay_request request = {0};
    memcpy(request.secret, relay->secret, sizeof request.secret);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&request, sizeof request},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &file, sizeof file);
    bool is_sent = sendmsg(stream, &message, MSG_NOSIGNAL) == sizeof request;
    close(stream);
    return is_sent;
}
