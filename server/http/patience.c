#include "http/patience.h"

#include <sys/socket.h>

/* For a first request's headers, the TLS handshake included, and for a body to get going. */
#define GRACE_US (10 * G_TIME_SPAN_SECOND)
/* Between requests. A silent connection has been closed by then. */
#define IDLE_US (70 * G_TIME_SPAN_SECOND)
#define MIN_BYTES_PER_S 16384

struct guest {
    GList link;
    GQueue *queue; /* That has the link; NULL while it is paused, and once it is ended. */
    int fd;
    bool is_ended;
    gint64 deadline_us;
};

static void move(struct guest *guest, GQueue *queue, gint64 allowance_us)
{
    if (guest->queue)
        g_queue_unlink(guest->queue, &guest->link);
    guest->queue = guest->is_ended ? NULL : queue;
    if (guest->queue)
        g_queue_push_tail_link(queue, &guest->link);
    guest->deadline_us = g_get_monotonic_time() + allowance_us;
}

static void strike_off(struct patience *patience, struct guest *guest)
{
    patience->count -= !guest->is_ended;
    guest->is_ended = true;
    move(guest, NULL, 0);
}

/* libmicrohttpd then finds the connection closed, and cleans up as usual. */
static void end(struct patience *patience, struct guest *guest)
{
    shutdown(guest->fd, SHUT_RDWR);
    strike_off(patience, guest);
}

struct guest *patience_admit(struct patience *patience, int fd)
{
    if (++patience->count > patience->capacity && patience->idle.head)
        end(patience, patience->idle.head->data);
    struct guest *guest = g_new(struct guest, 1);
    *guest = (struct guest){.link.data = guest, .fd = fd};
    move(guest, &patience->idle, GRACE_US);
    return guest;
}

void patience_forget(struct patience *patience, struct guest *guest)
{
    strike_off(patience, guest);
    g_free(guest);
}

void patience_await_request(struct patience *patience, struct guest *guest)
{
    move(guest, &patience->idle, IDLE_US);
}

void patience_await_bytes(struct patience *patience, struct guest *guest)
{
    move(guest, &patience->moving, GRACE_US);
}

void patience_allow_bytes(struct guest *guest, size_t count)
{
    guest->deadline_us += (gint64)count * G_TIME_SPAN_SECOND / MIN_BYTES_PER_S;
}

void patience_pause(struct guest *guest)
{
    move(guest, NULL, 0);
}

static void end_late(struct patience *patience, const GQueue *queue, gint64 now_us)
{
    for (GList *link = queue->head, *next; link; link = next) {
        next = link->next;
        if (((struct guest *)link->data)->deadline_us < now_us)
            end(patience, link->data);
    }
}

void patience_sweep(struct patience *patience)
{
    gint64 now_us = g_get_monotonic_time();
    if (now_us < patience->next_sweep_us)
        return;
    patience->next_sweep_us = now_us + G_TIME_SPAN_SECOND;
    end_late(patience, &patience->idle, now_us);
    end_late(patience, &patience->moving, now_us);
}
