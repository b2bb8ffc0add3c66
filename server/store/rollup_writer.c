#include "store/rollup_writer.h"

#include "base/limits.h"
#include "store/backend.h"
#include "store/vector.h"

/* The size of one write, which may hold up uploads while it lasts. */
#define BATCH_BYTES MIB

struct rollup_writer *rollup_writer_create(struct arena *arena, struct store *store,
                                           const struct stale_rollup *stale)
{
    struct rollup_writer *writer = ARENA_NEW(arena, struct rollup_writer, 1);
    *writer = (struct rollup_writer){.arena = arena,
                                     .database = store_database(store),
                                     .stale = *stale,
                                     .began_us = g_get_monotonic_time(),
                                     .summary = arena_string(arena),
                                     .data = arena_string(arena),
                                     .blobs = arena_array(arena, sizeof(struct pending_blob)),
                                     .written = arena_string(arena)};
    arena_own(arena, &writer->batch, (GDestroyNotify)arena_clear);
    return writer;
}

/* Empties the two buffers into the batch. */
static void take_blob(struct rollup_writer *writer, int64_t dictionary_id, uint32_t position, int64_t content)
{
    struct pending_blob blob = {dictionary_id, position, content, blob_take(&writer->batch, writer->summary),
                                vector_compress(&writer->batch, writer->data, content)};
    g_array_append_val(writer->blobs, blob);
}

void rollup_writer_set_stacks(struct rollup_writer *writer, const struct stacks *stacks,
                              const struct intern_table *builds)
{
    struct dictionary *dictionary = dictionary_create();
    writer->numbers = dictionary_add(dictionary, stacks, writer->arena);
    writer->builds = builds;
    dictionary_write_chunk(dictionary, &(struct dictionary_position){0}, writer->data);
    dictionary_destroy(dictionary);
    take_blob(writer, 0, 0, CONTENT_STACKS);
}

bool rollup_writer_add(struct rollup_writer *writer, int64_t stacks_id, uint32_t position,
                       const struct metric_info *metric, const struct series *series, GError **error)
{
    if (series->metric_count > 0) {
        metric_encode(series->metrics, writer->numbers, writer->summary, writer->data);
        take_blob(writer, stacks_id, position, metric->id);
    }
    if (series->latencies.count > 0) {
        latencies_encode(&series->latencies, writer->numbers, writer->data);
        take_blob(writer, stacks_id, position, CONTENT_LATENCIES);
    }
    if (series->value_count > 0) {
        values_encode(series, writer->numbers, writer->data);
        take_blob(writer, stacks_id, position, CONTENT_VALUES);
    }
    if (writer->batch.size_bytes < BATCH_BYTES)
        return true;
    bool written = writer->database->backend->write_rollup_blobs(writer->database, writer, error);
    g_array_set_size(writer->blobs, 0);
    arena_clear(&writer->batch);
    return written;
}

bool rollup_writer_publish(struct rollup_writer *writer, const struct rollup_index *index, GError **error)
{
    if (index) {
        rollup_index_encode_series(index, writer->data);
        take_blob(writer, 0, 0, CONTENT_SERIES);
        rollup_index_encode_groups(index, writer->data);
        take_blob(writer, 0, 0, CONTENT_GROUPS);
        labels_serialize(index->hidden, writer->data);
    }
    return writer->database->backend->publish_rollup(writer->database, writer,
                                                     index ? writer->data->str : NULL, error);
}
