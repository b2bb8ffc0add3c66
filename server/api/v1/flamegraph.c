/* GET /flamegraph. */
#include "api/v1/endpoints.h"
#include "api/v1/estimates.h"
#include "api/v1/flame_graph_reply.h"
#include "api/v1/table.h"
#include "base/json.h"

/* Past this depth a line of text gives the depth in figures, instead of more indentation. */
#define MAX_INDENT 40

static void json_flamegraph(const struct query *query, const struct drawing *drawing)
{
    GString *out = query->request->reply;
    const struct tree *tree = &drawing->tree;
    size_t count = drawing->pruned.count;
    drawing_write_shape(drawing, query);
    JSON_COLUMN (out, "self", i, count)
        json_decimal(out, NULL, drawing_node(drawing, i)->self, tree->decimals);
    JSON_COLUMN (out, "total", i, count)
        json_decimal(out, NULL, drawing_node(drawing, i)->total, tree->decimals);
    if (query_is_estimated(query)) {
        JSON_COLUMN (out, "self_interval", i, count)
            json_interval(query, NULL, drawing_node(drawing, i)->self,
                          drawing_node(drawing, i)->self_variance);
        JSON_COLUMN (out, "total_interval", i, count)
            json_interval(query, NULL, drawing_node(drawing, i)->total,
                          drawing_node(drawing, i)->total_variance);
    }
    JSON_COLUMN (out, "calls", i, count)
        json_integer_or_null(out, NULL, drawing_node(drawing, i)->calls.count,
                             drawing_node(drawing, i)->calls.known);
    JSON_COLUMN (out, "partial", i, count)
        json_bool(out, NULL, drawing_node(drawing, i)->calls.partial);
    JSON_COLUMN (out, "counted_total", i, count) {
        const struct node *node = drawing_node(drawing, i);
        if (merge_is(drawing->merge, node->path, MERGED_NESTED))
            json_string(out, NULL, NULL);
        else
            json_counted_total(out, NULL, tree, node->calls, node->counted_total);
    }
    json_close_object(out);
    json_close_object(out);
}

static const char *indented_name(struct arena *arena, const struct tree *tree, const struct node *node)
{
    const char *name = cell_function(arena, tree->functions, node->function, node->inlined);
    if (node->depth > MAX_INDENT)
        return arena_printf(arena, "%*s(%u) %s", 2 * MAX_INDENT, "", node->depth, name);
    return arena_printf(arena, "%*s%s", 2 * ((int)node->depth - 1), "", name);
}

static void text_flamegraph(const struct query *query, const struct drawing *drawing)
{
    const struct tree *tree = &drawing->tree;
    struct pruned_tree pruned = drawing->pruned;
    struct arena *arena = query->arena;
    struct table table = table_create(arena, "rrrrrl");
    TABLE_ADD(&table, "TOTAL", interval_heading(query), "TOTAL%", "SELF", "CALLS", "FUNCTION");
    bool has_partial = false;
    for (size_t i = 1; i < pruned.count; i++) {
        const struct node *node = &tree->nodes[pruned.kept[i]];
        TABLE_ADD(&table, query_cell(query, node->total),
                  cell_interval(query, node->total, node->total_variance),
                  cell_percent(arena, node->total, tree->nodes[0].total), query_cell(query, node->self),
                  cell_calls(arena, node->calls), indented_name(arena, tree, node));
        has_partial |= node->calls.partial;
    }
    table_write(&table, query->request->reply);
    if (has_partial)
        g_string_append(query->request->reply, PARTIAL_NOTE);
    if (query->uncounted->has_any)
        g_string_append(query->request->reply, INHERITED_NOTE);
    if (pruned.left_out > 0)
        g_string_append_printf(query->request->reply,
                               "\n%zu smaller nodes are left out; raise max_nodes to see them.\n",
                               pruned.left_out);
}

bool api_flamegraph(struct request *request, struct arena *arena, GError **error)
{
    struct drawing drawing;
    struct query query;
    struct merge *merge;
    if (!drawing_open(&drawing, request, error) || !query_open(&query, request, arena, error) ||
        !query_start_merge(&query, NULL, &merge, error))
        return false;
    if (request->as_text && drawing.search)
        return FAIL(error, FAILURE_PARAMETER, "search: a tree as text shows no matches; top lists them");
    if (!query_fill_merge(&query, merge, !drawing.is_inverted, error) ||
        !drawing_lay_out(&drawing, &query, merge, query.decimals, NULL, error))
        return false;
    query_write_header(&query, drawing.tree.nodes[0].total, drawing.tree.nodes[0].total_variance);
    (request->as_text ? text_flamegraph : json_flamegraph)(&query, &drawing);
    return true;
}
