#include "compare/runs.h"

#include "base/intern.h"

struct runs *runs_create(struct arena *arena, int64_t metric_id)
{
    struct runs *runs = ARENA_NEW(arena, struct runs, 1);
    *runs = (struct runs){.all = arena_array(arena, sizeof(struct run)),
                          .metric_id = metric_id,
                          .ids = intern_table_create(arena)};
    return runs;
}

static struct interned id_of(const struct profile *profile)
{
    const uint64_t *run = &profile->health[HEALTH_RUN];
    return *run ? (struct interned){(const char *)run, sizeof *run}
                : (struct interned){(const char *)profile->id, sizeof profile->id};
}

void runs_add_profile(void *context, const struct profile *profile)
{
    struct runs *runs = context;
    if (!profile_records(profile, runs->metric_id))
        return;
    uint32_t number = intern(runs->ids, id_of(profile).bytes, id_of(profile).size);
    if (number == runs->all->len)
        g_array_set_size(runs->all, number + 1);
    struct run *run = &g_array_index(runs->all, struct run, number);
    struct extent extent = profile_extent(profile);
    extent_add(&run->extent, &extent);
    run->last_start_ms = MAX(run->last_start_ms, profile->start_ms);
    if (profile->health[HEALTH_RUNS_ENDED])
        run->ended_ms = MAX(run->ended_ms, extent.until_ms);
    run->is_file = !profile->health[HEALTH_RUN];
    runs->has_old_agents |= run->is_file && profile->health[HEALTH_CPU_SAMPLES];
}

uint32_t runs_find(const struct runs *runs, const struct profile *profile)
{
    uint32_t number = NO_RUN;
    intern_find(runs->ids, id_of(profile).bytes, id_of(profile).size, &number);
    return number;
}

bool run_is_whole(const struct run *run)
{
    const amount *health = run->extent.health;
    return run->is_file ||
           (health[HEALTH_RUNS_BEGUN] && run->last_start_ms <= run->ended_ms && !health[HEALTH_LOST_UPLOADS]);
}

double runs_whole_share(const struct runs *runs)
{
    amount whole_ns = 0, all_ns = 0;
    for (size_t i = 0; i < runs->all->len; i++) {
        const struct run *run = &g_array_index(runs->all, struct run, i);
        all_ns += run->extent.process_ns;
        whole_ns += run_is_whole(run) && !run->is_file ? run->extent.process_ns : 0;
    }
    return all_ns > 0 ? (double)whole_ns / (double)all_ns : 0;
}
