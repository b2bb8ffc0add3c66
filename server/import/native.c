#include "import/formats.h"

#include <string.h>

#include "base/limits.h"
#include "base/memory.h"
#include "base/times.h"
#include "base/zstd_frame.h"
#include "import/decode_limit.h"
#include "import/wire.h"
#include "profile/units.h"
#include "upload.pb-c.h"

#define MAGIC "\t\211EMBER\0\1"

/* The fields of upload.proto that are read here, and not by protobuf-c. */
enum {
    UPLOAD_SERIES = 10,
    SERIES_LATENCIES = 3,
};

enum {
    LATENCY_PATH = 1,
    LATENCY_TIMED,
    LATENCY_MAX_NS,
    LATENCY_BUCKET_COUNT,
    LATENCY_BUCKET,
    LATENCY_WEIGHT,
    LATENCY_FIELDS
};

/* The profile borrows its columns from the unpacked message, so both are in one arena, on one limit. */
struct reader {
    struct arena *arena;
    struct decode_limit limit;
    GError **error;
    GString *rest, *columns[LATENCY_FIELDS]; /* Used again for each series. */
};

#define LIMITED_NEW(reader, type, count)                                                                     \
    ((type *)decode_limit_alloc(&(reader)->limit, (count) * sizeof(type)))

static bool over_limit(struct reader *reader)
{
    return FAIL(reader->error, FAILURE_TOO_LARGE, "the upload takes more than the limit of %zu MiB to decode",
                memory_limit(MEMORY_DECODED) / MIB);
}

static bool fail_malformed(struct reader *reader)
{
    return FAIL(reader->error, FAILURE_PROFILE, "the upload is not a well-formed ember.Upload message");
}

/* Unpacks all of a message but one repeated field, and counts that field's values. NULL on failure. */
static const void *unpack_without(struct reader *reader, const ProtobufCMessageDescriptor *type,
                                  struct cursor message, uint32_t number, size_t *count)
{
    GString *rest = g_string_truncate(reader->rest, 0);
    *count = 0;
    for (struct wire_field field; wire_next(&message, &field);) {
        if (field.number == number && field.type == WIRE_BYTES)
            ++*count;
        else
            g_string_append_len(rest, (const char *)field.start, message.at - field.start);
    }
    const void *unpacked =
        message.damaged ? NULL : decode_limit_unpack(&reader->limit, type, cursor_over(rest->str, rest->len));
    if (!unpacked)
        (reader->limit.exceeded ? over_limit : fail_malformed)(reader);
    return unpacked;
}

static bool check_length(struct reader *reader, const char *column, size_t length, size_t want)
{
    return length == want || FAIL(reader->error, FAILURE_PROFILE,
                                  "the column %s has %zu elements instead of %zu", column, length, want);
}

static bool read_labels(struct reader *reader, Ember__Label **labels, size_t count, struct labels *out)
{
    struct label *items = LIMITED_NEW(reader, struct label, count);
    if (!items)
        return over_limit(reader);
    for (size_t i = 0; i < count; i++)
        items[i] = (struct label){labels[i]->key, labels[i]->value};
    return labels_accept(reader->arena, items, count, out, reader->error);
}

static bool read_modules(struct reader *reader, const Ember__Upload *upload, struct stacks *stacks)
{
    struct module *modules = LIMITED_NEW(reader, struct module, upload->n_modules);
    if (!modules)
        return over_limit(reader);
    for (size_t i = 0; i < upload->n_modules; i++) {
        const Ember__Module *module = upload->modules[i];
        modules[i] = (struct module){
            .path = module->path, .build_id = module->build_id.data, .build_id_size = module->build_id.len};
    }
    stacks->modules = modules;
    stacks->module_count = upload->n_modules;
    return true;
}

static bool read_frames(struct reader *reader, const Ember__Frames *table, struct stacks *stacks)
{
    if (!check_length(reader, "frames.name", table->n_name, table->n_kind) ||
        !check_length(reader, "frames.module", table->n_module, table->n_kind) ||
        !check_length(reader, "frames.offset", table->n_offset, table->n_kind) ||
        (table->n_pc > 0 && !check_length(reader, "frames.pc", table->n_pc, table->n_kind)))
        return false;
    struct frame *frames = LIMITED_NEW(reader, struct frame, table->n_kind);
    if (!frames)
        return over_limit(reader);
    for (size_t i = 0; i < table->n_kind; i++)
        frames[i] = (struct frame){.kind = (enum frame_kind)table->kind[i],
                                   .module = table->module[i],
                                   .symbol = table->name[i],
                                   .offset = table->offset[i],
                                   .pc_offset = table->n_pc > 0 ? table->pc[i] : 0};
    stacks->frames = frames;
    stacks->frame_count = table->n_kind;
    return true;
}

static bool read_paths(struct reader *reader, const Ember__Paths *table, struct stacks *stacks)
{
    if (!check_length(reader, "paths.frame", table->n_frame, table->n_parent))
        return false;
    struct path *paths = LIMITED_NEW(reader, struct path, table->n_parent + 1);
    if (!paths)
        return over_limit(reader);
    paths[0] = (struct path){0, 0};
    for (size_t i = 0; i < table->n_parent; i++)
        paths[i + 1] = (struct path){table->parent[i], table->frame[i]};
    stacks->paths = paths;
    stacks->path_count = table->n_parent + 1;
    return true;
}

static bool read_stacks(struct reader *reader, const Ember__Upload *upload, struct profile *profile)
{
    static const Ember__Frames no_frames = EMBER__FRAMES__INIT;
    static const Ember__Paths no_paths = EMBER__PATHS__INIT;
    struct stacks *stacks = ARENA_NEW(reader->arena, struct stacks, 1);
    profile->stacks = stacks;
    return read_modules(reader, upload, stacks) &&
           read_frames(reader, upload->frames ? upload->frames : &no_frames, stacks) &&
           read_paths(reader, upload->paths ? upload->paths : &no_paths, stacks);
}

static bool read_metric(struct reader *reader, const Ember__Metric *in, struct metric *out)
{
    if (!check_length(reader, "value", in->n_value, in->n_path) ||
        (in->n_variance > 0 && !check_length(reader, "variance", in->n_variance, in->n_path)))
        return false;
    amount *values = LIMITED_NEW(reader, amount, in->n_value);
    if (!values)
        return over_limit(reader);
    amount total = 0;
    for (size_t i = 0; i < in->n_value; i++)
        total += values[i] = in->value[i];
    double total_variance = 0;
    for (size_t i = 0; i < in->n_variance; i++)
        total_variance += in->variance[i];
    *out = (struct metric){.name = in->name,
                           .unit = in->unit,
                           .aggregation = in->is_gauge ? AGGREGATION_AVERAGE : AGGREGATION_SUM,
                           .total = total,
                           .count = in->n_path,
                           .path = in->path,
                           .value = values,
                           .has_variance = in->n_variance > 0,
                           .total_variance = (float)total_variance,
                           .variance = in->variance};
    return name_accept(reader->arena, "name", &out->name, reader->error) &&
           name_accept(reader->arena, "unit", &out->unit, reader->error);
}

/* Protobuf lets a message, and each of its columns, come in pieces. */
static bool gather_columns(struct reader *reader, struct cursor series)
{
    for (size_t i = 0; i < LATENCY_FIELDS; i++)
        g_string_truncate(reader->columns[i], 0);
    for (struct wire_field piece, field; wire_next(&series, &piece);) {
        while (piece.number == SERIES_LATENCIES && wire_next(&piece.bytes, &field)) {
            if (field.number >= LATENCY_FIELDS)
                continue;
            piece.bytes.damaged = field.type != WIRE_BYTES && field.type != WIRE_VARINT;
            g_string_append_len(reader->columns[field.number], (const char *)field.bytes.at,
                                (gssize)cursor_size(field.bytes));
        }
        if (piece.bytes.damaged)
            return fail_malformed(reader);
    }
    return true;
}

static bool decode_column(struct reader *reader, const char *name, size_t field, const uint32_t **out,
                          size_t *count)
{
    struct cursor packed = cursor_over(reader->columns[field]->str, reader->columns[field]->len);
    uint32_t *numbers = LIMITED_NEW(reader, uint32_t, cursor_size(packed));
    if (!numbers)
        return over_limit(reader);
    size_t decoded = 0;
    while (packed.at < packed.end)
        numbers[decoded++] = cursor_index(&packed, UINT32_MAX);
    *out = numbers;
    *count = decoded;
    return !packed.damaged || FAIL(reader->error, FAILURE_PROFILE, "the column %s is malformed", name);
}

static bool keep_column(struct reader *reader, const char *name, size_t field, size_t want,
                        struct cursor *out)
{
    const GString *column = reader->columns[field];
    char *copy = LIMITED_NEW(reader, char, column->len);
    if (!copy)
        return over_limit(reader);
    *out = cursor_over(memcpy(copy, column->str, column->len), column->len);
    return cursor_holds_varints(*out, want) ||
           FAIL(reader->error, FAILURE_PROFILE, "the column %s does not have %zu whole elements", name, want);
}

/* Histograms are most of an upload's numbers. protobuf-c would decode each one, but the store keeps three of
 * their columns packed, as they arrive. */
static bool read_latencies(struct reader *reader, struct cursor series, struct latencies *out)
{
    size_t rows = 0;
    return gather_columns(reader, series) &&
           decode_column(reader, "latencies.path", LATENCY_PATH, &out->path, &out->count) &&
           decode_column(reader, "latencies.bucket_count", LATENCY_BUCKET_COUNT, &out->bucket_count, &rows) &&
           check_length(reader, "latencies.bucket_count", rows, out->count) &&
           decode_column(reader, "latencies.bucket", LATENCY_BUCKET, &out->bucket, &out->bucket_total) &&
           keep_column(reader, "latencies.timed", LATENCY_TIMED, out->count, &out->timed) &&
           keep_column(reader, "latencies.max_ns", LATENCY_MAX_NS, out->count, &out->max_ns) &&
           keep_column(reader, "latencies.weight", LATENCY_WEIGHT, out->bucket_total, &out->weight);
}

static bool read_summary(struct reader *reader, const Ember__ValueSummary *in, struct value_summary *out)
{
    *out = (struct value_summary){.site = in->site,
                                  .kind = (enum value_kind)in->kind,
                                  .path = in->path,
                                  .location = in->location,
                                  .total = in->total,
                                  .floor = in->floor,
                                  .listed = in->n_count,
                                  .number = in->number,
                                  .text = (const char *const *)in->text,
                                  .count = in->count,
                                  .error = in->error,
                                  .bucket_count = in->n_bucket,
                                  .bucket = in->bucket,
                                  .weight = in->weight};
    bool is_text = out->kind == VALUE_TEXT;
    return check_length(reader, "number", in->n_number, is_text ? 0 : in->n_count) &&
           check_length(reader, "text", in->n_text, is_text ? in->n_count : 0) &&
           check_length(reader, "error", in->n_error, in->n_count) &&
           check_length(reader, "weight", in->n_weight, in->n_bucket);
}

static bool read_series(struct reader *reader, struct cursor message, struct series *out)
{
    size_t pieces;
    const Ember__Series *in =
        unpack_without(reader, &ember__series__descriptor, message, SERIES_LATENCIES, &pieces);
    if (!in)
        return false;
    struct metric *metrics = LIMITED_NEW(reader, struct metric, in->n_metrics);
    struct value_summary *values = LIMITED_NEW(reader, struct value_summary, in->n_values);
    if (!metrics || !values)
        return over_limit(reader);
    *out = (struct series){
        .metric_count = in->n_metrics, .metrics = metrics, .value_count = in->n_values, .values = values};

    for (size_t i = 0; i < in->n_metrics; i++)
        if (!read_metric(reader, in->metrics[i], &metrics[i]))
            return FAIL_IN(reader->error, "metric %zu: ", i);
    for (size_t i = 0; i < in->n_values; i++)
        if (!read_summary(reader, in->values[i], &values[i]))
            return FAIL_IN(reader->error, "value summary %zu: ", i);
    return (pieces == 0 || read_latencies(reader, message, &out->latencies)) &&
           read_labels(reader, in->labels, in->n_labels, &out->labels);
}

static bool read_all_series(struct reader *reader, struct labels shared, struct cursor message, size_t count,
                            struct profile *profile)
{
    if (count > MAX_SERIES)
        return FAIL(reader->error, FAILURE_TOO_LARGE, "%zu series are more than the limit of %d", count,
                    MAX_SERIES);
    profile->series_count = MAX(count, 1);
    profile->series = ARENA_NEW(reader->arena, struct series, profile->series_count);
    profile->series[0].labels = shared;

    struct series *series = profile->series;
    for (struct wire_field field; wire_next(&message, &field);) {
        if (field.number != UPLOAD_SERIES)
            continue;
        if (!read_series(reader, field.bytes, series))
            return FAIL_IN(reader->error, "series %td: ", series - profile->series);
        series->labels = labels_merge(reader->arena, shared, series->labels);
        series++;
    }
    return true;
}

static bool has_frame(const struct stacks *stacks, enum frame_kind kind)
{
    for (size_t i = 0; i < stacks->frame_count; i++)
        if (stacks->frames[i].kind == kind)
            return true;
    return false;
}

/* Gives the first series the metric with no rows, unless some series has it. */
static void ensure_count(struct arena *arena, struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->series_count; i++)
        if (series_find_metric(&profile->series[i], name))
            return;
    struct series *first = profile->series;
    struct metric *metrics = ARENA_NEW(arena, struct metric, first->metric_count + 1);
    for (size_t i = 0; i < first->metric_count; i++)
        metrics[i] = first->metrics[i];
    metrics[first->metric_count++] = (struct metric){.name = name, .unit = "count"};
    first->metrics = metrics;
}

/* A process that only samples does not know its calls. Stored, its empty columns would say there were none.
 */
static void drop_unknown_counts(struct series *series)
{
    struct metric *metrics = (struct metric *)series->metrics;
    size_t kept = 0;
    for (size_t i = 0; i < series->metric_count; i++)
        if (metrics[i].count > 0 || !names_a_count(metrics[i].name))
            metrics[kept++] = metrics[i];
    series->metric_count = kept;
}

/* Queries tell by a service's metrics whether it counts calls, and whether it patches functions. */
static void settle_counts(struct arena *arena, struct profile *profile)
{
    if (has_frame(profile->stacks, FRAME_WATCHED)) {
        ensure_count(arena, profile, "calls");
        ensure_count(arena, profile, MISSED_CALLS_METRIC);
    } else if (!has_frame(profile->stacks, FRAME_COUNTED) && !has_frame(profile->stacks, FRAME_SCOPE)) {
        for (size_t i = 0; i < profile->series_count; i++)
            drop_unknown_counts(&profile->series[i]);
    }
}

static bool read_header(const Ember__Upload *upload, struct profile *profile, GError **error)
{
    if (upload->id.len != sizeof profile->id)
        return FAIL(error, FAILURE_PROFILE, "the id has %zu bytes instead of %zu", upload->id.len,
                    sizeof profile->id);
    if (upload->start_unix_ns < 0)
        return FAIL(error, FAILURE_PROFILE, "start_unix_ns is negative");
    if (upload->duration_ns > (uint64_t)(INT64_MAX - upload->start_unix_ns))
        return FAIL(error, FAILURE_PROFILE, "duration_ns takes the span past the year 2262");

    memcpy(profile->id, upload->id.data, sizeof profile->id);
    profile->service = upload->service;
    profile->start_ms = upload->start_unix_ns / NS_PER_MS;
    profile->duration_ns = (int64_t)upload->duration_ns;
    if (upload->health) {
        profile->health[HEALTH_OVERHEAD_NS] = upload->health->overhead_ns;
        profile->health[HEALTH_TRUNCATED_CALLS] = upload->health->truncated_calls;
        profile->health[HEALTH_LOST_TIMINGS] = upload->health->lost_timings;
        profile->health[HEALTH_LOST_VALUES] = upload->health->lost_values;
        profile->health[HEALTH_LOST_UPLOADS] = upload->health->lost_uploads;
        profile->health[HEALTH_CPU_SAMPLES] = upload->health->cpu_samples;
        profile->health[HEALTH_RUNS_BEGUN] = upload->health->begins_run;
        profile->health[HEALTH_RUNS_ENDED] = upload->health->ends_run;
        profile->health[HEALTH_RUN] = upload->health->run;
    }
    return true;
}

static bool expand(struct cursor file, GString *message, GError **error)
{
    if (!zstd_frame_expand((const char *)file.at, cursor_size(file), message, error))
        return false;
    return (message->len >= sizeof MAGIC - 1 && memcmp(message->str, MAGIC, sizeof MAGIC - 1) == 0) ||
           FAIL(error, FAILURE_PROFILE,
                "the file is zstd-compressed, but lacks the magic number of a native upload of this version; "
                "send other formats plain or gzipped");
}

bool native_recognise(struct cursor file)
{
    return zstd_frame_recognise((const char *)file.at, cursor_size(file));
}

bool native_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *import,
                 GError **error)
{
    (void)hints;
    struct profile *out = &import->profile;
    import->has_time = true;
    SCOPED_ARENA(scratch);
    struct reader reader = {arena, {.arena = arena}, error, .rest = arena_string(&scratch)};
    for (size_t i = 0; i < LATENCY_FIELDS; i++)
        reader.columns[i] = arena_string(&scratch);
    GString *expanded = arena_string(&scratch);
    if (!expand(file, expanded, error))
        return false;
    struct cursor message = cursor_over(expanded->str, expanded->len);
    size_t series_count;
    const Ember__Upload *upload =
        unpack_without(&reader, &ember__upload__descriptor, message, UPLOAD_SERIES, &series_count);
    if (!upload || !read_header(upload, out, error) || !read_stacks(&reader, upload, out) ||
        !read_labels(&reader, upload->labels, upload->n_labels, &import->process_labels) ||
        !read_all_series(&reader, import->process_labels, message, series_count, out))
        return false;
    import->process = upload->process;
    settle_counts(arena, out);
    return true;
}
