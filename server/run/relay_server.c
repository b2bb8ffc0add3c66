#include "run/relay_server.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/limits.h"
#include "relay.h"
#include "sent.h"

/* Past either limit, the peer that has been quiet for longest is hung up on. An agent sends again. */
#define MAX_PEERS 512
#define MAX_INCOMING_BYTES (2 * MAX_BODY_BYTES)

#define ACCEPTS_PER_TURN 64
#define READ_BYTES (64 * 1024)
#define READS_PER_TURN 16
#define NO_DESCRIPTORS_PAUSE_US 50000

struct peer {
    int fd;   /* -1 once it has been hung up on. */
    int file; /* That came with its request, or -1. */
    int64_t heard_us;
    struct relay_request request;
    size_t request_bytes;
    GByteArray *body; /* NULL until it has shown the secret. */
};

struct relay_server {
    int listener, stop;
    char secret[RELAY_SECRET_BYTES + 1];
    GThread *thread;
    struct relay_handlers handlers;

    size_t incoming_bytes, peer_count;
    struct peer peers[MAX_PEERS + ACCEPTS_PER_TURN];
};

/* Returns what the peer had sent, or NULL. */
static GBytes *detach_body(struct relay_server *relay_server, struct peer *peer)
{
    if (!peer->body)
        return NULL;
    size_t size_bytes = peer->body->len;
    relay_server->incoming_bytes -= size_bytes;
    return g_bytes_new_take(g_realloc(g_byte_array_free(g_steal_pointer(&peer->body), FALSE), size_bytes),
                            size_bytes);
}

static void hang_up(struct relay_server *relay_server, struct peer *peer)
{
    g_bytes_unref(detach_body(relay_server, peer));
    close(peer->fd);
    if (peer->file >= 0)
        close(peer->file);
    peer->fd = peer->file = -1;
}

/* Among agents or among strangers, who have yet to show the secret. False if there is none. */
static bool hang_up_on_quietest(struct relay_server *relay_server, bool among_agents)
{
    struct peer *quietest = NULL;
    for (struct peer *peer = relay_server->peers; peer < relay_server->peers + relay_server->peer_count;
         peer++)
        if (peer->fd >= 0 && !!peer->body == among_agents &&
            (!quietest || peer->heard_us < quietest->heard_us))
            quietest = peer;
    if (quietest)
        hang_up(relay_server, quietest);
    return quietest;
}

static bool free_a_descriptor(struct relay_server *relay_server)
{
    return hang_up_on_quietest(relay_server, false) || hang_up_on_quietest(relay_server, true);
}

static bool is_acceptable(const struct relay_server *relay_server, const struct relay_request *request)
{
    int difference = 0; /* In constant time. */
    for (size_t i = 0; i < RELAY_SECRET_BYTES; i++)
        difference |= request->secret[i] ^ relay_server->secret[i];
    return !difference && request->size_bytes <= MAX_BODY_BYTES;
}

/* Returns how many bytes came. At the end of the stream it hangs up. */
static size_t receive(struct relay_server *relay_server, struct peer *peer, void *bytes, size_t size_bytes)
{
    /* The kernel closes any descriptors for which there is no room. */
    _Alignas(struct cmsghdr) char control[CMSG_LEN(sizeof peer->file)];
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size_bytes},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = peer->file < 0 ? sizeof control : 0};
    ssize_t got = recvmsg(peer->fd, &message, MSG_CMSG_CLOEXEC);
    const struct cmsghdr *rights = got > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == sizeof control)
        memcpy(&peer->file, CMSG_DATA(rights), sizeof peer->file);
    if (got > 0)
        peer->heard_us = g_get_monotonic_time();
    else if (got == 0 || errno != EAGAIN)
        hang_up(relay_server, peer);
    return (size_t)MAX(got, 0);
}

static bool read_request(struct relay_server *relay_server, struct peer *peer)
{
    peer->request_bytes += receive(relay_server, peer, (char *)&peer->request + peer->request_bytes,
                                   sizeof peer->request - peer->request_bytes);
    if (peer->request_bytes < sizeof peer->request)
        return false;
    bool is_agent = is_acceptable(relay_server, &peer->request);
    if (is_agent && peer->request.size_bytes > 0) {
        peer->body = g_byte_array_new();
        return true;
    }
    if (is_agent && peer->file >= 0 && relay_server->handlers.take_file)
        relay_server->handlers.take_file(relay_server->handlers.file_context, peer->file);
    hang_up(relay_server, peer);
    return false;
}

/* The agent's clock is ours, unless it has been set since or the command has been given a false one. The
 * middle of its second is the best guess. */
static int64_t boot_date_of(const struct relay_request *request)
{
    int64_t ahead_ms = request->sent_unix_s * INT64_C(1000) + 500 - clock_ms(CLOCK_REALTIME);
    return boot_date_ms() - (request->sent_unix_s ? clock_correction_ms(ahead_ms) : 0);
}

/* Memory follows what has arrived, not what was announced. Returns whether more may be waiting. */
static bool read_body(struct relay_server *relay_server, struct peer *peer)
{
    guint8 bytes[READ_BYTES];
    size_t got =
        receive(relay_server, peer, bytes, MIN(sizeof bytes, peer->request.size_bytes - peer->body->len));
    if (!got)
        return false;
    g_byte_array_append(peer->body, bytes, (guint)got);
    relay_server->incoming_bytes += got;
    if (peer->body->len == peer->request.size_bytes) {
        g_autoptr(GBytes) upload = detach_body(relay_server, peer);
        char reply =
            relay_server->handlers.take(relay_server->handlers.context, upload, boot_date_of(&peer->request))
                ? RELAY_TAKEN
                : RELAY_FULL;
        send(peer->fd, &reply, 1, MSG_NOSIGNAL);
        hang_up(relay_server, peer);
    }
    while (relay_server->incoming_bytes > MAX_INCOMING_BYTES)
        hang_up_on_quietest(relay_server, true);
    return peer->fd >= 0;
}

static void serve(struct relay_server *relay_server, struct peer *peer)
{
    bool has_more = peer->fd >= 0;
    for (int reads = 0; has_more && reads < READS_PER_TURN; reads++)
        has_more = peer->body ? read_body(relay_server, peer) : read_request(relay_server, peer);
}

static void forget_departed(struct relay_server *relay_server)
{
    size_t kept = 0;
    for (size_t i = 0; i < relay_server->peer_count; i++)
        if (relay_server->peers[i].fd >= 0)
            relay_server->peers[kept++] = relay_server->peers[i];
    relay_server->peer_count = kept;
}

/* Returns whether more may be waiting. */
static bool admit(struct relay_server *relay_server)
{
    int fd = 0;
    for (int i = 0; i < ACCEPTS_PER_TURN && fd >= 0; i++) {
        fd = accept4(relay_server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            relay_server->peers[relay_server->peer_count] =
                (struct peer){.fd = fd, .file = -1, .heard_us = g_get_monotonic_time()};
            serve(relay_server, &relay_server->peers[relay_server->peer_count++]);
        } else if (errno != EAGAIN && !free_a_descriptor(relay_server)) {
            g_usleep(NO_DESCRIPTORS_PAUSE_US);
        }
    }
    for (forget_departed(relay_server); relay_server->peer_count > MAX_PEERS; forget_departed(relay_server))
        free_a_descriptor(relay_server);
    return fd >= 0;
}

/* Returns false once it has been asked to stop. */
static bool take_turn(struct relay_server *relay_server)
{
    struct pollfd events[2 + MAX_PEERS] = {{relay_server->stop, POLLIN, 0},
                                           {relay_server->listener, POLLIN, 0}};
    for (size_t i = 0; i < relay_server->peer_count; i++)
        events[2 + i] = (struct pollfd){relay_server->peers[i].fd, POLLIN, 0};
    poll(events, 2 + relay_server->peer_count, -1);
    for (size_t i = 0; i < relay_server->peer_count; i++)
        if (events[2 + i].revents)
            serve(relay_server, &relay_server->peers[i]);
    admit(relay_server);
    return !events[0].revents;
}

static void *relay_server_run(void *context)
{
    struct relay_server *relay_server = context;
    while (take_turn(relay_server))
        continue;
    /* New connections are now refused, and those that are waiting can still be accepted. */
    shutdown(relay_server->listener, SHUT_RDWR);
    while (admit(relay_server))
        continue;
    return NULL;
}

static bool random_digits(char *digits, size_t count)
{
    if (getrandom(digits, count, 0) != (ssize_t)count)
        return false;
    for (size_t i = 0; i < count; i++)
        digits[i] = "0123456789abcdef"[digits[i] & 15];
    return true;
}

struct relay_server *relay_server_create(const char *server, GError **error)
{
    struct relay_server *relay_server = g_new0(struct relay_server, 1);
    relay_server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    relay_server->stop = eventfd(0, EFD_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = "\0emberline-"};
    char *name = address.sun_path + 1;
    if (relay_server->listener < 0 || relay_server->stop < 0 ||
        !random_digits(relay_server->secret, RELAY_SECRET_BYTES) || !random_digits(name + strlen(name), 16) ||
        bind(relay_server->listener, &address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)) !=
            0 ||
        listen(relay_server->listener, SOMAXCONN) != 0) {
        g_set_error(error, FAILURE_DOMAIN, FAILURE_INTERNAL, "cannot listen: %s", g_strerror(errno));
        relay_server_destroy(relay_server);
        return NULL;
    }
    g_autofree char *value = g_strdup_printf("%s:%s:%u:%s", name, relay_server->secret, geteuid(), server);
    g_setenv(RELAY_VARIABLE, value, TRUE);
    return relay_server;
}

bool relay_server_start(struct relay_server *relay_server, struct relay_handlers handlers, GError **error)
{
    relay_server->handlers = handlers;
    relay_server->thread = g_thread_try_new("relay", relay_server_run, relay_server, error);
    return relay_server->thread;
}

void relay_server_destroy(struct relay_server *relay_server)
{
    if (relay_server->thread) {
        eventfd_write(relay_server->stop, 1);
        g_thread_join(relay_server->thread);
    }
    for (size_t i = 0; i < relay_server->peer_count; i++)
        hang_up(relay_server, &relay_server->peers[i]);
    close(relay_server->listener);
    close(relay_server->stop);
    g_free(relay_server);
}
