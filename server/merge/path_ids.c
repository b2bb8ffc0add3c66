#include "merge/path_ids.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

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
