#include "merge/zoom.h"

#include <string.h>

struct callee {
    amount size;
    const char *name;
    uint32_t path;
};

bool *zoom_hide_others(struct arena *arena, const struct merge *merge, uint32_t zoom)
{
    const struct path_table *paths = merge->paths;
    bool *is_hidden = ARENA_NEW(arena, bool, paths->count);
    for (uint32_t path = 0; zoom && path < paths->count; path++)
        is_hidden[path] = path != zoom && (path == 0 || is_hidden[paths->paths[path].parent]);
    for (uint32_t path = zoom; path; path = paths->paths[path].parent)
        is_hidden[paths->paths[path].parent] = false;
    return is_hidden;
}

/* The order in which tree_prune keeps siblings, so those that it leaves out are the last. */
static int compare_callees(const void *left, const void *right)
{
    const struct callee *a = left, *b = right;
    int order = amount_descending(a->size, b->size);
    return order ? order : strcmp(a->name, b->name);
}

size_t zoom_hide_callees(const struct merge *merge, uint32_t zoom, const amount *sizes,
                         struct callee_range range, bool *is_hidden)
{
    SCOPED_ARENA(arena);
    const struct path_table *paths = merge->paths;
    GArray *callees = arena_array(&arena, sizeof(struct callee));
    for (uint32_t path = zoom + 1; path < paths->count; path++) {
        if (paths->paths[path].parent != zoom || sizes[path] == 0)
            continue;
        struct callee callee = {sizes[path], function_name(merge->functions, merge_leaf(merge, path)), path};
        g_array_append_val(callees, callee);
    }
    g_array_sort(callees, compare_callees);
    for (size_t i = 0; i < callees->len; i++)
        is_hidden[g_array_index(callees, struct callee, i).path] =
            i < range.skip || i - range.skip >= range.count;
    for (uint32_t path = zoom + 1; path < paths->count; path++)
        is_hidden[path] |= is_hidden[paths->paths[path].parent];
    return callees->len;
}
