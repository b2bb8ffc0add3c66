/* Ends the connections of clients that are too slow, and those of idle ones when others need their places.
 * libmicrohttpd's own timeout is only for silence, so a byte a minute would outlast it. One thread only. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Zero it, and set the capacity. */
struct patience {
    size_t capacity, count; /* Of connections that have not been ended. */
    GQueue idle, moving;    /* The one that has been idle longest is at the head. */
    gint64 next_sweep_us;
};

/* One connection. */
struct guest;

/* It starts idle, with little time for its first request. If the house is full, another is ended. */
struct guest *patience_admit(struct patience *patience, int fd);
/* Once its connection has been closed. */
void patience_forget(struct patience *patience, struct guest *guest);

/* No request of its has been accepted, or the last has been answered. */
void patience_await_request(struct patience *patience, struct guest *guest);
/* A body is on its way, in either direction. Each of its bytes earns a little more time. */
void patience_await_bytes(struct patience *patience, struct guest *guest);
void patience_allow_bytes(struct guest *guest, size_t count);
/* It is the server's turn, so there is no deadline. */
void patience_pause(struct guest *guest);

/* Ends those that are past their deadlines. Call it often; it does its work once a second. */
void patience_sweep(struct patience *patience);
