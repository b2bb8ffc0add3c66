/* GET /flamegraph. */
#include "api/v1/calls.h"
#include "api/v1/endpoints.h"
#include "api/v1/flame_graph_json.h"
#include "api/v1/parameters.h"

/* Past this depth a line of text gives the depth in figures, instead of more indentation. */
#define MAX_INDENT 40

/* The counts of the patched functions among those that are listed, which are in the order of their nodes. */
static void json_function_counts(const struct reply *reply, const struct flame_graph *graph)
{
    GString *out = reply->out;
    bool *is_listed = ARENA_NEW(reply->arena, bool, functions_count(graph->tree.functions));
    json_open_array(out, "function_counts");
    for (size_t i = 1, place = 0; i < graph->pruned.count; i++) {
        uint32_t function = flame_graph_node(graph, i)->function;
        const struct count *count = counts_of(graph->tree.counts, function);
        if (!is_listed[function] && count->is_patched) {
            json_open_object(out, NULL);
            json_integer(out, "function", place);
            json_function_calls(reply, function, calls_of_count(count));
            json_real(out, "per_call", reply_ns_per_call(reply, function));
            json_close_object(out);
        }
        place += !is_listed[function];
        is_listed[function] = true;
    }
    json_close_array(out);
}

static void json_flamegraph(const struct reply *reply, const struct flame_graph *graph)
{
    GString *out = reply->out;
    const struct tree *tree = &graph->tree;
    size_t count = graph->pruned.count;
    json_flame_graph_shape(graph, reply);
    JSON_COLUMN (out, "self", i, count)
        json_decimal(out, NULL, flame_graph_node(graph, i)->self, tree->decimals);
    JSON_COLUMN (out, "total", i, count)
        json_decimal(out, NULL, flame_graph_node(graph, i)->total, tree->decimals);
    if (query_is_estimated(&reply->query)) {
        JSON_COLUMN (out, "self_interval", i, count)
            json_interval(reply, NULL, flame_graph_node(graph, i)->self,
                          flame_graph_node(graph, i)->self_variance);
        JSON_COLUMN (out, "total_interval", i, count)
            json_interval(reply, NULL, flame_graph_node(graph, i)->total,
                          flame_graph_node(graph, i)->total_variance);
    }
    JSON_COLUMN (out, "calls", i, count)
        json_integer_or_null(out, NULL, flame_graph_node(graph, i)->calls.count,
                             flame_graph_node(graph, i)->calls.known);
    JSON_COLUMN (out, "partial", i, count)
        json_bool(out, NULL, flame_graph_node(graph, i)->calls.partial);
    JSON_COLUMN (out, "counted_total", i, count) {
        const struct node *node = flame_graph_node(graph, i);
        if (merge_is(graph->merge, node->path, MERGED_NESTED))
            json_string(out, NULL, NULL);
        else
            json_counted_total(out, NULL, tree, node->calls, node->counted_total);
    }
    json_close_object(out);
    if (query_has_patched(&reply->query))
        json_function_counts(reply, graph);
    json_close_object(out);
}

static const char *indented_name(struct arena *arena, const struct tree *tree, const struct node *node)
{
    const char *name = cell_function(arena, tree->functions, node->function, node->inlined);
    if (node->depth > MAX_INDENT)
        return arena_printf(arena, "%*s(%u) %s", 2 * MAX_INDENT, "", node->depth, name);
    return arena_printf(arena, "%*s%s", 2 * ((int)node->depth - 1), "", name);
}

static const char *cell_node_calls(const struct reply *reply, const struct flame_graph *graph,
                                   const struct node *node, struct call_notes *notes)
{
    const struct count *count = counts_of(graph->tree.counts, node->function);
    if (node->calls.known || node->inlined || graph->is_inverted)
        return cell_calls(reply->arena, node->calls, notes);
    if (!count->is_patched) {
        call_notes_add_unknown(notes, reply, node->function);
        return cell_calls(reply->arena, node->calls, notes);
    }
    notes->has_function_count = true;
    return arena_printf(reply->arena, "(%s)",
                        cell_function_calls(reply, node->function, calls_of_count(count), notes));
}

static void text_flamegraph(const struct reply *reply, const struct flame_graph *graph)
{
    const struct tree *tree = &graph->tree;
    struct pruned_tree pruned = graph->pruned;
    struct arena *arena = reply->arena;
    struct table table = table_create(arena, "rrrrrl");
    TABLE_ADD(&table, "TOTAL", interval_heading(reply), "TOTAL%", "SELF", "CALLS", "FUNCTION");
    struct call_notes notes = {0};
    for (size_t i = 1; i < pruned.count; i++) {
        const struct node *node = &tree->nodes[pruned.kept[i]];
        TABLE_ADD(&table, cell_amount(reply, node->total),
                  cell_interval(reply, node->total, node->total_variance),
                  cell_percent(arena, node->total, tree->nodes[0].total), cell_amount(reply, node->self),
                  cell_node_calls(reply, graph, node, &notes), indented_name(arena, tree, node));
    }
    table_write(&table, reply->out);
    call_notes_write(notes, reply->out);
    if (reply->query.uncounted->has_any)
        g_string_append(reply->out, INHERITED_NOTE);
    if (pruned.left_out > 0)
        g_string_append_printf(reply->out, "\n%zu smaller nodes are left out; raise max_nodes to see them.\n",
                               pruned.left_out);
}

bool api_flamegraph(struct request *request, struct arena *arena, GError **error)
{
    struct flame_graph graph;
    struct reply reply;
    if (!request_flame_graph(request, &graph, error) || !request_open_reply(request, arena, &reply, error))
        return false;
    if (request->as_text && graph.search)
        return FAIL(error, FAILURE_PARAMETER, "search: a tree as text shows no matches; top lists them");
    if (!query_flame_graph(&reply.query, &graph, error))
        return false;
    reply_write_header(&reply, graph.tree.nodes[0].total, graph.tree.nodes[0].total_variance);
    (request->as_text ? text_flamegraph : json_flamegraph)(&reply, &graph);
    return true;
}
