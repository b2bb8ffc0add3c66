#include "export/export.h"

#include <string.h>

#include "base/query_budget.h"

bool folded_write(const struct subject *subject, const struct tree *tree, struct output *output,
                  GError **error)
{
    SCOPED_ARENA(arena);
    GString *out = output->text;
    size_t *path_size = ARENA_NEW(&arena, size_t, tree->count); /* With a separator after each name. */
    size_t text_size = 0, longest_size = 0;
    for (size_t i = 1; i < tree->count; i++) {
        const struct node *node = &tree->nodes[i];
        path_size[i] = path_size[node->parent] + strlen(function_name(tree->functions, node->function)) + 1;
        text_size += node->self != 0 ? path_size[i] : 0;
        longest_size = MAX(longest_size, path_size[i]);
    }
    if (!export_check_size(text_size, error) || !query_budget_check(2 * longest_size, error))
        return false;

    if (subject->is_partial)
        g_string_append_printf(out, "# %s.\n", subject->summary);
    GString *path = arena_string(&arena);
    for (size_t i = 1; i < tree->count; i++) {
        const struct node *node = &tree->nodes[i];
        g_string_append(g_string_truncate(path, path_size[node->parent]),
                        function_name(tree->functions, node->function));
        g_strdelimit(path->str + path_size[node->parent], ";", ':');
        if (node->self != 0) {
            /* A line that starts with "# " is a comment. */
            bool hides = path->str[0] == '#' && (path->str[1] == ' ' || path->len == 1);
            g_string_append_len(g_string_append(out, hides ? "\\x23" : ""), path->str + hides,
                                (gssize)path->len - hides);
            g_string_append_c(out, ' ');
            amount_append(out, node->self, tree->decimals);
            g_string_append_c(out, '\n');
        }
        g_string_append_c(path, ';');
        if (!output_flush(output, error))
            return false;
    }
    return true;
}
