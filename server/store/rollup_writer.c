#include "store/rollup_writer.h"

#include "base/limits.h"
#include "store/backend.h"
#include "store/vector.h"

/* Of one write, which may hold up the uploads. */
#define BATCH_BYTES MIB

struct draft *draft_create(struct arena *arena, struct store *store, const struct stale *stale)
{
    struct draft *draft = ARENA_NEW(arena, struct draft, 1);
    *draft = (struct draft){.arena = arena,
                            .database = store_database(store),
                            .stale = *stale,
                            .began_us = g_get_monotonic_time(),
                            .summary = arena_string(arena),
                            .data = arena_string(arena),
                            .blobs = arena_array(arena, sizeof(struct pending_blob)),
                            .written = arena_string(arena)};
    arena_own(arena, &draft->batch, (GDestroyNotify)arena_clear);
    return draft;
}

/* Empties the two buffers into the batch. */
static void take_blob(struct draft *draft, int64_t dictionary_id, uint32_t position, int64_t content)
{
    struct pending_blob blob = {dictionary_id, position, content, blob_take(&draft->batch, draft->summary),
                                vector_compress(&draft->batch, draft->data, content)};
    g_array_append_val(draft->blobs, blob);
}

void draft_set_stacks(struct draft *draft, const struct stacks *stacks, const struct intern_table *builds)
{
    struct dictionary *dictionary = dictionary_create();
    draft->numbers = dictionary_add(dictionary, stacks, draft->arena);
    draft->builds = builds;
    dictionary_write_chunk(dictionary, &(struct dictionary_mark){0}, draft->data);
    dictionary_destroy(dictionary);
    take_blob(draft, 0, 0, CONTENT_STACKS);
}

bool draft_add(struct draft *draft, int64_t stacks_id, uint32_t position, const struct metric_info *metric,
               const struct series *series, GError **error)
{
    if (series->metric_count > 0) {
        metric_encode(series->metrics, draft->numbers, draft->summary, draft->data);
        take_blob(draft, stacks_id, position, metric->id);
    }
    if (series->latencies.count > 0) {
        latencies_encode(&series->latencies, draft->numbers, draft->data);
        take_blob(draft, stacks_id, position, CONTENT_LATENCIES);
    }
    if (series->value_count > 0) {
        values_encode(series, draft->numbers, draft->data);
        take_blob(draft, stacks_id, position, CONTENT_VALUES);
    }
    if (draft->batch.size_bytes < BATCH_BYTES)
        return true;
    bool written = draft->database->backend->write_draft(draft->database, draft, error);
    g_array_set_size(draft->blobs, 0);
    arena_clear(&draft->batch);
    return written;
}

bool draft_publish(struct draft *draft, const struct roster *roster, const struct stale *next, GError **error)
{
    if (roster) {
        roster_encode_series(roster, draft->data);
        take_blob(draft, 0, 0, CONTENT_SERIES);
        roster_encode_cohorts(roster, draft->data);
        take_blob(draft, 0, 0, CONTENT_COHORTS);
        labels_serialize(roster->hidden, draft->data);
    }
    return draft->database->backend->publish(draft->database, draft, roster ? draft->data->str : NULL, next,
                                             error);
}
