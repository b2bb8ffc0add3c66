#include "http/slow_clients.h"

#include <sys/socket.h>

/* For a first request's headers, the TLS handshake included, and for a body to get going. */
#define GRACE_US (10 * G_TIME_SPAN_SECOND)
/* Between requests. A silent connection has been closed by then. */
#define IDLE_US (70 * G_TIME_SPAN_SECOND)
#define MIN_BYTES_PER_S 16384

struct peer {
    GList link;
    GQueue *queue; /* That has the link; NULL while it is paused, and once it is ended. */
    int fd;
    bool is_ended;
    gint64 deadline_us;
};

static void move(struct peer *peer, GQueue *queue, gint64 grace_us)
{
    if (peer->queue)
        g_queue_unlink(peer->queue, &peer->link);
    peer->queue = peer->is_ended ? NULL : queue;
    if (peer->queue)
        g_queue_push_tail_link(queue, &peer->link);
    peer->deadline_us = g_get_monotonic_time() + grace_us;
}

static void mark_ended(struct slow_clients *slow_clients, struct peer *peer)
{
    slow_clients->count -= !peer->is_ended;
    peer->is_ended = true;
    move(peer, NULL, 0);
}

/* libmicrohttpd then finds the connection closed, and cleans up as usual. */
static void end(struct slow_clients *slow_clients, struct peer *peer)
{
    shutdown(peer->fd, SHUT_RDWR);
    mark_ended(slow_clients, peer);
}

struct peer *slow_clients_admit(struct slow_clients *slow_clients, int fd)
{
    if (++slow_clients->count > slow_clients->capacity && slow_clients->idle.head)
        end(slow_clients, slow_clients->idle.head->data);
    struct peer *peer = g_new(struct peer, 1);
    *peer = (struct peer){.link.data = peer, .fd = fd};
    move(peer, &slow_clients->idle, GRACE_US);
    return peer;
}

void slow_clients_forget(struct slow_clients *slow_clients, struct peer *peer)
{
    mark_ended(slow_clients, peer);
    g_free(peer);
}

void slow_clients_await_request(struct slow_clients *slow_clients, struct peer *peer)
{
    move(peer, &slow_clients->idle, IDLE_US);
}

void slow_clients_await_bytes(struct slow_clients *slow_clients, struct peer *peer)
{
    move(peer, &slow_clients->moving, GRACE_US);
}

void slow_clients_allow_bytes(struct peer *peer, size_t count)
{
    peer->deadline_us += (gint64)count * G_TIME_SPAN_SECOND / MIN_BYTES_PER_S;
}

void slow_clients_pause(struct peer *peer)
{
    move(peer, NULL, 0);
}

static void end_late(struct slow_clients *slow_clients, const GQueue *queue, gint64 now_us)
{
    for (GList *link = queue->head, *next; link; link = next) {
        next = link->next;
        if (((struct peer *)link->data)->deadline_us < now_us)
            end(slow_clients, link->data);
    }
}

void slow_clients_sweep(struct slow_clients *slow_clients)
{
    gint64 now_us = g_get_monotonic_time();
    if (now_us < slow_clients->next_sweep_us)
        return;
    slow_clients->next_sweep_us = now_us + G_TIME_SPAN_SECOND;
    end_late(slow_clients, &slow_clients->idle, now_us);
    end_late(slow_clients, &slow_clients->moving, now_us);
}
