/* Uploads on their way out, oldest first, each retried until it is taken. Only the reporter uses this. */
#pragma once

#include "send/transport.h"

/* Starts zeroed. */
struct upload_queue {
    struct upload *first;
    unsigned count;
    size_t size_bytes;
    unsigned failures; /* in a row */
    uint64_t retry_at_ns;
    bool needs_attention; /* the last failure will not go away by itself */
    uint64_t refused;     /* uploads dropped, and not yet reported in a later one */
    char reason[sizeof((struct delivery *)0)->reason]; /* of the last failure */
    struct http http;
};

/* Frees what is left in it. */
void upload_queue_deinit(struct upload_queue *queue);

/* Takes ownership. */
void upload_queue_add(struct upload_queue *queue, struct upload *upload);

/* How many intervals to merge into the next upload: 1 until the queue is full, then ever more, so
 * that a long outage keeps some shape in time. 0 means that there is no room for an upload at all. */
unsigned upload_queue_intervals_per_upload(const struct upload_queue *queue, const struct config *config);

/* Takes the next step in delivering the oldest upload, if it is due, and waits a few milliseconds at most.
 * Returns when to call again, which is UINT64_MAX once the queue is empty. */
uint64_t upload_queue_work(struct upload_queue *queue, const struct config *config);

/* Forgets earlier failures, so that the next step is taken at once. */
void upload_queue_retry_now(struct upload_queue *queue);

uint64_t upload_queue_duration_ns(const struct upload_queue *queue);
