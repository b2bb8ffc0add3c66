#include "compare/changes.h"

#include <math.h>
#include <string.h>

#include "base/intern.h"

/* With fewer, it may be missing from the other side by chance. */
#define LEAST_SAMPLES 5
#define MOST_GROWTH 4
/* Only the costliest are paired by cost, since the work can grow with the cube of their number. */
#define MOST_CANDIDATES 128

/* A function that only one side has. */
struct candidate {
    uint32_t function, path; /* The path on which it costs the most. */
    double cost;
};

static bool is_only_on(const double costs[SIDES], enum side side)
{
    return costs[!side] == 0 && costs[side] > 0;
}

/* With no scope, template arguments or parameters. */
static uint32_t intern_bare_name(struct intern_table *names, const char *name)
{
    size_t end = strcspn(name, "(<");
    const char *scope_end = g_strrstr_len(name, (gssize)end, "::"), *start = scope_end ? scope_end + 2 : name;
    return intern(names, start, (size_t)(name + end - start));
}

/* Where just one function that has gone, and one that is new, have that bare name. */
static void pair_by_name(struct functions *functions, const double (*costs)[SIDES], uint32_t *successors,
                         bool *is_paired)
{
    SCOPED_ARENA(scratch);
    struct intern_table *names = intern_table_create(&scratch);
    struct {
        uint32_t count, function;
    }(*bearers)[SIDES] = arena_calloc(&scratch, functions_count(functions), sizeof *bearers);
    for (uint32_t function = 0; function < functions_count(functions); function++)
        for (enum side side = BASE; side < SIDES; side++)
            if (is_only_on(costs[function], side)) {
                uint32_t name = intern_bare_name(names, function_short_name(functions, function));
                bearers[name][side].count++;
                bearers[name][side].function = function;
            }
    for (uint32_t name = 0; name < intern_count(names); name++)
        if (bearers[name][BASE].count == 1 && bearers[name][CURRENT].count == 1) {
            uint32_t old = bearers[name][BASE].function, new = bearers[name][CURRENT].function;
            successors[old] = new;
            is_paired[old] = is_paired[new] = true;
        }
}

static int compare_costs(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
                              : (a->path > b->path) - (a->path < b->path);
}

static GArray *find_candidates(struct arena *arena, const struct comparison *comparison,
                               const double (*costs)[SIDES], const bool *is_paired, enum side side)
{
    const struct merge *merge = comparison->merge;
    uint32_t count = functions_count(merge->functions), *paths = ARENA_NEW(arena, uint32_t, count);
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        uint32_t *best = &paths[merge_leaf(merge, path)];
        if (!*best || comparison->totals[side][path] > comparison->totals[side][*best])
            *best = path;
    }
    double least = LEAST_SAMPLES / comparison_samples(comparison, side, 1);
    GArray *candidates = arena_array(arena, sizeof(struct candidate));
    for (uint32_t function = 0; function < count; function++)
        if (is_only_on(costs[function], side) && !is_paired[function] && costs[function][side] >= least)
            g_array_append_vals(candidates,
                                &(struct candidate){function, paths[function], costs[function][side]}, 1);
    g_array_sort(candidates, compare_costs);
    return g_array_set_size(candidates, MIN(candidates->len, MOST_CANDIDATES));
}

static uint32_t caller_of(const struct merge *merge, const uint32_t *successors,
                          const struct candidate *candidate)
{
    uint32_t parent = merge->paths->paths[candidate->path].parent;
    return parent ? successors[merge_leaf(merge, parent)] : NO_FUNCTION;
}

/* Of those with the same caller, the one whose cost is nearest. NULL if there is none. */
static struct candidate *find_nearest(const struct merge *merge, const uint32_t *successors, GArray *others,
                                      const struct candidate *candidate)
{
    struct candidate *best = NULL;
    for (size_t i = 0; i < others->len; i++) {
        struct candidate *other = &g_array_index(others, struct candidate, i);
        if (other->path && caller_of(merge, successors, other) == caller_of(merge, successors, candidate) &&
            (!best || fabs(log(other->cost / candidate->cost)) < fabs(log(best->cost / candidate->cost))))
            best = other;
    }
    return best;
}

const uint32_t *renames_find(struct arena *arena, const struct comparison *comparison,
                             const double (*costs)[SIDES])
{
    SCOPED_ARENA(scratch);
    const struct merge *merge = comparison->merge;
    uint32_t count = functions_count(merge->functions), *successors = ARENA_NEW(arena, uint32_t, count);
    for (uint32_t function = 0; function < count; function++)
        successors[function] = function;
    bool *is_paired = ARENA_NEW(&scratch, bool, count);
    pair_by_name(merge->functions, costs, successors, is_paired);
    GArray *gone = find_candidates(&scratch, comparison, costs, is_paired, BASE),
           *added = find_candidates(&scratch, comparison, costs, is_paired, CURRENT);

    /* A pair lets their callees be paired, so it takes more than one round. Those taken lose their paths. */
    for (bool has_paired = true; has_paired;) {
        has_paired = false;
        for (size_t i = 0; i < gone->len; i++) {
            struct candidate *old = &g_array_index(gone, struct candidate, i);
            struct candidate *new = old->path ? find_nearest(merge, successors, added, old) : NULL;
            if (!new || new->cost > MOST_GROWTH * old->cost ||
                find_nearest(merge, successors, gone, new) != old)
                continue;
            successors[old->function] = new->function;
            old->path = new->path = 0;
            has_paired = true;
        }
    }
    return successors;
}
