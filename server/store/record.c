#include "store/record.h"

#include <string.h>

#include "store/vector.h"

/* Encoders write to the buffers, which are then emptied into the record. */
struct encoder {
    struct arena *arena;
    struct renumbering numbers;
    GString *summary, *buffer;
};

static struct record_vector take_vector(struct encoder *encoder, int64_t content)
{
    return (struct record_vector){.content = content,
                                  .summary = blob_take(encoder->arena, encoder->summary),
                                  .data = vector_compress(encoder->arena, encoder->buffer, content)};
}

static struct record_vector encode_metric(struct encoder *encoder, const struct metric *metric)
{
    metric_encode(metric, encoder->numbers, encoder->summary, encoder->buffer);
    struct record_vector vector = take_vector(encoder, 0);
    vector.name = arena_text(encoder->arena, metric->name);
    vector.unit = arena_text(encoder->arena, metric->unit);
    vector.aggregation = metric->aggregation;
    vector.decimals = metric->decimals;
    return vector;
}

static void encode_series(struct encoder *encoder, const struct series *series, struct record_series *out)
{
    labels_serialize(series->labels, encoder->buffer);
    out->labels = (const char *)blob_take(encoder->arena, encoder->buffer).at;
    out->vectors = ARENA_NEW(encoder->arena, struct record_vector, series->metric_count + 2);
    for (size_t i = 0; i < series->metric_count; i++)
        out->vectors[out->vector_count++] = encode_metric(encoder, &series->metrics[i]);
    if (series->latencies.count > 0) {
        latencies_encode(&series->latencies, encoder->numbers, encoder->buffer);
        out->vectors[out->vector_count++] = take_vector(encoder, CONTENT_LATENCIES);
    }
    if (series->value_count > 0) {
        values_encode(series, encoder->numbers, encoder->buffer);
        out->vectors[out->vector_count++] = take_vector(encoder, CONTENT_VALUES);
    }
}

struct record *record_create(struct dictionary_cache *cache, const struct profile *profile,
                             struct append *append)
{
    SCOPED_ARENA(scratch);
    struct record *record = g_new(struct record, 1);
    *record = (struct record){.append = append,
                              .start_ms = profile->start_ms,
                              .duration_ns = profile->duration_ns,
                              .gauge_span_ms = profile_gauge_span_ms(profile),
                              .has_loose_start = profile->has_loose_start,
                              .moved_ms = profile->moved_ms,
                              .series_count = profile->series_count};
    memcpy(record->id, profile->id, sizeof record->id);
    record->service = arena_text(&record->arena, profile->service);

    struct encoder encoder = {
        .arena = &record->arena, .summary = arena_string(&scratch), .buffer = arena_string(&scratch)};
    record->dictionary = dictionary_cache_add(cache, profile, &scratch, &encoder.numbers);
    health_encode(profile->health, encoder.buffer);
    record->health = blob_take(&record->arena, encoder.buffer);
    record->series = ARENA_NEW(&record->arena, struct record_series, profile->series_count);
    for (size_t i = 0; i < profile->series_count; i++) {
        encode_series(&encoder, &profile->series[i], &record->series[i]);
        for (size_t k = 0; k < profile->series[i].metric_count; k++)
            record->has_gauges |= profile->series[i].metrics[k].aggregation == AGGREGATION_AVERAGE;
    }
    return record;
}

void record_destroy(struct record *record)
{
    open_dictionary_release(record->dictionary);
    arena_clear(&record->arena);
    g_free(record);
}

/* NULL if the record lacks the metric. */
static const struct record_vector *find_metric(const struct record *record, const char *metric)
{
    for (const struct record_series *series = record->series; series < record->series + record->series_count;
         series++)
        for (size_t i = 0; i < series->vector_count; i++)
            if (g_strcmp0(series->vectors[i].name, metric) == 0)
                return &series->vectors[i];
    return NULL;
}

/* Adding bytes to nanoseconds, or a running total to an increase, would give a wrong number. */
bool record_check_metric(const struct record *record, const char *name, const char *unit,
                         const char *aggregation, GError **error)
{
    const struct record_vector *metric = find_metric(record, name);
    if (metric && strcmp(metric->unit, unit) != 0)
        return FAIL(error, FAILURE_CONFLICT,
                    "%s has the metric %s in %s, not %s; rename the metric or the service", record->service,
                    name, unit, metric->unit);
    if (metric && strcmp(aggregation_names[metric->aggregation], aggregation) != 0)
        return FAIL(error, FAILURE_CONFLICT,
                    "%s has the metric %s with the aggregation \"%s\", and this upload's is \"%s\"; "
                    "send it with another metric= or service=",
                    record->service, name, aggregation, aggregation_names[metric->aggregation]);
    return true;
}

bool record_check_age(const struct record *record, int64_t retention_ms, GError **error)
{
    SCOPED_ARENA(arena);
    int64_t oldest_ms = time_now_ms() - retention_ms;
    return !retention_ms || record->start_ms >= oldest_ms ||
           FAIL(error, FAILURE_TOO_OLD,
                "the profile of %s starts at %s, and the server's --retention keeps none from before %s; "
                "check the sender's clock, or move it with shift or from=now",
                record->service, time_format(&arena, record->start_ms), time_format(&arena, oldest_ms));
}
