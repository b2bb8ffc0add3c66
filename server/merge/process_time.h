/* How much process time each step of a timeline has, so that fleets of different sizes can be drawn alike. */
#pragma once

#include "merge/coverage.h"
#include "merge/readings.h"
#include "profile/profile.h"

struct process_time {
    int64_t metric_id;
    GArray *readings;
    struct coverage coverage; /* When any process was recording. Only exact if no rollup is read. */
};

/* Lives as long as the arena. */
struct process_time process_time_create(struct arena *arena, int64_t metric_id);

/* A profile_visitor, for a scan with only `recorded`. Each rollup must lie within one step. */
void process_time_add_profile(void *process_time, const struct profile *profile);

/* Fills an empty array of struct point with nanoseconds, spread as a timeline spreads a sum. */
MUST_USE bool process_time_finish(struct process_time *time, struct steps steps, GArray *points,
                                  GError **error);
