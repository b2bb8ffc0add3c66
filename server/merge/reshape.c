#include "merge/reshape.h"

#include "base/query_budget.h"

static unsigned flags_of(const struct merge *merge, uint32_t path)
{
    return g_array_index(merge->flags, uint8_t, path);
}

/* The inlined part of each counted frame's value goes with its paths. */
static void fold_trails(const struct trails *from, struct trails *into, const uint32_t *places)
{
    SCOPED_ARENA(scratch);
    uint32_t *trails = ARENA_NEW(&scratch, uint32_t, from->table->count);
    for (uint32_t trail = 1; trail < from->table->count; trail++) {
        trails[trail] = trails_extend(into, trails[from->table->paths[trail].parent],
                                      places[trails_last_mark(from, trail)]);
        trails_add(into, trails[trail], g_array_index(from->values, amount, trail));
    }
}

/* The nearest path on the way to this one that ends in the function; 0 if there is none. */
static uint32_t find_call(const struct merge *merge, uint32_t path, uint32_t function)
{
    while (path && merge_leaf(merge, path) != function)
        path = merge->paths->paths[path].parent;
    return path;
}

void reshape_fold_recursion(const struct merge *from, struct merge *into, uint32_t *places)
{
    SCOPED_ARENA(scratch);
    /* By new path: how many different functions it has. There are no more of them than of the old. */
    uint32_t *distinct = ARENA_NEW(&scratch, uint32_t, from->paths->count);
    bool *is_met = ARENA_NEW(&scratch, bool, functions_count(from->functions));
    places[0] = 0;
    for (uint32_t path = 1; path < from->paths->count; path++) {
        if (!query_budget_has_room(0))
            return;
        uint32_t parent = places[from->paths->paths[path].parent], function = merge_leaf(from, path);
        uint32_t earlier = is_met[function] ? find_call(into, parent, function) : 0;
        bool folds = earlier && distinct[earlier] == distinct[parent];
        parent = folds ? into->paths->paths[earlier].parent : parent;
        places[path] =
            merge_extend(into, parent, function, flags_of(from, path) | (folds ? MERGED_NESTED : 0));
        if (distinct[places[path]] == 0)
            distinct[places[path]] = distinct[parent] + !earlier;
        is_met[function] = true;
        merge_add(into, places[path], merge_self(from, path), merge_calls(from, path));
        merge_add_variance(into, places[path], merge_variance(from, path));
    }
    fold_trails(&from->inlined, &into->inlined, places);
}

void reshape_invert(const struct merge *from, struct merge *into, uint32_t *places)
{
    for (uint32_t path = 0; path < from->paths->count; path++) {
        places[path] = 0;
        if (merge_self(from, path) == 0)
            continue;
        for (uint32_t at = path; at; at = from->paths->paths[at].parent) {
            places[path] = merge_extend(into, places[path], merge_leaf(from, at),
                                        flags_of(from, at) & MERGED_OUT_OF_LINE);
            if (!query_budget_has_room(0))
                return;
        }
        merge_add(into, places[path], merge_self(from, path), 0);
        merge_add_variance(into, places[path], merge_variance(from, path));
    }
}
