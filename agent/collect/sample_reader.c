#include "collect/sample_reader.h"

#include <string.h>

bool sample_reader_has_work(const struct thread *thread)
{
    return thread->shared &&
           (LOAD_RELAXED(thread->shared->queue.reading) || LOAD_RELAXED(thread->shared->queue.dropped_ns));
}

void sample_reader_init(struct sample_reader *reader, struct thread *thread)
{
    reader->thread = thread;
    reader->most_weight_ns = process_most_thread_ns(thread->process);
    reader->steps_left =
        (view_most_blocks(&thread->process->view) << POOL_SMALLEST_BITS) / sizeof(struct sample);
}

static bool is_valid(const struct sample *sample)
{
    return sample->depth <= SAMPLE_MAX_DEPTH && sample->shared <= sample->depth &&
           sample->anchor_count <= SAMPLE_MAX_ANCHORS && (sample->anchor_count || !sample->follows_calls) &&
           sample->is_allocation <= 1;
}

/* Returns the sample's size, or 0 if these bytes do not start with one. */
static size_t copy_sample(struct sample_reader *reader, const uint8_t *from, size_t most_bytes)
{
    struct sample *sample = (struct sample *)reader->copy;
    if (most_bytes < sizeof *sample)
        return 0;
    memcpy(sample, from, sizeof *sample);
    SIGNAL_FENCE();
    if (!is_valid(sample) || sample_bytes(sample) > most_bytes)
        return 0;
    memcpy(sample + 1, from + sizeof *sample, sample_bytes(sample) - sizeof *sample);
    SIGNAL_FENCE();

    sample->weight_ns = MIN(sample->weight_ns, reader->most_weight_ns);
    struct location *locations = (struct location *)sample_locations(sample);
    for (unsigned i = 0; i < (unsigned)(sample->depth - sample->shared); i++)
        if (locations[i].image &&
            !(locations[i].image = process_module(reader->thread->process, locations[i].image)))
            locations[i] = (struct location){0};
    return sample_bytes(sample);
}

const struct sample *sample_reader_next(struct sample_reader *reader)
{
    struct view *view = &reader->thread->process->view;
    struct sample_queue *queue = &reader->thread->shared->queue;
    /* The position is kept where a collector that takes over will find it. */
    while (reader->steps_left) {
        reader->steps_left--;
        struct sample_block *hosts = LOAD_ACQUIRE(queue->reading), *block = VIEW_OF(view, hosts);
        if (!block)
            return NULL;
        struct sample_block *newer = LOAD_ACQUIRE(block->newer);
        uint32_t used = LOAD_ACQUIRE(block->used_bytes), read = *(volatile uint32_t *)&queue->read_bytes;
        bool has_more = read < used && view_at(view, hosts, sizeof *block + used);
        size_t bytes = has_more ? copy_sample(reader, block->samples + read, used - read) : 0;
        if (bytes) {
            queue->read_bytes = read + (uint32_t)bytes;
            return (const struct sample *)reader->copy;
        }
        if (read < used)
            view_note_trouble(view, VIEW_FLAWED);
        if (!newer)
            return NULL;
        queue->read_bytes = 0;
        STORE_RELEASE(queue->reading, newer);
    }
    return NULL;
}
