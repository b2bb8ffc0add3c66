#include "store/reader.h"

void reader_deinit(struct reader *reader)
{
    arena_clear(&reader->arena);
}

struct cursor reader_rollup_blob(struct reader *reader, struct arena *arena, int64_t rollup_id,
                                 int64_t content)
{
    struct snapshot *snapshot = reader->snapshot;
    struct stored_vector blob;
    bool found = snapshot->backend->find_vector(snapshot, (struct series_key){.origin = -rollup_id}, content,
                                                true, &blob);
    return blob_expand(arena, found ? blob.data : cursor_over(NULL, 0));
}

static void add_chunk(struct reader *reader, struct cursor chunk)
{
    if (!dictionary_reader_add(&reader->dictionary, chunk))
        snapshot_damaged(reader->snapshot, "a dictionary");
}

static void expand_chunk(void *context, struct cursor chunk)
{
    struct reader *reader = context;
    add_chunk(reader, blob_expand(&reader->arena, chunk));
}

const struct stacks *reader_stacks(struct reader *reader, int64_t id)
{
    if (reader->bounds || reader->dictionary.stacks.id == id)
        return reader->bounds ? reader->bounds : &reader->dictionary.stacks;

    arena_clear(&reader->arena);
    dictionary_reader_init(&reader->dictionary, &reader->arena, id);
    if (id < 0)
        add_chunk(reader, reader_rollup_blob(reader, &reader->arena, -id, CONTENT_STACKS));
    else
        reader->snapshot->backend->read_chunks(reader->snapshot, id, expand_chunk, reader);
    return &reader->dictionary.stacks;
}

/* One call of reader_series. */
struct reading {
    struct reader *reader;
    struct arena *arena;
    struct series_key key;
    const struct stacks *stacks; /* NULL until there are rows to need them. */
};

/* With its data expanded, if that is asked for. False if the series has no such vector. */
static bool find_vector(struct reading *reading, int64_t content, bool with_data, struct stored_vector *out)
{
    struct snapshot *snapshot = reading->reader->snapshot;
    if (!snapshot->backend->find_vector(snapshot, reading->key, content, with_data, out))
        return false;
    if (with_data) {
        *out = (struct stored_vector){blob_copy(reading->arena, out->summary),
                                      blob_expand(reading->arena, out->data)};
        reading->stacks = reader_stacks(reading->reader, reading->key.stacks_id);
    }
    return true;
}

static bool read_metric(struct reading *reading, const struct metric_info *info, bool rows,
                        struct metric *out)
{
    struct stored_vector vector;
    if (!info || !find_vector(reading, info->id, rows, &vector))
        return false;
    *out = (struct metric){.name = info->name, .unit = info->unit, .aggregation = info->aggregation};
    struct snapshot *snapshot = reading->reader->snapshot;
    if (!metric_decode(vector.summary, rows ? &vector.data : NULL, reading->stacks, reading->arena, out) ||
        (reading->key.origin < 0) != (out->times != NULL))
        snapshot_damaged(snapshot, "a vector");
    /* Where a snapshot is not of one instant, an upload can be newer than the list of metrics. */
    if (!*snapshot->error && !metric_rescale(out, info->decimals))
        FAIL(snapshot->error, FAILURE_UNAVAILABLE, "%s has just gained a decimal place; try again",
             info->name);
    return !*snapshot->error;
}

const struct stacks *reader_series(struct reader *reader, struct arena *arena, struct scan_parts parts,
                                   struct series *series)
{
    struct reading reading = {reader, arena, series->key, NULL};
    struct metric *metrics = arena_alloc(arena, G_N_ELEMENTS(parts.metrics) * sizeof *metrics);
    series->metrics = metrics;
    for (size_t i = 0; i < G_N_ELEMENTS(parts.metrics); i++)
        series->metric_count +=
            read_metric(&reading, parts.metrics[i], parts.rows, &metrics[series->metric_count]);

    struct stored_vector vector;
    if (parts.latencies && find_vector(&reading, CONTENT_LATENCIES, true, &vector) &&
        !latencies_decode(vector.data, reading.stacks, arena, &series->latencies))
        snapshot_damaged(reader->snapshot, "a latency profile");
    if (parts.values && find_vector(&reading, CONTENT_VALUES, true, &vector) &&
        !values_decode(vector.data, reading.stacks, arena, series))
        snapshot_damaged(reader->snapshot, "a value profile");
    return parts.stacks ? reader_stacks(reader, series->key.stacks_id) : reading.stacks;
}

bool snapshot_read(struct snapshot *snapshot, struct arena *arena, struct series_key key,
                   struct scan_parts parts, const struct stacks *bounds, struct series *out, GError **error)
{
    *out = (struct series){.key = key};
    reader_series(&(struct reader){.snapshot = snapshot, .bounds = bounds}, arena, parts, out);
    return snapshot_check(snapshot, error);
}

bool snapshot_read_metrics(struct snapshot *snapshot, struct arena *arena, const struct service *service,
                           const struct stacks *bounds, struct series *series, GError **error)
{
    struct reading reading = {&(struct reader){.snapshot = snapshot, .bounds = bounds}, arena, series->key,
                              NULL};
    struct metric *metrics = ARENA_NEW(arena, struct metric, service->metric_count);
    series->metrics = metrics;
    series->metric_count = 0;
    for (size_t i = 0; i < service->metric_count; i++)
        series->metric_count +=
            read_metric(&reading, &service->metrics[i], true, &metrics[series->metric_count]);
    return snapshot_check(snapshot, error);
}
