#include "query/deploys/presence.h"

#include "base/sort.h"

/* Where the number of processes changes. */
struct presence_step {
    int64_t time_ms;
    double processes;  /* From here on; until the presence is finished, only how many more. */
    double process_ms; /* Up to here. */
};

struct presence {
    GArray *steps;
};

struct presence *presence_create(struct arena *arena)
{
    struct presence *presence = ARENA_NEW(arena, struct presence, 1);
    presence->steps = arena_array(arena, sizeof(struct presence_step));
    return presence;
}

void presence_add(struct presence *presence, const struct observation *observation)
{
    struct span span = observation->span;
    double processes = observation->process_ms / (double)(span.until_ms - span.from_ms);
    struct presence_step steps[] = {{span.from_ms, .processes = processes},
                                    {span.until_ms, .processes = -processes}};
    g_array_append_vals(presence->steps, steps, G_N_ELEMENTS(steps));
}

static double process_ms_at(const struct presence_step *step, int64_t time_ms)
{
    return step->process_ms + step->processes * (double)(time_ms - step->time_ms);
}

void presence_finish(struct presence *presence)
{
    g_array_sort(presence->steps, compare_int64);
    struct presence_step *steps = (struct presence_step *)presence->steps->data;
    for (size_t i = 1; i < presence->steps->len; i++) {
        steps[i].process_ms = process_ms_at(&steps[i - 1], steps[i].time_ms);
        steps[i].processes += steps[i - 1].processes;
    }
}

static double process_ms_before(const struct presence *presence, int64_t time_ms)
{
    size_t count = count_up_to(presence->steps, &(struct presence_step){.time_ms = time_ms}, compare_int64);
    return count > 0
               ? process_ms_at(&g_array_index(presence->steps, struct presence_step, count - 1), time_ms)
               : 0;
}

double presence_within(const struct presence *presence, int64_t from_ms, int64_t until_ms)
{
    return process_ms_before(presence, until_ms) - process_ms_before(presence, from_ms);
}
