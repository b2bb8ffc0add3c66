#include "merge/trails.h"

struct trails trails_create(struct arena *arena)
{
    return (struct trails){path_table_create(arena), g_array_set_size(arena_array(arena, sizeof(amount)), 1)};
}

uint32_t trails_extend(struct trails *trails, uint32_t trail, uint32_t mark)
{
    trail = path_table_intern(trails->table, trail, mark);
    if (trail == trails->values->len)
        g_array_set_size(trails->values, trail + 1);
    return trail;
}

static bool holds_mark(const struct path *paths, uint32_t trail, uint32_t mark)
{
    while (trail != 0 && paths[trail].frame != mark)
        trail = paths[trail].parent;
    return trail != 0;
}

const amount *trails_totals(const struct trails *trails, struct arena *arena, size_t mark_count)
{
    const struct path *paths = trails->table->paths;
    amount *totals = ARENA_NEW(arena, amount, mark_count);
    g_autofree amount *below = g_memdup2(trails->values->data, trails->values->len * sizeof(amount));
    for (uint32_t trail = trails->table->count - 1; trail > 0; trail--) {
        below[paths[trail].parent] += below[trail];
        if (!holds_mark(paths, paths[trail].parent, paths[trail].frame))
            totals[paths[trail].frame] += below[trail];
    }
    return totals;
}

const double *trails_variances(const struct trails *trails, const GArray *by_trail, struct arena *arena,
                               size_t mark_count)
{
    const struct path *paths = trails->table->paths;
    double *totals = ARENA_NEW(arena, double, mark_count), *below = ARENA_NEW(arena, double, by_trail->len);
    for (uint32_t trail = MAX(by_trail->len, 1) - 1; trail > 0; trail--) {
        below[trail] += g_array_index(by_trail, double, trail);
        below[paths[trail].parent] += below[trail];
        if (!holds_mark(paths, paths[trail].parent, paths[trail].frame))
            totals[paths[trail].frame] += below[trail];
    }
    return totals;
}
