/* A selection's uploads, by the run of a command that they come from. See schema/settings.h. */
#pragma once

#include "profile/profile.h"

#define NO_RUN UINT32_MAX

struct run {
    struct extent extent;
    int64_t last_start_ms; /* Of its uploads. */
    int64_t ended_ms;      /* 0 if the process that leads it has not. */
    bool is_file;          /* It is one upload that no agent made. */
};

/* Callers read the first part. */
struct runs {
    GArray *all;         /* struct run. */
    bool has_old_agents; /* Whose uploads do not say which run they are of. */

    int64_t metric_id;
    struct intern_table *ids;
};

/* Lives as long as the arena. It leaves out the uploads that lack the metric. */
struct runs *runs_create(struct arena *arena, int64_t metric_id);

/* A profile_visitor, for a scan of metric ids with no rollups. */
void runs_add_profile(void *context, const struct profile *profile);

/* Its place among them all, or NO_RUN. */
uint32_t runs_find(const struct runs *runs, const struct profile *profile);

static inline int64_t run_length_ms(const struct run *run)
{
    return run->extent.until_ms - run->extent.from_ms;
}

/* The selection has it from its start to its end, with nothing lost, and no daemon outlived it. */
bool run_is_whole(const struct run *run);

/* The share of the process time that is in agents' whole runs. */
double runs_whole_share(const struct runs *runs);
