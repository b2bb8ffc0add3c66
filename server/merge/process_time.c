#include "merge/process_time.h"

#include "merge/timeline.h"

struct process_time process_time_create(struct arena *arena, int64_t metric_id)
{
    return (struct process_time){metric_id, arena_array(arena, sizeof(struct reading)),
                                 coverage_create(arena)};
}

static void add_reading(struct process_time *time, struct span span, amount process_ns)
{
    if (process_ns > 0)
        g_array_append_vals(time->readings, &(struct reading){span, .value = process_ns}, 1);
}

void process_time_add_profile(void *process_time, const struct profile *profile)
{
    struct process_time *time = process_time;
    struct extent extent = profile_extent(profile);
    struct span span = {extent.from_ms, extent.until_ms};
    if (extent.process_ns == 0 || !profile_records(profile, time->metric_id))
        return;
    coverage_add(&time->coverage, span);
    if (!profile->rolled) {
        add_reading(time, span, extent.process_ns);
        return;
    }
    amount overrun_ns = profile_time_after(profile, profile->within.until_ms);
    add_reading(time, (struct span){span.from_ms, span.from_ms}, extent.process_ns - overrun_ns);
    add_reading(time, (struct span){profile->within.until_ms, span.until_ms}, overrun_ns);
}

bool process_time_finish(struct process_time *time, struct steps steps, GArray *points, GError **error)
{
    coverage_join(&time->coverage);
    return readings_spread(time->readings, steps, time->readings->len + MAX_EXTRA_POINTS, points) ||
           FAIL(error, FAILURE_TOO_LARGE, "process_time would have too many points; choose a longer step");
}
