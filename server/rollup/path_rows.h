/* A sparse table by path: a row of one size for each path that has been met. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct path_rows {
    GArray *numbers; /* uint32_t, by path: 1 + an index into the two below, or 0. */
    GArray *paths;   /* uint32_t, in the order in which they were met. */
    GArray *items;
};

/* Lives as long as the arena. */
struct path_rows path_rows_create(struct arena *arena, size_t item_size);

void path_rows_add(struct path_rows *rows, uint32_t path);

/* The index of the path's item, which starts zeroed. Adding one may move them all. */
static inline uint32_t path_rows_find(struct path_rows *rows, uint32_t path)
{
    if (path >= rows->numbers->len || g_array_index(rows->numbers, uint32_t, path) == 0)
        path_rows_add(rows, path);
    return g_array_index(rows->numbers, uint32_t, path) - 1;
}

/* The paths that have rows, in order, which is how they compress best. */
const uint32_t *path_rows_sorted_paths(const struct path_rows *rows, struct arena *arena);

/* Takes time in proportion to its rows, not to the number of paths. */
void path_rows_clear(struct path_rows *rows);
