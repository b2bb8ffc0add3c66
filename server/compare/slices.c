#include "compare/slices.h"

/* From a minute up, each is a whole number of some level of rollups. */
static const int64_t steps_ms[] = {
    1,
    3,
    10,
    30,
    100,
    300,
    SECOND_MS,
    2 * SECOND_MS,
    5 * SECOND_MS,
    10 * SECOND_MS,
    30 * SECOND_MS,
    MINUTE_MS,
    2 * MINUTE_MS,
    5 * MINUTE_MS,
    10 * MINUTE_MS,
    30 * MINUTE_MS,
    HOUR_MS,
    3 * HOUR_MS,
    6 * HOUR_MS,
    12 * HOUR_MS,
    DAY_MS,
    2 * DAY_MS,
    4 * DAY_MS,
    8 * DAY_MS,
    32 * DAY_MS,
    128 * DAY_MS,
    512 * DAY_MS,
    8192 * DAY_MS,
};

struct slices slices_create(struct arena *arena, int64_t metric_id, int64_t calls_id, int64_t above_ms)
{
    size_t step = 0;
    while (step + 1 < G_N_ELEMENTS(steps_ms) && steps_ms[step + 1] < above_ms)
        step++;
    return (struct slices){metric_id, calls_id, steps_ms[step],
                           .extents = arena_array(arena, sizeof(struct extent))};
}

static struct extent *extent_at(const struct slices *slices, uint32_t slice)
{
    return &g_array_index(slices->extents, struct extent, slice);
}

/* The first slice that does not start before the step. */
static uint32_t first_from(const struct slices *slices, struct span step)
{
    uint32_t low = 0, high = slices->extents->len;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (extent_at(slices, middle)->from_ms < step.from_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void slices_add_profile(void *context, const struct profile *profile)
{
    struct slices *slices = context;
    struct extent extent = profile_extent(profile);
    if (extent.uploads == 0)
        return;
    if (!profile_records(profile, slices->metric_id)) {
        slices->has_others = true;
        slices->has_other_calls |= profile_has_metric(profile, slices->calls_id);
        return;
    }
    struct span step = span_around(extent.from_ms, slices->step_ms);
    uint32_t slice = first_from(slices, step);
    if (slice == slices->extents->len || extent_at(slices, slice)->from_ms >= step.until_ms)
        g_array_insert_vals(slices->extents, slice, &(struct extent){0}, 1);
    extent_add(extent_at(slices, slice), &extent);
    extent_add(&slices->whole, &extent);
}

bool slices_are_too_few(const struct slices *slices)
{
    return slices->extents->len < MIN(WANTED_SLICES, slices->whole.uploads) && slices->step_ms > steps_ms[0];
}

uint32_t slices_find(const struct slices *slices, const struct profile *profile)
{
    return first_from(slices, span_around(profile_extent(profile).from_ms, slices->step_ms));
}

bool slices_hold(const struct slices *slices, const struct profile *profile)
{
    uint32_t slice = slices_find(slices, profile);
    return slice < slices->extents->len &&
           extent_at(slices, slice)->from_ms <
               span_around(profile_extent(profile).from_ms, slices->step_ms).until_ms;
}
