/* Sums by something that merging forgets, such as the lines that a path went through. A trail is the sequence
 * of such marks along a stored path. Trail 0 has none. */
#pragma once

#include "base/amount.h"
#include "profile/paths.h"

struct trails {
    struct path_table *table; /* Its frames are marks. */
    GArray *values;           /* amount, by trail. */
};

/* Lives as long as the arena. */
struct trails trails_create(struct arena *arena);

uint32_t trails_extend(struct trails *trails, uint32_t trail, uint32_t mark);

static inline bool trails_are_empty(const struct trails *trails)
{
    return trails->table->count == 1;
}

static inline uint32_t trails_last_mark(const struct trails *trails, uint32_t trail)
{
    return trails->table->paths[trail].frame;
}

static inline void trails_add(struct trails *trails, uint32_t trail, amount value)
{
    g_array_index(trails->values, amount, trail) += value;
}

/* For each mark, the sum of the trails that hold it, each once. */
const amount *trails_totals(const struct trails *trails, struct arena *arena, size_t mark_count);

/* The same for variances that are kept apart: doubles, for the first so many trails. */
const double *trails_variances(const struct trails *trails, const GArray *by_trail, struct arena *arena,
                               size_t mark_count);
