/* GET /flamegraph. */
#include "base/json.h"
#include "http/api.h"
#include "http/selection.h"
#include "http/table.h"

#define DEFAULT_NODES 8192
#define DEFAULT_TEXT_NODES 60
/* Past this depth a line of text gives the depth in figures, instead of more indentation. */
#define MAX_INDENT 40

/* Lists the functions of the kept nodes, and returns each function's place in the list, counted from 1. */
static const uint32_t *json_functions(const struct view *view, const struct tree *tree,
                                      struct pruned_tree pruned)
{
    uint32_t *place = ARENA_NEW(view->arena, uint32_t, functions_count(tree->functions));
    GArray *names = arena_array(view->arena, sizeof(const char *));
    GArray *short_names = arena_array(view->arena, sizeof(const char *));
    GArray *modules = arena_array(view->arena, sizeof(const char *));
    for (size_t i = 1; i < pruned.count; i++) {
        uint32_t function = tree->nodes[pruned.kept[i]].function;
        if (place[function])
            continue;
        g_array_append_vals(names, &(const char *){function_name(tree->functions, function)}, 1);
        g_array_append_vals(short_names, &(const char *){function_short_name(tree->functions, function)}, 1);
        g_array_append_vals(modules, &(const char *){function_module(tree->functions, function)}, 1);
        place[function] = names->len;
    }
    GString *out = view->request->reply;
    json_open_object(out, "functions");
    json_strings(out, "name", names);
    json_strings(out, "short_name", short_names);
    json_strings(out, "module", modules);
    json_close_object(out);
    return place;
}

static void json_flamegraph(const struct view *view, const struct tree *tree, struct pruned_tree pruned)
{
    const uint32_t *place = json_functions(view, tree, pruned);
    enum {
        PARENT,
        FUNCTION,
        SELF,
        TOTAL,
        CALLS,
        PARTIAL,
        COUNTED_TOTAL,
        INLINED,
        COLUMNS
    };
    static const char *const names[COLUMNS] = {"parent", "function", "self",          "total",
                                               "calls",  "partial",  "counted_total", "inlined"};

    GString *out = view->request->reply;
    json_open_object(out, "nodes");
    for (int column = 0; column < COLUMNS; column++) {
        json_open_array(out, names[column]);
        for (size_t i = 0; i < pruned.count; i++) {
            const struct node *node = &tree->nodes[pruned.kept[i]];
            if (column == PARENT)
                json_integer(out, NULL, i == 0 ? -1 : (amount)pruned.position[node->parent]);
            else if (column == FUNCTION)
                json_integer(out, NULL, i == 0 ? -1 : (amount)place[node->function] - 1);
            else if (column == CALLS)
                json_integer_or_null(out, NULL, node->calls.count, node->calls.known);
            else if (column == PARTIAL)
                json_bool(out, NULL, node->calls.partial);
            else if (column == COUNTED_TOTAL)
                json_counted_total(out, NULL, tree, node->calls, node->counted_total);
            else if (column == INLINED)
                json_bool(out, NULL, node->inlined);
            else
                json_decimal(out, NULL, column == SELF ? node->self : node->total, tree->decimals);
        }
        json_close_array(out);
    }
    json_close_object(out);
    json_integer(out, "pruned", pruned.left_out);
    json_close_object(out);
}

static const char *indented_name(struct arena *arena, const struct tree *tree, const struct node *node)
{
    const char *name = cell_function(arena, tree->functions, node->function, node->inlined);
    if (node->depth > MAX_INDENT)
        return arena_printf(arena, "%*s(%u) %s", 2 * MAX_INDENT, "", node->depth, name);
    return arena_printf(arena, "%*s%s", 2 * ((int)node->depth - 1), "", name);
}

static void text_flamegraph(const struct view *view, const struct tree *tree, struct pruned_tree pruned)
{
    struct arena *arena = view->arena;
    struct table table = table_create(arena, "rrrrl");
    TABLE_ADD(&table, "TOTAL", "TOTAL%", "SELF", "CALLS", "FUNCTION");
    bool has_partial = false;
    for (size_t i = 1; i < pruned.count; i++) {
        const struct node *node = &tree->nodes[pruned.kept[i]];
        TABLE_ADD(&table, view_cell(view, node->total),
                  cell_percent(arena, node->total, tree->nodes[0].total), view_cell(view, node->self),
                  cell_calls(arena, node->calls), indented_name(arena, tree, node));
        has_partial |= node->calls.partial;
    }
    table_write(&table, view->request->reply);
    if (has_partial)
        g_string_append(view->request->reply, PARTIAL_NOTE);
    if (pruned.left_out > 0)
        g_string_append_printf(view->request->reply,
                               "\n%zu smaller nodes are left out; raise max_nodes to see them.\n",
                               pruned.left_out);
}

bool api_flamegraph(struct request *request, struct arena *arena, GError **error)
{
    size_t max_nodes = request->as_text ? DEFAULT_TEXT_NODES : DEFAULT_NODES;
    struct view view;
    struct merge *merge;
    struct tree tree;
    if (!request_count(request, "max_nodes", &max_nodes, error) || !view_open(&view, request, arena, error) ||
        !view_start_merge(&view, NULL, &merge, error) ||
        !view_build_tree(&view, merge, true, max_nodes, &tree, error))
        return false;
    view_write_header(&view, tree.nodes[0].total);
    (request->as_text ? text_flamegraph : json_flamegraph)(&view, &tree, tree_prune(arena, &tree, max_nodes));
    return true;
}
