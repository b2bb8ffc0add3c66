#include "import/formats.h"

#include <string.h>

#include "base/intern.h"
#include "base/limits.h"
#include "base/memory.h"
#include "base/times.h"
#include "import/decode_limit.h"
#include "import/zstd_frame.h"
#include "upload.pb-c.h"

#define MAGIC "\t\211EMBER\0\1"

/* The profile borrows its columns from the unpacked message, so both are in one arena, on one limit. */
struct reader {
    struct arena *arena;
    struct decode_limit limit;
    GError **error;
};

#define LIMITED_NEW(reader, type, count)                                                                     \
    ((type *)decode_limit_alloc(&(reader)->limit, (count) * sizeof(type)))

static bool over_limit(struct reader *reader)
{
    return FAIL(reader->error, FAILURE_TOO_LARGE, "the upload takes more than the limit of %zu MiB to decode",
                memory_limit(MEMORY_DECODED) / MIB);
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

/* See server/CMakeLists.txt for how some columns come to be bytes. Protobuf allows one to come in pieces. */
static struct cursor join_pieces(struct reader *reader, const ProtobufCBinaryData *pieces, size_t count)
{
    if (count == 1)
        return cursor_over(pieces->data, pieces->len);
    GString *joined = arena_string(reader->arena);
    for (size_t i = 0; i < count; i++)
        g_string_append_len(joined, (const char *)pieces[i].data, (gssize)pieces[i].len);
    return cursor_over(joined->str, joined->len);
}

static bool check_packed(struct reader *reader, const char *column, struct cursor packed, size_t want)
{
    return cursor_holds_varints(packed, want) ||
           FAIL(reader->error, FAILURE_PROFILE, "the column %s does not have %zu whole elements", column,
                want);
}

static bool read_buckets(struct reader *reader, struct cursor packed, struct latencies *out)
{
    uint32_t *buckets = LIMITED_NEW(reader, uint32_t, cursor_size(packed));
    if (!buckets)
        return over_limit(reader);
    size_t count = 0;
    while (packed.at < packed.end)
        buckets[count++] = cursor_index(&packed, UINT32_MAX);
    out->bucket = buckets;
    out->bucket_total = count;
    return !packed.damaged ||
           FAIL(reader->error, FAILURE_PROFILE, "the column latencies.bucket is malformed");
}

static bool read_latencies(struct reader *reader, const Ember__Latencies *in, struct latencies *out)
{
    *out = (struct latencies){.count = in->n_path,
                              .path = in->path,
                              .bucket_count = in->bucket_count,
                              .timed = join_pieces(reader, in->timed, in->n_timed),
                              .max_ns = join_pieces(reader, in->max_ns, in->n_max_ns),
                              .weight = join_pieces(reader, in->weight, in->n_weight)};
    return check_length(reader, "latencies.bucket_count", in->n_bucket_count, in->n_path) &&
           read_buckets(reader, join_pieces(reader, in->bucket, in->n_bucket), out) &&
           check_packed(reader, "latencies.timed", out->timed, out->count) &&
           check_packed(reader, "latencies.max_ns", out->max_ns, out->count) &&
           check_packed(reader, "latencies.weight", out->weight, out->bucket_total);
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

static bool read_series(struct reader *reader, const Ember__Series *in, struct series *out)
{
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
    return (!in->latencies || read_latencies(reader, in->latencies, &out->latencies)) &&
           read_labels(reader, in->labels, in->n_labels, &out->labels);
}

static bool read_all_series(struct reader *reader, const Ember__Upload *upload, struct profile *profile)
{
    struct labels shared;
    if (!read_labels(reader, upload->labels, upload->n_labels, &shared))
        return false;
    if (upload->n_series > MAX_SERIES)
        return FAIL(reader->error, FAILURE_TOO_LARGE, "%zu series are more than the limit of %d",
                    upload->n_series, MAX_SERIES);
    profile->series_count = MAX(upload->n_series, 1);
    profile->series = ARENA_NEW(reader->arena, struct series, profile->series_count);
    profile->series[0].labels = shared;

    for (size_t i = 0; i < upload->n_series; i++) {
        struct series *series = &profile->series[i];
        if (!read_series(reader, upload->series[i], series))
            return FAIL_IN(reader->error, "series %zu: ", i);
        series->labels = labels_merge(reader->arena, shared, series->labels);
    }
    return true;
}

static bool counts_calls(const struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->frame_count; i++)
        if (frame_is_counted(&stacks->frames[i]))
            return true;
    return false;
}

/* A process that only samples does not know its calls. Stored, its empty columns would say there were none.
 */
static void drop_unknown_counts(struct series *series)
{
    struct metric *metrics = (struct metric *)series->metrics;
    size_t kept = 0;
    for (size_t i = 0; i < series->metric_count; i++)
        if (metrics[i].count > 0 ||
            (strcmp(metrics[i].name, "calls") != 0 && strcmp(metrics[i].name, "unwinds") != 0))
            metrics[kept++] = metrics[i];
    series->metric_count = kept;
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

static bool unpack(struct reader *reader, const char *body, size_t size, const Ember__Upload **out)
{
    SCOPED_ARENA(scratch);
    GString *message = arena_string(&scratch);
    if (!zstd_frame_expand(body, size, message, reader->error))
        return false;
    if (message->len < sizeof MAGIC - 1 || memcmp(message->str, MAGIC, sizeof MAGIC - 1) != 0)
        return FAIL(
            reader->error, FAILURE_PROFILE,
            "the file is zstd-compressed, but lacks the magic number of a native upload of this version; "
            "send other formats plain or gzipped");

    *out = decode_limit_unpack(&reader->limit, &ember__upload__descriptor,
                               cursor_over(message->str, message->len));
    if (reader->limit.exceeded)
        return over_limit(reader);
    return *out ||
           FAIL(reader->error, FAILURE_PROFILE, "the upload is not a well-formed ember.Upload message");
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
    struct reader reader = {arena, {.arena = arena}, error};
    const Ember__Upload *upload;
    if (!unpack(&reader, (const char *)file.at, cursor_size(file), &upload) ||
        !read_header(upload, out, error) || !read_stacks(&reader, upload, out) ||
        !read_all_series(&reader, upload, out))
        return false;
    if (!counts_calls(out->stacks))
        for (size_t i = 0; i < out->series_count; i++)
            drop_unknown_counts(&out->series[i]);
    return true;
}
