#include "import/pyroscope/metadata.h"

#include <string.h>
#include <xxhash.h>

#include "base/limits.h"
#include "base/times.h"
#include "import/pprof_labels.h"
#include "import/pyroscope/types.h"

struct metadata metadata_empty(void)
{
    return (struct metadata){.name = "", .from_ms = TIME_MIN_MS, .until_ms = TIME_MAX_MS};
}

void metadata_identify(struct metadata *metadata, const char *text)
{
    metadata->identity = XXH3_64bits_withSeed(text, strlen(text), metadata->identity);
}

/* False if it is an ordinary label. */
static bool take_reserved(struct metadata *metadata, struct label label)
{
    if (strcmp(label.key, "service_name") == 0)
        metadata->service = label.value;
    else if (strcmp(label.key, "__name__") == 0)
        metadata->name = label.value;
    else if (strcmp(label.key, "__delta__") == 0) /* It asks whether the server has yet to subtract. */
        metadata->counting =
            strcmp(label.value, "false") == 0 ? COUNTING_SINCE_LAST_PROFILE : COUNTING_SINCE_PROCESS_START;
    else
        return g_str_has_prefix(label.key, "__");
    return true;
}

/* SDKs put their own labels and the user's in one list, and the same key may be in both. */
static void set_label(GArray *labels, struct label label)
{
    size_t i = 0;
    while (i < labels->len && strcmp(g_array_index(labels, struct label, i).key, label.key) != 0)
        i++;
    g_array_index(g_array_set_size(labels, MAX(labels->len, i + 1)), struct label, i) = label;
}

bool metadata_set_labels(struct arena *arena, struct metadata *metadata, const struct label *items,
                         size_t count, GError **error)
{
    if (count > 2 * MAX_LABELS)
        return FAIL(error, FAILURE_PROFILE, "%zu labels are more than the limit of %d", count, MAX_LABELS);
    GArray *kept = arena_array(arena, sizeof(struct label));
    for (size_t i = 0; i < count; i++) {
        const struct label *label = &items[i];
        metadata_identify(metadata, label->key);
        metadata_identify(metadata, label->value);
        if (*label->value == '\0' || take_reserved(metadata, *label))
            continue;
        const char *key = pprof_label_key(arena, cursor_over(label->key, strlen(label->key)));
        if (!pprof_label_is_id(key))
            set_label(kept, (struct label){key, label->value});
    }
    return (!metadata->service || name_accept(arena, "service name", &metadata->service, error)) &&
           (!*metadata->name || name_accept(arena, "profile name", &metadata->name, error)) &&
           labels_accept(arena, (struct label *)kept->data, kept->len, &metadata->labels, error);
}

/* The name under which the profile has CPU time; "cpu" if that is the one, or if it has none. */
static const char *cpu_time_name(const struct metadata *metadata, const struct series *first)
{
    static const char *const spellings[] = {"CPU", "cpu-time", "cpu_time", "itimer", NULL};
    for (size_t i = 0; i < first->metric_count && !series_find_metric(first, "cpu"); i++) {
        const struct metric *metric = &first->metrics[i];
        bool is_promised = strcmp(metadata->name, "process_cpu") == 0 && strcmp(metric->name, "wall") != 0;
        if (strcmp(metric->unit, "ns") == 0 && (is_promised || g_strv_contains(spellings, metric->name)))
            return metric->name;
    }
    return "cpu";
}

static enum aggregation aggregation_of(const struct metadata *metadata, const struct metric *metric,
                                       bool is_sampled)
{
    if (metadata->gauges && g_strv_contains(metadata->gauges, metric->name))
        return AGGREGATION_AVERAGE;
    /* A label may have been put on all of a program's profiles, and those that sample a clock never run on.
     */
    if (metric->aggregation == AGGREGATION_AVERAGE || metadata->counting == COUNTING_UNSAID || is_sampled)
        return metric->aggregation;
    return metadata->counting == COUNTING_SINCE_LAST_PROFILE ? AGGREGATION_SUM : AGGREGATION_LATEST;
}

static bool describe_series(struct arena *arena, const struct metadata *metadata, const char *cpu_time,
                            bool is_sampled, struct series *series, GError **error)
{
    /* A sample's own label is the more particular. */
    series->labels = labels_merge(arena, metadata->labels, series->labels);
    struct metric *metrics = (struct metric *)series->metrics; /* The reader's own array. */
    for (struct metric *metric = metrics; metric < metrics + series->metric_count; metric++) {
        metric->aggregation = aggregation_of(metadata, metric, is_sampled);
        metric->name = profile_type_metric(arena, metadata->name,
                                           strcmp(metric->name, cpu_time) == 0 ? "cpu" : metric->name);
        if (!name_accept(arena, "metric", &metric->name, error))
            return false;
    }
    return true;
}

/* Returns whether it had any. */
static bool drop_negative_rows(struct metric *metric)
{
    uint32_t *paths = (uint32_t *)metric->path; /* The reader's own arrays. */
    amount *values = (amount *)metric->value;
    size_t count = metric->count;
    metric->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (values[i] < 0) {
            metric->total -= values[i];
        } else {
            paths[metric->count] = paths[i];
            values[metric->count++] = values[i];
        }
    }
    return metric->count < count;
}

/* Alloy subtracts from each stack's count the last one that it saw, even if that was of a process that has
 * since been restarted. The result is then less than the stack's true increase, by an amount that is not
 * sent. So a negative one says nothing, and all other values stand: none is too high, and gauges are exact.
 */
static void drop_negatives(struct import *import)
{
    bool has_any = false;
    for (size_t i = 0; i < import->profile.series_count; i++) {
        const struct series *series = &import->profile.series[i];
        for (size_t k = 0; k < series->metric_count; k++)
            has_any |= drop_negative_rows((struct metric *)&series->metrics[k]);
    }
    if (has_any)
        import_warn(import,
                    "negative values are left out. Alloy sends them after a process restarts, and then "
                    "misses what each stack counted until its next scrape.");
}

static void make_id(const struct metadata *metadata, struct import *import)
{
    uint64_t seed = XXH3_64bits_withSeed(&metadata->from_ms, sizeof metadata->from_ms, metadata->identity);
    XXH128_canonicalFromHash((XXH128_canonical_t *)import->profile.id,
                             XXH3_128bits_withSeed(import->digest, sizeof import->digest, seed));
}

bool metadata_finish(struct arena *arena, const struct metadata *metadata, struct import *import,
                     GError **error)
{
    struct profile *profile = &import->profile;
    const char *cpu_time = cpu_time_name(metadata, profile->series);
    bool is_sampled =
        series_find_metric(profile->series, cpu_time) || series_find_metric(profile->series, "wall");
    for (size_t i = 0; i < profile->series_count; i++)
        if (!describe_series(arena, metadata, cpu_time, is_sampled, &profile->series[i], error))
            return false;
    drop_negatives(import);
    if (metadata->has_id || import->has_time || metadata->from_ms != TIME_MIN_MS)
        make_id(metadata, import);
    profile->has_loose_start = metadata->has_id && !import->has_time && metadata->from_ms == TIME_MIN_MS;
    struct overrides overrides = {metadata->service, .from_ms = metadata->from_ms,
                                  .until_ms = metadata->until_ms};
    return import_finish(arena, &overrides, import, error);
}
