/* The collector's end of a thread's struct sample_queue. */
#pragma once

#include "observe/threads.h"
#include "record/sample.h"

struct sample_reader {
    struct thread *thread;
    uint64_t most_weight_ns;
    size_t steps_left;
    _Alignas(struct sample) uint8_t copy[SAMPLE_MAX_BYTES];
};

/* Whether the thread has ever tried to take a sample. */
bool sample_reader_has_work(const struct thread *thread);

void sample_reader_init(struct sample_reader *reader, struct thread *thread);

/* Returns a checked copy of the next sample, valid until the next call; or NULL. Its locations' images are
 * modules. Its anchors still hold the host's addresses. */
const struct sample *sample_reader_next(struct sample_reader *reader);
