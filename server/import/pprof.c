#include "import/formats.h"

#include "base/limits.h"
#include "base/text.h"
#include "base/times.h"
#include "import/mapping.h"
#include "import/pprof_labels.h"
#include "import/pprof_metrics.h"

/* An earlier time is a writer's mistake, such as microseconds, or a clock that counts from boot. */
#define EARLIEST_TIME_NS (INT64_C(631152000) * 1000000000) /* 1990 */
/* One byte of a sample can stand for a location with thousands of inlined frames. */
#define MAX_FRAMES_IN_ALL (1 << 29)

/* A location's frames, the outermost first. */
struct place {
    uint32_t first; /* The only frame itself, or else where they are in the reader's `frames`. */
    uint32_t count;
};

struct reader {
    struct pprof_file file;
    struct builder *builder;
    struct pprof_labels *labels;
    GArray *metrics;
    bool has_kind; /* Then the caller may yet change their aggregations. */

    const char **texts; /* By string; NULL until it is used. */
    struct mapping *mappings;
    struct place *places;
    GArray *frames; /* uint32_t. */
    size_t frames_in_all;
};

static const char *text_of(struct reader *reader, uint32_t string)
{
    struct cursor bytes = reader->file.strings[string];
    if (!reader->texts[string])
        reader->texts[string] = builder_new_text(reader->builder, bytes.at, cursor_size(bytes));
    return reader->texts[string];
}

static void add_mappings(struct reader *reader)
{
    for (size_t i = 0; i < reader->file.mapping_ids.count; i++) {
        const struct pprof_mapping *mapping = &reader->file.mappings[i];
        uint8_t build_id[MAX_NAME_BYTES];
        struct module module = {
            text_of(reader, mapping->path), build_id,
            .build_id_size = text_unhex(text_of(reader, mapping->build_id), build_id, sizeof build_id)};
        reader->mappings[i] =
            (struct mapping){mapping->start, mapping->limit, .file_offset = mapping->file_offset};
        mapping_add_module(&reader->mappings[i], reader->builder, module);
    }
}

/* A frame that has a name needs no address, and without one it is shared by many more paths. */
static void add_named_frames(struct reader *reader, const struct pprof_location *location, uint32_t module)
{
    bool inlined = false;
    for (size_t i = location->line_count; i-- > 0;) {
        struct pprof_line line =
            g_array_index(reader->file.lines, struct pprof_line, location->first_line + i);
        const struct pprof_function *function =
            line.function == PPROF_NONE ? NULL : &reader->file.functions[line.function];
        if (!function || !*text_of(reader, function->name))
            continue;
        struct frame frame = {FRAME_CODE, module, text_of(reader, function->name), .inlined = inlined};
        if (line.line > 0 && *text_of(reader, function->file)) {
            frame.file = text_of(reader, function->file);
            frame.line = line.line;
        }
        g_array_append_vals(reader->frames, &(uint32_t){builder_new_frame(reader->builder, &frame)}, 1);
        inlined = true;
    }
}

static struct place add_place(struct reader *reader, const struct pprof_location *location)
{
    const struct mapping *mapping =
        location->mapping == PPROF_NONE ? NULL : &reader->mappings[location->mapping];
    uint32_t first = reader->frames->len;
    add_named_frames(reader, location, mapping ? mapping->module : 0);
    if (reader->frames->len == first)
        g_array_append_vals(reader->frames,
                            &(uint32_t){mapping_frame(mapping, reader->builder, location->address)}, 1);
    uint32_t count = reader->frames->len - first;
    return (struct place){count == 1 ? g_array_index(reader->frames, uint32_t, first) : first, count};
}

/* In the file's order, which is kinder to the cache than the order in which samples use them. */
static bool add_places(struct reader *reader, GError **error)
{
    for (size_t i = 0; i < reader->file.location_ids.count; i++) {
        reader->places[i] = add_place(reader, &reader->file.locations[i]);
        if (!builder_check(reader->builder, error))
            return false;
    }
    return true;
}

static bool find_path(struct reader *reader, const struct pprof_sample *sample, uint32_t *out, GError **error)
{
    struct path_table *paths = builder_paths(reader->builder);
    uint32_t path = 0;
    size_t depth = 0;
    for (size_t i = sample->depth; i-- > 0;) {
        struct place place = reader->places[sample->locations[i]];
        depth += place.count;
        if (depth > MAX_DEPTH)
            return FAIL(error, FAILURE_TOO_LARGE, "its stack is deeper than the limit of %d frames",
                        MAX_DEPTH);
        if (place.count == 1)
            path = path_table_intern(paths, path, place.first);
        else
            for (uint32_t k = place.first; k < place.first + place.count; k++)
                path = path_table_intern(paths, path, g_array_index(reader->frames, uint32_t, k));
    }
    *out = path;
    reader->frames_in_all += depth;
    return reader->frames_in_all <= MAX_FRAMES_IN_ALL ||
           FAIL(error, FAILURE_TOO_LARGE, "the samples have more frames in all than the limit of %d",
                MAX_FRAMES_IN_ALL);
}

/* A delta heap profile lists many stacks on which nothing happened. */
static bool is_all_zero(const struct reader *reader, const struct pprof_sample *sample)
{
    for (size_t i = 0; i < reader->file.type_count; i++)
        if (sample->values[i] != 0)
            return false;
    return true;
}

static bool add_sample(struct reader *reader, const struct pprof_sample *sample, GError **error)
{
    uint32_t path;
    if (is_all_zero(reader, sample))
        return true;
    if (!find_path(reader, sample, &path, error))
        return false;
    uint32_t series = pprof_labels_series(reader->labels, reader->builder, sample);
    for (uint32_t i = 0; i < reader->metrics->len; i++) {
        const struct pprof_metric *metric = &g_array_index(reader->metrics, struct pprof_metric, i);
        amount value = sample->values[metric->column] * metric->factor;
        if (ABS(value) > UINT64_MAX)
            return FAIL(error, FAILURE_TOO_LARGE, "a value comes to 2^64 %s or more", metric->metric.unit);
        builder_add_new(reader->builder, series, i, path, value);
    }
    return builder_check(reader->builder, error);
}

static bool add_samples(struct reader *reader, struct arena *scratch, GError **error)
{
    const struct pprof_file *file = &reader->file;
    reader->texts = ARENA_NEW(scratch, const char *, file->string_count);
    reader->mappings = ARENA_NEW(scratch, struct mapping, file->mapping_ids.count);
    reader->places = ARENA_NEW(scratch, struct place, file->location_ids.count);
    reader->frames = arena_array(scratch, sizeof(uint32_t));
    add_mappings(reader);
    if (!add_places(reader, error))
        return false;
    for (size_t i = 0; i < reader->metrics->len; i++) {
        const struct metric *metric = &g_array_index(reader->metrics, struct pprof_metric, i).metric;
        builder_metric(reader->builder, metric);
        if (metric->aggregation != AGGREGATION_SUM || reader->has_kind)
            builder_series(reader->builder, (struct labels){0}); /* By which its process is known. */
    }

    struct pprof_sample sample = pprof_sample_start(scratch, file);
    for (size_t i = 0; i < file->sample_count; i++) {
        if (!pprof_sample_next(file, &sample, false, error))
            return false;
        if (!add_sample(reader, &sample, error))
            return FAIL_IN(error, "the sample at offset %zu: ", sample.offset);
    }
    return true;
}

/* Joined profiles are well-formed protobuf, and whatever is found wrong first says nothing of the cause. */
static bool explain_failure(struct cursor file, GError **error)
{
    size_t count = pprof_file_count_profiles(file);
    if (count < 2)
        return FAIL_IN(error, "pprof: ");
    g_clear_error(error);
    return FAIL(error, FAILURE_PROFILE,
                "pprof: the file holds several profiles (%zu), concatenated as by cat or >>; upload each by "
                "itself, or merge them with \"pprof -proto FILE...\"",
                count);
}

bool pprof_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
                GError **error)
{
    SCOPED_ARENA(scratch);
    struct reader reader = {.builder = builder_create(arena), .has_kind = hints->has_kind};
    if (!pprof_file_open(&scratch, file, &reader.file, error) ||
        !pprof_metrics_choose(&scratch, &reader.file, hints, &reader.metrics, error) ||
        !pprof_labels_survey(arena, &scratch, &reader.file, out, &reader.labels, error) ||
        !add_samples(&reader, &scratch, error) || !builder_finish(reader.builder, &out->profile, error))
        return explain_failure(file, error);

    out->has_time = reader.file.time_ns >= EARLIEST_TIME_NS;
    if (out->has_time)
        out->profile.start_ms = reader.file.time_ns / NS_PER_MS;
    out->profile.duration_ns = MAX(reader.file.duration_ns, 0);
    if (!hints->has_kind)
        pprof_metrics_label_contention(arena, &out->profile);
    pprof_metrics_warn(out);
    return true;
}
