#include "merge/zoom.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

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

#define ID_BITS (4 * PATH_ID_DIGITS)

const uint64_t *path_ids_create(const struct merge *merge)
{
    SCOPED_ARENA(scratch);
    uint64_t *names = ARENA_NEW(&scratch, uint64_t, functions_count(merge->functions));
    for (uint32_t function = 0; function < functions_count(merge->functions); function++) {
        const char *name = function_name(merge->functions, function);
        names[function] = XXH3_64bits(name, strlen(name));
    }
    uint64_t *ids = ARENA_NEW(merge->arena, uint64_t, merge->paths->count);
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        const uint64_t pair[] = {GUINT64_TO_LE(ids[merge->paths->paths[path].parent]),
                                 GUINT64_TO_LE(names[merge_leaf(merge, path)])};
        ids[path] = XXH3_64bits(pair, sizeof pair) >> (64 - ID_BITS);
    }
    return ids;
}

bool path_id_parse(const char *text, uint64_t *id)
{
    return strlen(text) == PATH_ID_DIGITS && g_ascii_string_to_unsigned(text, 16, 0, UINT64_MAX, id, NULL);
}

void path_id_format(uint64_t id, char text[PATH_ID_DIGITS + 1])
{
    for (int digit = PATH_ID_DIGITS - 1; digit >= 0; digit--, id >>= 4)
        text[digit] = "0123456789abcdef"[id & 15];
    text[PATH_ID_DIGITS] = '\0';
}
