/* Ends the connections of clients that are too slow, and those of idle ones when others need their places.
 * libmicrohttpd's own timeout is only for silence, so a byte a minute would outlast it. One thread only. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Zero it, and set the capacity. */
struct slow_clients {
    size_t capacity, count; /* Of connections that have not been ended. */
    GQueue idle, moving;    /* The one that has been idle longest is at the head. */
    gint64 next_sweep_us;
};

/* One connection. */
struct peer;

/* It starts idle, with little time for its first request. If there are too many, another is ended. */
struct peer *slow_clients_admit(struct slow_clients *slow_clients, int fd);
/* Once its connection has been closed. */
void slow_clients_forget(struct slow_clients *slow_clients, struct peer *peer);

/* No request of its has been accepted, or the last has been answered. */
void slow_clients_await_request(struct slow_clients *slow_clients, struct peer *peer);
/* A body is on its way, in either direction. Each of its bytes earns a little more time. */
void slow_clients_await_bytes(struct slow_clients *slow_clients, struct peer *peer);
void slow_clients_allow_bytes(struct peer *peer, size_t count);
/* It is the server's turn, so there is no deadline. */
void slow_clients_pause(struct peer *peer);

/* Ends those that are past their deadlines. Call it often; it does its work once a second. */
void slow_clients_sweep(struct slow_clients *slow_clients);
