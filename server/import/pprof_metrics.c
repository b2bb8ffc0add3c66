#include "import/pprof_metrics.h"

#include <string.h>

#include "base/text.h"
#include "base/times.h"
#include "profile/units.h"

/* Go counts these from the start of the process. Asked for the difference over some seconds instead, it says
 * how many. */
static const char *const counters[] = {"alloc_objects", "alloc_space", "contentions", "delay", NULL};

static enum aggregation aggregation_of(const struct pprof_file *file, const struct hints *hints,
                                       const char *type)
{
    if (names_a_gauge(type))
        return AGGREGATION_AVERAGE;
    if (hints->aggregation)
        return *hints->aggregation;
    return g_strv_contains(counters, type) && file->duration_ns <= 0 ? AGGREGATION_LATEST : AGGREGATION_SUM;
}

/* An export keeps decimals by a unit such as "e-3 cycles". This takes off the "e-3", and returns the 3;
 * otherwise 0. */
static unsigned take_decimals(const char **unit)
{
    const char *text = *unit;
    if (!g_str_has_prefix(text, "e-") || !g_ascii_isdigit(text[2]) || (text[3] != '\0' && text[3] != ' '))
        return 0;
    *unit = text + (text[3] ? 4 : 3);
    return text[2] - '0';
}

static struct pprof_metric describe(struct arena *arena, const struct pprof_file *file,
                                    const struct hints *hints, size_t column)
{
    const char *type = pprof_text(arena, file, file->types[column].name);
    const char *spelling = pprof_text(arena, file, file->types[column].unit);
    unsigned decimals = take_decimals(&spelling);
    struct unit unit = unit_of(spelling);
    /* Some writers name a count of samples after its clock. */
    if (file->type_count == 1 && strcmp(type, "cpu") == 0 && strcmp(unit.name, "count") == 0)
        type = "samples";
    return (struct pprof_metric){{.name = *type ? type : "samples",
                                  .unit = unit.name,
                                  .aggregation = aggregation_of(file, hints, type),
                                  .decimals = decimals},
                                 column,
                                 unit.factor};
}

static bool rename_all(struct arena *arena, GArray *metrics, const char *names, GError **error)
{
    char **parts = arena_own(arena, g_strsplit(names, ",", -1), (GDestroyNotify)g_strfreev);
    if (g_strv_length(parts) != metrics->len)
        return FAIL(error, FAILURE_PARAMETER,
                    "metric: give a name for each of the file's %u sample types, separated by commas",
                    metrics->len);
    for (size_t i = 0; i < metrics->len; i++)
        g_array_index(metrics, struct pprof_metric, i).metric.name = g_strstrip(parts[i]);
    return true;
}

/* By the format's rule: the default, or else the last. */
static size_t main_column(const struct pprof_file *file)
{
    for (size_t i = 0; file->default_type && i < file->type_count; i++)
        if (file->types[i].name == file->default_type)
            return i;
    return file->type_count - 1;
}

/* A file that only counts samples may say in its period how long each stands for, or else the sender may. */
static bool time_samples(struct arena *arena, const struct pprof_file *file, const struct hints *hints,
                         struct pprof_metric *out)
{
    const char *clock = pprof_text(arena, file, file->period_type.name);
    struct unit unit = unit_of(pprof_text(arena, file, file->period_type.unit));
    bool is_wall = g_str_has_prefix(clock, "wall");
    amount period_ns = 0;
    if (hints->rate)
        period_ns = (NS_PER_S * amount_power_of_ten(AMOUNT_MAX_DECIMALS) + hints->rate / 2) / hints->rate;
    else if ((is_wall || strcmp(clock, "cpu") == 0) && strcmp(unit.name, "ns") == 0)
        period_ns = file->period * unit.factor;
    *out = (struct pprof_metric){{.name = is_wall ? "wall" : "cpu", .unit = "ns"}, .factor = period_ns};
    return period_ns > 0 && period_ns <= INT64_MAX;
}

static bool only_counts_samples(const GArray *metrics)
{
    const struct metric *first = &g_array_index(metrics, struct pprof_metric, 0).metric;
    return metrics->len == 1 && g_str_has_prefix(first->name, "sample") &&
           strcmp(first->unit, "count") == 0 && first->aggregation == AGGREGATION_SUM;
}

static bool check_distinct(struct arena *arena, const GArray *metrics, GError **error)
{
    const struct pprof_metric *all = (const struct pprof_metric *)metrics->data;
    for (size_t i = 0; i < metrics->len; i++)
        for (size_t k = 0; k < i; k++)
            if (strcmp(all[i].metric.name, all[k].metric.name) == 0)
                return FAIL(error, FAILURE_PROFILE,
                            "two sample types are called \"%s\"; name them apart with metric=FIRST,SECOND",
                            text_excerpt(arena, all[i].metric.name, strlen(all[i].metric.name)));
    return true;
}

/* Fetched with seconds=, Go's heap profile is a difference in every column. Other writers give what was
 * allocated during the span beside all that is live, and then some stack has more live than allocated. */
static bool is_go_heap_difference(struct arena *arena, const struct pprof_file *file, const GArray *metrics)
{
    enum {
        ALLOC_OBJECTS,
        INUSE_OBJECTS = 2,
        COLUMNS = 4
    };
    const struct pprof_metric *all = (const struct pprof_metric *)metrics->data;
    if (metrics->len != COLUMNS || strcmp(all[ALLOC_OBJECTS].metric.name, "alloc_objects") != 0 ||
        strcmp(all[INUSE_OBJECTS].metric.name, "inuse_objects") != 0 || file->duration_ns <= 0 ||
        file->period <= 0 || file->mapping_ids.count == 0)
        return false;
    struct pprof_sample sample = pprof_sample_start(arena, file);
    for (size_t i = 0; i < file->sample_count && pprof_sample_next(file, &sample, false, NULL); i++)
        if (sample.values[INUSE_OBJECTS] > sample.values[ALLOC_OBJECTS])
            return false;
    return true;
}

static void call_gauges_changes(struct arena *arena, GArray *metrics)
{
    for (size_t i = 0; i < metrics->len; i++) {
        struct metric *metric = &g_array_index(metrics, struct pprof_metric, i).metric;
        if (metric->aggregation == AGGREGATION_AVERAGE) {
            metric->name = arena_printf(arena, "%s_change", metric->name);
            metric->aggregation = AGGREGATION_SUM;
        }
    }
}

bool pprof_metrics_choose(struct arena *arena, const struct pprof_file *file, const struct hints *hints,
                          GArray **out, GError **error)
{
    GArray *metrics = *out = arena_array(arena, sizeof(struct pprof_metric));
    for (size_t i = 0; i < file->type_count; i++) {
        struct pprof_metric metric = describe(arena, file, hints, i);
        g_array_append_val(metrics, metric);
    }
    struct pprof_metric time;
    bool has_time = only_counts_samples(metrics) && time_samples(arena, file, hints, &time);
    time.metric.decimals = g_array_index(metrics, struct pprof_metric, 0).metric.decimals;
    if (hints->rate && !has_time)
        return FAIL(error, FAILURE_PARAMETER, "rate= is for a file that only counts samples; leave it out");
    if (!hints->has_kind && is_go_heap_difference(arena, file, metrics))
        call_gauges_changes(arena, metrics);
    if (hints->metric && !rename_all(arena, metrics, hints->metric, error))
        return false;

    struct pprof_metric first = g_array_index(metrics, struct pprof_metric, main_column(file));
    g_array_prepend_val(g_array_remove_index(metrics, first.column), first);
    if (has_time)
        g_array_prepend_val(metrics, time);
    return check_distinct(arena, metrics, error);
}

/* Go charges contention to whoever released the lock, and blocking to whoever waited. */
static const char *kind_of_contention(const char *leaf)
{
    if (!g_str_has_prefix(leaf, "sync.") && !g_str_has_prefix(leaf, "internal/sync.") &&
        !g_str_has_prefix(leaf, "runtime."))
        return NULL;
    return strcasestr(leaf, "unlock") || strstr(leaf, "LostContended") ? "mutex" : "block";
}

void pprof_metrics_label_contention(struct arena *arena, struct profile *profile)
{
    const struct metric *delay = series_find_metric(profile->series, "delay");
    const struct stacks *stacks = profile->stacks;
    const char *kind = NULL;
    for (size_t row = 0; delay && row < delay->count && !kind; row++)
        kind = kind_of_contention(stacks->frames[stacks->paths[delay->path[row]].frame].symbol);
    if (!kind)
        return;
    struct label *label = ARENA_NEW(arena, struct label, 1);
    *label = (struct label){"profile", kind};
    for (size_t i = 0; i < profile->series_count; i++)
        profile->series[i].labels = labels_merge(arena, (struct labels){1, label}, profile->series[i].labels);
}

void pprof_metrics_warn(struct import *import)
{
    if (series_find_metric(import->profile.series, "inuse_space_change"))
        import_warn(import,
                    "the file shows how the live heap changed, which is stored as inuse_space_change; "
                    "for its size, fetch the profile without seconds=");
}
