/* The thread's end of its struct sample_queue. In its signal handler, or a critical section. */
#pragma once

#include "record/shared.h"

/* Returns where to write a sample of up to `bytes`, or NULL if there is no memory. Sets `*starts_block` if
 * the sample must build on no earlier one. */
void *sample_queue_reserve(struct sample_queue *queue, size_t bytes, bool *starts_block);

/* Hands the collector the first `bytes` of what was reserved. */
void sample_queue_commit(struct sample_queue *queue, size_t bytes);

/* How far behind the collector is, from 0 to 8. */
unsigned sample_queue_eighths(const struct sample_queue *queue);

/* Once the collector has finished with it. */
void sample_queue_deinit(struct sample_queue *queue);
