/* Runs reads within their limits, and keeps the cheap ones from waiting behind the heavy.
 *
 * Which is which shows only as they run. So each starts on one of the `query` threads, with a little time and
 * memory. To go beyond that it needs one of a few slots, of which there are fewer than those threads. If
 * none is free it is abandoned, and waits its turn to start again on a `heavy` thread. */
#pragma once

#include "http/route.h"

struct query_limits {
    int64_t time_ms, memory_bytes;
};

struct query_pool;

struct query_pool *query_pool_create(struct query_limits limits, size_t slots);

/* Runs the request, and finishes it. It is cancelled if the client closes the socket. One that is `urgent` is
 * known to be usually cheap, and starts before the others. */
void query_pool_submit(struct query_pool *pool, struct request *request, read_handler *read, int socket,
                       bool is_urgent);

/* Every request must have been finished. */
void query_pool_destroy(struct query_pool *pool);
