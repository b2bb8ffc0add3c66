#include "profile/profile.h"

#include <limits.h>
#include <string.h>

const char *const aggregation_names[] = {"sum", "average", "latest"};

bool aggregation_parse(const char *name, enum aggregation *out)
{
    for (*out = AGGREGATION_SUM; *out < AGGREGATION_LATEST && strcmp(aggregation_names[*out], name) != 0;)
        ++*out;
    return strcmp(aggregation_names[*out], name) == 0;
}

const char *module_file_name(const struct module *module)
{
    const char *slash = strrchr(module->path, '/');
    const char *name = slash ? slash + 1 : module->path;
    size_t size = strlen(name);
    return name + (size > NAME_MAX ? size - NAME_MAX : 0);
}

struct module module_copy(struct arena *arena, const struct module *module)
{
    struct module copy = *module;
    copy.path = arena_text(arena, module->path);
    copy.build_id = (const uint8_t *)arena_copy(arena, module->build_id, module->build_id_size);
    return copy;
}

const struct metric *series_find_metric(const struct series *series, const char *name)
{
    for (size_t i = 0; i < series->metric_count; i++)
        if (strcmp(series->metrics[i].name, name) == 0)
            return &series->metrics[i];
    return NULL;
}

bool profile_has_metric(const struct profile *profile, int64_t id)
{
    for (size_t i = 0; i < profile->metric_ids.count; i++)
        if (profile->metric_ids.ids[i] == id)
            return true;
    return false;
}

int64_t profile_end_ms(const struct profile *profile)
{
    return profile->start_ms + MAX(profile->duration_ns / NS_PER_MS, 1);
}

static void add_votes(struct extent *extent, int64_t duration_ns, uint64_t votes)
{
    if (ABS(duration_ns - extent->usual_ns) <= extent->usual_ns / 8) {
        extent->lead += votes;
    } else if (votes > extent->lead) {
        extent->usual_ns = duration_ns;
        extent->lead = votes - extent->lead;
    } else {
        extent->lead -= votes;
    }
}

const char *const health_names[HEALTH_NAMED] = {
    [HEALTH_OVERHEAD_NS] = "overhead_ns",   [HEALTH_TRUNCATED_CALLS] = "truncated_calls",
    [HEALTH_LOST_TIMINGS] = "lost_timings", [HEALTH_LOST_VALUES] = "lost_values",
    [HEALTH_LOST_UPLOADS] = "lost_uploads", [HEALTH_CPU_SAMPLES] = "cpu_samples",
};

void extent_add(struct extent *extent, const struct extent *more)
{
    extent->from_ms = extent->uploads ? MIN(extent->from_ms, more->from_ms) : more->from_ms;
    extent->until_ms = MAX(extent->until_ms, more->until_ms);
    extent->uploads += more->uploads;
    extent->process_ns += more->process_ns;
    extent->overrun_ns += more->overrun_ns;
    for (size_t i = 0; i < HEALTH_COUNT; i++)
        extent->health[i] += more->health[i];
    add_votes(extent, more->usual_ns, more->lead);
}

struct extent profile_extent(const struct profile *profile)
{
    if (profile->rolled)
        return *profile->rolled;
    struct extent extent = {profile->start_ms,
                            profile_end_ms(profile),
                            1,
                            .process_ns = profile->duration_ns,
                            .usual_ns = profile->duration_ns,
                            .lead = 1};
    for (size_t i = 0; i < HEALTH_COUNT; i++)
        extent.health[i] = i == HEALTH_RUN ? 0 : profile->health[i];
    return extent;
}

amount profile_time_after(const struct profile *profile, int64_t time_ms)
{
    struct extent extent = profile_extent(profile);
    if (extent.until_ms <= time_ms)
        return 0;
    bool is_known = profile->rolled && extent.overrun_ns >= 0;
    int64_t from_ms = is_known ? profile->within.until_ms : extent.from_ms;
    double share = (double)(extent.until_ms - time_ms) / (double)(extent.until_ms - MIN(from_ms, time_ms));
    return (amount)round((double)(is_known ? extent.overrun_ns : extent.process_ns) * share);
}

int64_t profile_gauge_span_ms(const struct profile *profile)
{
    return profile->duration_ns > 0 ? profile_end_ms(profile) - profile->start_ms : MAX_GAUGE_HOLD_MS;
}
