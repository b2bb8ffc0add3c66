#include "compare/slices.h"

#include "base/sort.h"

/* Enough to judge noise by. A step is round, so there can be some five times as many. */
#define WANTED_SLICES 16
/* Short ones cost no more to read, and a spike of 5% of the range then fills two. */
#define WANTED_SHORT_SLICES 40
#define MOST_RUN_SLICES 64
#define LEAST_PAIRED_SHARE 0.9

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

static size_t wanted_slices(int64_t step_ms)
{
    return step_ms <= MINUTE_MS ? WANTED_SHORT_SLICES : WANTED_SLICES;
}

struct slices slices_for_span(struct arena *arena, const struct slices *slices)
{
    int64_t span_ms = slices->whole.until_ms - slices->whole.from_ms;
    int64_t step_ms = slices_create(arena, 0, 0, span_ms / WANTED_SLICES + 1).step_ms;
    return slices_create(arena, slices->metric_id, slices->calls_id,
                         span_ms / (int64_t)wanted_slices(step_ms) + 1);
}

static struct extent *extent_at(const struct slices *slices, uint32_t slice)
{
    return &g_array_index(slices->extents, struct extent, slice);
}

struct slices slices_of_runs(struct arena *arena, const struct slices *slices, const struct runs *runs)
{
    size_t count = runs->all->len, together = (count + MOST_RUN_SLICES - 1) / MOST_RUN_SLICES;
    uint32_t *by_run = ARENA_NEW(arena, uint32_t, count);
    double *run_counts = ARENA_NEW(arena, double, MOST_RUN_SLICES),
           *lengths_ms = ARENA_NEW(arena, double, MOST_RUN_SLICES);
    struct slices made = slices_create(arena, slices->metric_id, slices->calls_id, 0);
    made.has_others = slices->has_others;
    made.runs = runs;
    made.by_run = by_run;
    made.run_counts = run_counts;
    made.run_lengths_ms = lengths_ms;
    for (size_t i = 0; i < count; i++) {
        const struct run *run = &g_array_index(runs->all, struct run, i);
        by_run[i] = run_is_whole(run) ? made.run_count++ / together : NO_RUN;
        if (by_run[i] == NO_RUN)
            continue;
        g_array_set_size(made.extents, by_run[i] + 1);
        extent_add(extent_at(&made, by_run[i]), &run->extent);
        extent_add(&made.whole, &run->extent);
        run_counts[by_run[i]]++;
        lengths_ms[by_run[i]] += (double)run_length_ms(run);
        made.run_ms += run_length_ms(run);
    }
    return made;
}

/* The first slice that does not start before the step. */
static uint32_t first_from(const struct slices *slices, struct span step)
{
    return count_up_to(slices->extents, &(int64_t){step.from_ms - 1}, compare_int64);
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

const uint32_t *slices_pair(struct arena *arena, const struct slices *base, const struct slices *current)
{
    if (base->step_ms != current->step_ms)
        return NULL;
    int64_t offset_ms =
        span_around(current->whole.from_ms - base->whole.from_ms + DAY_MS / 2, DAY_MS).from_ms;
    uint32_t *pairs = ARENA_NEW(arena, uint32_t, current->extents->len), count = 0;
    for (uint32_t slice = 0; slice < current->extents->len; slice++) {
        struct span step = span_around(extent_at(current, slice)->from_ms - offset_ms, base->step_ms);
        uint32_t other = first_from(base, step);
        bool is_there = other < base->extents->len && extent_at(base, other)->from_ms < step.until_ms;
        pairs[slice] = is_there ? other : NO_SLICE;
        count += is_there;
    }
    return count >= LEAST_PAIRED_SHARE * MAX(base->extents->len, current->extents->len) ? pairs : NULL;
}

uint32_t slices_find(const struct slices *slices, const struct profile *profile)
{
    if (slices->runs) {
        uint32_t run = runs_find(slices->runs, profile);
        return run == NO_RUN ? NO_RUN : slices->by_run[run];
    }
    return first_from(slices, span_around(profile_extent(profile).from_ms, slices->step_ms));
}

bool slices_hold(const struct slices *slices, const struct profile *profile)
{
    uint32_t slice = slices_find(slices, profile);
    if (slices->runs)
        return slice != NO_RUN;
    return slice < slices->extents->len &&
           extent_at(slices, slice)->from_ms <
               span_around(profile_extent(profile).from_ms, slices->step_ms).until_ms;
}
