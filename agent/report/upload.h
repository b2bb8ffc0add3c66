/* The last steps of a batch: naming, encoding and queueing. */
#pragma once

#include "collect/encode.h"

struct collector;

/* Dates a batch that has no time yet as having begun then, by clock_now_ns, and adds to its duration. */
void upload_add_span(struct batch *batch, uint64_t start_ns, uint64_t duration_ns);

/* `process` may be NULL for a batch with no targets. Returns false if there is no memory; more may then still
 * be added to the batch. */
MUST_USE bool upload_queue_batch(struct collector *collector, struct batch *batch,
                                 const struct origin *origin, struct process *process);
