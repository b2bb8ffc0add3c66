#include "api/v1/flame_graph_json.h"

#include "merge/search.h"
#include "merge/zoom.h"

#define DEFAULT_NODES 8192
#define DEFAULT_TEXT_NODES 60

bool request_flame_graph(const struct request *request, struct flame_graph *graph, GError **error)
{
    const char *zoom = request_text(request, "zoom");
    *graph = (struct flame_graph){.max_nodes = request->as_text ? DEFAULT_TEXT_NODES : DEFAULT_NODES,
                                  .is_zoomed = zoom,
                                  .has_range = request_text(request, "skip_callees") ||
                                               request_text(request, "max_callees"),
                                  .range.count = SIZE_MAX,
                                  .search = request_text(request, "search")};
    if (zoom && !path_id_parse(zoom, &graph->zoom))
        return FAIL(error, FAILURE_PARAMETER, "zoom: \"%s\" is not the id of a node", zoom);
    bool skips = g_strcmp0(request_text(request, "skip_callees"), "0") != 0;
    return request_count(request, "max_nodes", &graph->max_nodes, error) &&
           (!skips || request_count(request, "skip_callees", &graph->range.skip, error)) &&
           request_count(request, "max_callees", &graph->range.count, error) &&
           request_flag(request, "invert", &graph->is_inverted, error) &&
           request_flag(request, "fold", &graph->is_folded, error);
}

/* Lists the functions of the kept nodes, and returns each function's place in the list, counted from 1. */
static const uint32_t *write_functions(const struct flame_graph *graph, const struct reply *reply)
{
    struct functions *functions = graph->tree.functions;
    uint32_t *place = ARENA_NEW(reply->arena, uint32_t, functions_count(functions));
    GArray *names = arena_array(reply->arena, sizeof(const char *));
    GArray *short_names = arena_array(reply->arena, sizeof(const char *));
    GArray *display_names = arena_array(reply->arena, sizeof(const char *));
    GArray *modules = arena_array(reply->arena, sizeof(const char *));
    for (size_t i = 1; i < graph->pruned.count; i++) {
        uint32_t function = flame_graph_node(graph, i)->function;
        if (place[function])
            continue;
        g_array_append_vals(names, &(const char *){function_name(functions, function)}, 1);
        g_array_append_vals(short_names, &(const char *){function_short_name(functions, function)}, 1);
        g_array_append_vals(display_names, &(const char *){function_distinct_name(functions, function)}, 1);
        g_array_append_vals(modules, &(const char *){function_module(functions, function)}, 1);
        place[function] = names->len;
    }
    GString *out = reply->out;
    json_open_object(out, "functions");
    json_strings(out, "name", names);
    json_strings(out, "short_name", short_names);
    json_strings(out, "display_name", display_names);
    json_strings(out, "module", modules);
    json_close_object(out);
    return place;
}

static void json_path_id(GString *out, uint64_t id)
{
    char text[PATH_ID_DIGITS + 1];
    path_id_format(id, text);
    json_string(out, NULL, text);
}

static void write_matches(GString *out, const struct flame_graph *graph,
                          const struct flame_graph_details *details)
{
    const struct match *matches = (const struct match *)details->matches->data;
    size_t listed = MIN(details->matches->len, graph->max_nodes);
    json_open_object(out, "matches");
    json_integer(out, "count", details->matches->len);
    JSON_COLUMN (out, "id", i, listed)
        json_path_id(out, matches[i].id);
    JSON_COLUMN (out, "node", i, listed)
        json_integer(out, NULL, details->last_nodes[matches[i].path]);
    json_close_object(out);
}

static void write_pruned(GString *out, const struct flame_graph_details *details, unsigned decimals)
{
    json_open_object(out, "pruned_callees");
    JSON_COLUMN (out, "node", i, details->pruned_count)
        json_integer(out, NULL, details->pruned[i].node);
    JSON_COLUMN (out, "count", i, details->pruned_count)
        json_integer(out, NULL, details->pruned[i].callees);
    JSON_COLUMN (out, "size", i, details->pruned_count)
        json_decimal(out, NULL, details->pruned[i].size, decimals);
    JSON_COLUMN (out, "matched", i, details->pruned_count)
        json_decimal(out, NULL, details->pruned[i].matched, decimals);
    json_close_object(out);
}

void json_flame_graph_shape(const struct flame_graph *graph, const struct reply *reply)
{
    GString *out = reply->out;
    json_integer(out, "pruned", graph->pruned.left_out);
    if (graph->has_range)
        json_integer(out, "callee_count", graph->callee_count);
    struct flame_graph_details details = flame_graph_find_details(graph, reply->arena);
    if (details.matches)
        write_matches(out, graph, &details);
    write_pruned(out, &details, graph->tree.decimals);
    const uint32_t *place = write_functions(graph, reply);
    json_open_object(out, "nodes");
    JSON_COLUMN (out, "parent", i, graph->pruned.count)
        json_integer(out, NULL,
                     i == 0 ? -1 : (amount)graph->pruned.position[flame_graph_node(graph, i)->parent]);
    JSON_COLUMN (out, "function", i, graph->pruned.count)
        json_integer(out, NULL, i == 0 ? -1 : (amount)place[flame_graph_node(graph, i)->function] - 1);
    JSON_COLUMN (out, "id", i, graph->pruned.count) {
        if (i == 0)
            json_string(out, NULL, "");
        else
            json_path_id(out, graph->ids[flame_graph_node(graph, i)->path]);
    }
    JSON_COLUMN (out, "inlined", i, graph->pruned.count)
        json_bool(out, NULL, flame_graph_node(graph, i)->inlined);
}
