/* https://www.speedscope.app/file-format-schema.json. The profile is "sampled": an "evented" one would be
 * smaller, but has running sums, which lose small weights once they are read as doubles. */
#include "export/export.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

static bool check_not_negative(const struct tree *tree, GError **error)
{
    SCOPED_ARENA(arena);
    for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
        if (node->self >= 0)
            continue;
        const char *name = function_short_name(tree->functions, node->function);
        return FAIL(error, FAILURE_PARAMETER,
                    "speedscope cannot show negative values, and \"%s\" has one; use format=pprof or svg",
                    text_excerpt(&arena, name, strlen(name)));
    }
    return true;
}

/* The functions of a tree, in the order in which they first appear. */
struct frame_list {
    GArray *functions; /* uint32_t. */
    const char **keys; /* By function: its index in the list and a comma, as in a stack's text. */
};

static struct frame_list list_frames(struct arena *arena, const struct tree *tree)
{
    struct frame_list list = {arena_array(arena, sizeof(uint32_t)),
                              ARENA_NEW(arena, const char *, functions_count(tree->functions))};
    for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
        if (list.keys[node->function])
            continue;
        list.keys[node->function] = arena_printf(arena, "%u,", list.functions->len);
        g_array_append_val(list.functions, node->function);
    }
    return list;
}

static void write_frames(const struct tree *tree, struct frame_list list, GString *out)
{
    JSON_COLUMN (out, "frames", i, list.functions->len) {
        uint32_t function = g_array_index(list.functions, uint32_t, i);
        json_open_object(out, NULL);
        json_string(out, "name", function_name(tree->functions, function));
        if (*function_module(tree->functions, function))
            json_string(out, "file", function_module(tree->functions, function));
        json_close_object(out);
    }
}

static bool write_samples(const struct tree *tree, struct frame_list list, const size_t *stack_size,
                          struct output *output, GError **error)
{
    GString *out = output->text;
    g_autoptr(GString) stack = g_string_new(NULL);
    json_open_array(out, "samples");
    for (const struct node *node = tree->nodes + 1; node < tree->nodes + tree->count; node++) {
        g_string_append(g_string_truncate(stack, stack_size[node->parent]), list.keys[node->function]);
        if (node->self == 0)
            continue;
        json_open_array(out, NULL);
        json_close_array(g_string_append_len(out, stack->str, (gssize)stack->len - 1));
        if (!output_flush(output, error))
            return false;
    }
    json_close_array(out);
    return true;
}

static void write_weights(const struct tree *tree, GString *out)
{
    json_open_array(out, "weights");
    for (size_t i = 1; i < tree->count; i++)
        if (tree->nodes[i].self != 0)
            json_decimal(out, NULL, tree->nodes[i].self, tree->decimals);
    json_close_array(out);
}

static const char *speedscope_unit(const char *unit)
{
    return strcmp(unit, "ns") == 0 ? "nanoseconds" : strcmp(unit, "bytes") == 0 ? "bytes" : "none";
}

bool speedscope_write(const struct subject *subject, const struct tree *tree, struct output *output,
                      GError **error)
{
    SCOPED_ARENA(arena);
    GString *out = output->text;
    struct frame_list list = list_frames(&arena, tree);
    size_t *stack_size = ARENA_NEW(&arena, size_t, tree->count), all_stacks_size = 0;
    for (size_t i = 1; i < tree->count; i++) {
        stack_size[i] = stack_size[tree->nodes[i].parent] + strlen(list.keys[tree->nodes[i].function]);
        all_stacks_size += tree->nodes[i].self != 0 ? stack_size[i] : 0;
    }
    if (!check_not_negative(tree, error) || !export_check_size(all_stacks_size, error))
        return false;

    json_open_object(out, NULL);
    json_string(out, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(out, "exporter", "emberline@" EMBERLINE_VERSION);
    json_string(out, "name", subject->title);
    json_open_object(out, "shared");
    write_frames(tree, list, out);
    json_close_object(out);
    json_open_array(out, "profiles");
    json_open_object(out, NULL);
    json_string(out, "type", "sampled");
    json_string(out, "name", arena_printf(&arena, "%s: %s", subject->title, subject->summary));
    json_string(out, "unit", speedscope_unit(subject->unit));
    json_integer(out, "startValue", 0);
    json_decimal(out, "endValue", tree->nodes[0].total, tree->decimals);
    if (!write_samples(tree, list, stack_size, output, error))
        return false;
    write_weights(tree, out);
    json_close_object(out);
    json_close_array(out);
    json_close_object(out);
    return true;
}
