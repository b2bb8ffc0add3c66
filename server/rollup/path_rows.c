#include "rollup/path_rows.h"

#include "base/sort.h"

struct path_rows path_rows_create(struct arena *arena, size_t item_size)
{
    return (struct path_rows){arena_array(arena, sizeof(uint32_t)), arena_array(arena, sizeof(uint32_t)),
                              arena_array(arena, item_size)};
}

void path_rows_add(struct path_rows *rows, uint32_t path)
{
    if (path >= rows->numbers->len)
        g_array_set_size(rows->numbers, path + 1);
    g_array_index(rows->numbers, uint32_t, path) = g_array_append_val(rows->paths, path)->len;
    g_array_set_size(rows->items, rows->paths->len);
}

const uint32_t *path_rows_sorted_paths(const struct path_rows *rows, struct arena *arena)
{
    const uint32_t *paths = (const uint32_t *)rows->paths->data;
    uint32_t *sorted = sort_order(arena, paths, rows->paths->len);
    for (size_t i = 0; i < rows->paths->len; i++)
        sorted[i] = paths[sorted[i]];
    return sorted;
}

void path_rows_clear(struct path_rows *rows)
{
    for (size_t i = 0; i < rows->paths->len; i++)
        g_array_index(rows->numbers, uint32_t, g_array_index(rows->paths, uint32_t, i)) = 0;
    g_array_set_size(rows->paths, 0);
    g_array_set_size(rows->items, 0);
}
