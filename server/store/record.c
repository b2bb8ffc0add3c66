#include "store/record.h"

#include <string.h>

#include "store/vector.h"

/* Encoders write to `buffer`, and one of the two functions below then empties it into the record. */
struct encoder {
    struct arena *arena;
    struct renumbering numbers;
    GString *buffer;
};

static struct cursor take_plain(struct encoder *encoder)
{
    GString *buffer = encoder->buffer;
    struct cursor bytes = cursor_over(arena_copy(encoder->arena, buffer->str, buffer->len), buffer->len);
    g_string_truncate(buffer, 0);
    return bytes;
}

static struct cursor take_compressed(struct encoder *encoder, enum blob_content content)
{
    struct cursor frame = blob_compress(encoder->arena, encoder->buffer, content);
    g_string_truncate(encoder->buffer, 0);
    return frame;
}

static struct record_vector encode_metric(struct encoder *encoder, const struct metric *metric)
{
    struct record_vector vector = {.name = arena_text(encoder->arena, metric->name),
                                   .unit = arena_text(encoder->arena, metric->unit),
                                   .aggregation = metric->aggregation,
                                   .decimals = metric->decimals};
    metric_encode_summary(metric, encoder->buffer);
    vector.summary = take_plain(encoder);
    metric_encode_rows(metric, encoder->numbers, encoder->buffer);
    vector.data = take_compressed(encoder, BLOB_NUMBERS);
    return vector;
}

static struct record_vector take_vector(struct encoder *encoder, int64_t content)
{
    return (struct record_vector){
        .content = content,
        .summary = cursor_over(NULL, 0),
        .data = take_compressed(encoder, content == CONTENT_VALUES ? BLOB_TEXT : BLOB_NUMBERS)};
}

static void encode_series(struct encoder *encoder, const struct series *series, struct record_series *out)
{
    labels_serialize(series->labels, encoder->buffer);
    out->labels = (const char *)take_plain(encoder).at;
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

struct record *record_create(struct shelf *shelf, const struct profile *profile, struct append *append)
{
    SCOPED_ARENA(scratch);
    struct record *record = g_new(struct record, 1);
    *record = (struct record){.append = append,
                              .start_ms = profile->start_ms,
                              .duration_ns = profile->duration_ns,
                              .gauge_span_ms = profile_gauge_span_ms(profile),
                              .series_count = profile->series_count};
    memcpy(record->id, profile->id, sizeof record->id);
    record->service = arena_text(&record->arena, profile->service);

    struct encoder encoder = {.arena = &record->arena, .buffer = arena_string(&scratch)};
    record->dictionary = shelf_add(shelf, profile, &scratch, &encoder.numbers);
    health_encode(profile->health, encoder.buffer);
    record->health = take_plain(&encoder);
    record->series = ARENA_NEW(&record->arena, struct record_series, profile->series_count);
    for (size_t i = 0; i < profile->series_count; i++)
        encode_series(&encoder, &profile->series[i], &record->series[i]);
    return record;
}

void record_destroy(struct record *record)
{
    open_dictionary_release(record->dictionary);
    arena_clear(&record->arena);
    g_free(record);
}
