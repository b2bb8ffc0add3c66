#include "profile/profile.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/limits.h"

static bool check_text(const char *what, size_t row, const char *text, GError **error)
{
    return strlen(text) <= MAX_SYMBOL_BYTES ||
           FAIL(error, FAILURE_TOO_LARGE, "%s %zu is longer than the limit of %zu MiB", what, row,
                MAX_SYMBOL_BYTES / MIB);
}

/* Every element must be in [low, end). */
static bool check_range(const char *what, const uint32_t *column, size_t count, size_t low, size_t end,
                        GError **error)
{
    for (size_t i = 0; i < count; i++)
        if (column[i] - low >= end - low)
            return FAIL(error, FAILURE_PROFILE, "%s[%zu] is %" PRIu32 ", outside [%zu, %zu)", what, i,
                        column[i], low, end);
    return true;
}

static bool check_frames(const struct stacks *stacks, GError **error)
{
    for (size_t i = 0; i < stacks->module_count; i++) {
        if (strlen(stacks->modules[i].path) > MAX_MODULE_PATH_BYTES)
            return FAIL(error, FAILURE_TOO_LARGE,
                        "the path of module %zu is longer than the limit of %d bytes", i,
                        MAX_MODULE_PATH_BYTES);
        if (stacks->modules[i].build_id_size > MAX_NAME_BYTES)
            return FAIL(error, FAILURE_PROFILE,
                        "the build id of module %zu is longer than the limit of %d bytes", i, MAX_NAME_BYTES);
    }
    for (size_t i = 0; i < stacks->frame_count; i++) {
        const struct frame *frame = &stacks->frames[i];
        if ((unsigned)frame->kind > FRAME_MARKER && frame->kind != FRAME_SITE && frame->kind != FRAME_WATCHED)
            return FAIL(error, FAILURE_PROFILE, "frame %zu has the unknown kind %d", i, (int)frame->kind);
        if (frame->module > stacks->module_count)
            return FAIL(error, FAILURE_PROFILE, "frame %zu is in module %" PRIu32 " of %zu", i, frame->module,
                        stacks->module_count);
        if (!check_text("the name of frame", i, frame->symbol, error))
            return false;
    }
    return true;
}

static bool check_paths(struct arena *arena, const struct stacks *stacks, GError **error)
{
    if (stacks->path_count > MAX_PATHS)
        return FAIL(error, FAILURE_TOO_LARGE, "there are more call paths than the limit of %d", MAX_PATHS);
    uint16_t *depth = ARENA_NEW(arena, uint16_t, stacks->path_count);
    for (size_t i = 1; i < stacks->path_count; i++) {
        struct path path = stacks->paths[i];
        if (path.parent >= i)
            return FAIL(error, FAILURE_PROFILE,
                        "path %zu has the parent %" PRIu32 ", which does not come before it", i, path.parent);
        if (path.frame >= stacks->frame_count)
            return FAIL(error, FAILURE_PROFILE, "path %zu ends in frame %" PRIu32 " of %zu", i, path.frame,
                        stacks->frame_count);
        if (stacks->frames[path.frame].kind == FRAME_SITE)
            return FAIL(error, FAILURE_PROFILE, "path %zu ends in the frame of a value site", i);
        depth[i] = depth[path.parent] + 1;
        if (depth[i] > MAX_DEPTH)
            return FAIL(error, FAILURE_TOO_LARGE, "path %zu is deeper than the limit of %d frames", i,
                        MAX_DEPTH);
    }
    return true;
}

/* Queries multiply a gauge by its span. */
static bool check_metric(const struct profile *profile, const struct metric *metric, GError **error)
{
    amount magnitude = 0;
    for (size_t i = 0; i < metric->count; i++)
        magnitude += ABS(metric->value[i]);
    for (size_t i = 0; metric->has_variance && i < metric->count; i++)
        if (!isfinite(metric->variance[i]) || metric->variance[i] < 0)
            return FAIL(error, FAILURE_PROFILE, "variance %zu is negative or not a finite number", i);
    bool is_gauge = metric->aggregation == AGGREGATION_AVERAGE;
    if (magnitude / amount_power_of_ten(metric->decimals) >=
        ((amount)1 << MAX_TOTAL_BITS) / (is_gauge ? profile_gauge_span_ms(profile) : 1))
        return FAIL(error, FAILURE_TOO_LARGE, "the values%s add up to more than the limit of 2^%d",
                    is_gauge ? ", times their span in milliseconds," : "", MAX_TOTAL_BITS);
    return check_range("path", metric->path, metric->count, 1, profile->stacks->path_count, error);
}

static amount sum(const uint64_t *column, size_t count)
{
    amount total = 0;
    for (size_t i = 0; i < count; i++)
        total += column[i];
    return total;
}

static bool check_latencies(const struct stacks *stacks, const struct latencies *latencies, GError **error)
{
    uint64_t bucket_total = 0;
    for (size_t i = 0; i < latencies->count; i++)
        bucket_total += latencies->bucket_count[i];
    if (bucket_total != latencies->bucket_total)
        return FAIL(error, FAILURE_PROFILE, "bucket_count adds up to %" PRIu64 ", but there are %zu buckets",
                    bucket_total, latencies->bucket_total);
    return check_range("path", latencies->path, latencies->count, 1, stacks->path_count, error) &&
           check_range("bucket", latencies->bucket, latencies->bucket_total, 0, LATENCY_BUCKETS, error);
}

static bool check_listed_values(const struct stacks *stacks, const struct value_summary *summary,
                                GError **error)
{
    amount certain = 0;
    for (size_t i = 0; i < summary->listed; i++) {
        if (summary->error[i] > summary->count[i])
            return FAIL(error, FAILURE_PROFILE, "the error of value %zu is larger than its count", i);
        if (summary->kind == VALUE_TARGET && (uint64_t)summary->number[i] >= stacks->frame_count)
            return FAIL(error, FAILURE_PROFILE, "target %zu is frame %" PRId64 " of %zu", i,
                        summary->number[i], stacks->frame_count);
        if (summary->kind == VALUE_TARGET && stacks->frames[summary->number[i]].kind == FRAME_SITE)
            return FAIL(error, FAILURE_PROFILE, "target %zu is the frame of a value site", i);
        if (summary->kind == VALUE_TEXT && !check_text("text", i, summary->text[i], error))
            return false;
        certain += summary->count[i] - summary->error[i];
    }
    return certain <= summary->total ||
           FAIL(error, FAILURE_PROFILE, "the counts, less their errors, add up to more than the total");
}

static bool check_summary(const struct stacks *stacks, const struct value_summary *summary, GError **error)
{
    if ((unsigned)summary->kind > VALUE_TEXT)
        return FAIL(error, FAILURE_PROFILE, "the kind %d is unknown", (int)summary->kind);
    if (summary->location > stacks->frame_count ||
        (summary->location > 0 && stacks->frames[summary->location - 1].kind != FRAME_SITE))
        return FAIL(error, FAILURE_PROFILE, "the location %" PRIu32 " is not that of a site's frame",
                    summary->location);
    if (summary->kind != VALUE_INTEGER && summary->bucket_count > 0)
        return FAIL(error, FAILURE_PROFILE, "only integers have a histogram");
    if (sum(summary->weight, summary->bucket_count) > summary->total)
        return FAIL(error, FAILURE_PROFILE, "the weights add up to more than the total");
    return check_range("path", &summary->path, 1, 0, stacks->path_count, error) &&
           check_range("bucket", summary->bucket, summary->bucket_count, 0, SIZE_BUCKETS, error) &&
           check_listed_values(stacks, summary, error);
}

static bool check_series(const struct profile *profile, const struct series *series, GError **error)
{
    const struct stacks *stacks = profile->stacks;
    for (size_t i = 0; i < series->metric_count; i++) {
        const struct metric *metric = &series->metrics[i];
        if (series_find_metric(series, metric->name) != metric)
            return FAIL(error, FAILURE_PROFILE, "two metrics are named %s", metric->name);
        if (!check_metric(profile, metric, error))
            return FAIL_IN(error, "metric %s: ", metric->name);
    }
    if (!check_latencies(stacks, &series->latencies, error))
        return FAIL_IN(error, "latencies: ");
    for (size_t i = 0; i < series->value_count; i++) {
        if (!check_text("the site of value summary", i, series->values[i].site, error))
            return false;
        if (!check_summary(stacks, &series->values[i], error))
            return FAIL_IN(error, "value summary %zu: ", i);
    }
    return true;
}

/* A metric has one unit and one aggregation throughout the profile. */
static bool check_units(struct arena *arena, const struct profile *profile, GError **error)
{
    struct intern_table *names = intern_table_create(arena);
    const struct metric *firsts[MAX_METRICS] = {0};
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++) {
        for (size_t i = 0; i < series->metric_count; i++) {
            const struct metric *metric = &series->metrics[i];
            uint32_t number = intern_text(names, metric->name);
            if (number == MAX_METRICS)
                return FAIL(error, FAILURE_TOO_LARGE, "there are more metrics than the limit of %d",
                            MAX_METRICS);
            const struct metric *first = firsts[number] = firsts[number] ? firsts[number] : metric;
            if (strcmp(first->unit, metric->unit) != 0)
                return FAIL(error, FAILURE_PROFILE, "the metric %s is in both %s and %s", metric->name,
                            first->unit, metric->unit);
            if (first->aggregation != metric->aggregation)
                return FAIL(error, FAILURE_PROFILE, "the metric %s is a gauge in only some series",
                            metric->name);
        }
    }
    return true;
}

static bool check_label_sizes(const struct profile *profile, GError **error)
{
    size_t size = 0;
    for (size_t i = 0; i < profile->series_count && size <= MAX_ALL_LABELS_BYTES; i++) {
        struct labels labels = profile->series[i].labels;
        for (size_t k = 0; k < labels.count; k++)
            size += strlen(labels.items[k].key) + strlen(labels.items[k].value);
    }
    return size <= MAX_ALL_LABELS_BYTES ||
           FAIL(error, FAILURE_TOO_LARGE,
                "the labels of all the series add up to more than the limit of %zu MiB",
                MAX_ALL_LABELS_BYTES / MIB);
}

bool profile_validate(const struct profile *profile, GError **error)
{
    SCOPED_ARENA(arena);
    if (!check_frames(profile->stacks, error) || !check_paths(&arena, profile->stacks, error) ||
        !check_units(&arena, profile, error) || !check_label_sizes(profile, error))
        return false;
    for (size_t i = 0; i < profile->series_count; i++)
        if (!check_series(profile, &profile->series[i], error))
            return FAIL_IN(error, "series %zu: ", i);
    return true;
}
