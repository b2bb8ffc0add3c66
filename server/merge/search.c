#include "merge/search.h"

#include "base/query_budget.h"
#include "base/text.h"

const bool *search_functions(struct arena *arena, struct functions *functions, const char *text)
{
    const char *folded = text_fold_case(arena, text);
    bool *is_match = ARENA_NEW(arena, bool, functions_count(functions));
    for (uint32_t i = 0; i < functions_count(functions) && query_budget_has_room(0); i++)
        is_match[i] = function_matches(functions, i, folded);
    return is_match;
}

const amount *search_sizes(struct arena *arena, const struct merge *merge, const bool *is_match,
                           const amount *sizes)
{
    amount *matched = ARENA_NEW(arena, amount, merge->paths->count);
    for (uint32_t path = merge->paths->count - 1; path > 0; path--) {
        if (is_match[merge_leaf(merge, path)])
            matched[path] = sizes[path];
        matched[merge->paths->paths[path].parent] += matched[path];
    }
    return matched;
}

/* By path: whether any of its frames is one. */
static const bool *find_holders(struct arena *arena, const struct merge *merge, const bool *is_match)
{
    bool *holds = ARENA_NEW(arena, bool, merge->paths->count);
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        uint32_t leaf = merge_leaf(merge, path);
        holds[path] = holds[merge->paths->paths[path].parent] ||
                      is_match[merge->function_lines ? merge_function_line(merge, leaf).function : leaf];
    }
    return holds;
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    int order = a->is_nested - b->is_nested;
    order = order ? order : amount_descending(a->size, b->size);
    return order ? order : amount_descending(a->id, b->id);
}

GArray *search_list(struct arena *arena, const struct merge *merge, const bool *is_match, const amount *sizes,
                    const uint64_t *ids, const bool *is_hidden)
{
    SCOPED_ARENA(scratch);
    const bool *holds = find_holders(&scratch, merge, is_match);
    GArray *matches = arena_array(arena, sizeof(struct match));
    for (uint32_t path = 1; path < merge->paths->count && query_budget_has_room(0); path++) {
        uint32_t parent = merge->paths->paths[path].parent, function = merge_leaf(merge, path);
        if (is_match[function] && function != merge_leaf(merge, parent) && sizes[path] != 0 &&
            !is_hidden[path])
            g_array_append_vals(matches, &(struct match){path, holds[parent], ids[path], sizes[path]}, 1);
    }
    if (query_budget_has_room(matches->len * sizeof(struct match)))
        g_array_sort(matches, compare_matches);
    return matches;
}

void search_drop_others(struct merge *merge, const bool *is_match)
{
    SCOPED_ARENA(arena);
    const bool *holds = find_holders(&arena, merge, is_match);
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        if (holds[path])
            continue;
        merge_add(merge, path, -merge_self(merge, path), 0);
        merge_add_variance(merge, path, -merge_variance(merge, path));
    }
}
