#include "api/v1/flame_graph_reply.h"

#include "base/json.h"
#include "base/query_budget.h"
#include "merge/path_ids.h"
#include "merge/reshape.h"
#include "merge/search.h"

#define DEFAULT_NODES 8192
#define DEFAULT_TEXT_NODES 60
/* About what is kept for each path, besides the tree. */
#define PATH_BYTES 32

bool drawing_open(struct drawing *drawing, const struct request *request, GError **error)
{
    const char *zoom = request_text(request, "zoom");
    *drawing = (struct drawing){.max_nodes = request->as_text ? DEFAULT_TEXT_NODES : DEFAULT_NODES,
                                .is_zoomed = zoom,
                                .has_range = request_text(request, "skip_callees") ||
                                             request_text(request, "max_callees"),
                                .range.count = SIZE_MAX,
                                .search = request_text(request, "search")};
    if (zoom && !path_id_parse(zoom, &drawing->zoom))
        return FAIL(error, FAILURE_PARAMETER, "zoom: \"%s\" is not the id of a node", zoom);
    bool skips = g_strcmp0(request_text(request, "skip_callees"), "0") != 0;
    return request_count(request, "max_nodes", &drawing->max_nodes, error) &&
           (!skips || request_count(request, "skip_callees", &drawing->range.skip, error)) &&
           request_count(request, "max_callees", &drawing->range.count, error) &&
           request_flag(request, "invert", &drawing->is_inverted, error) &&
           request_flag(request, "fold", &drawing->is_folded, error);
}

static bool reshape(struct drawing *drawing, const struct query *query, bool inverts, const amount **part,
                    GError **error)
{
    const struct merge *from = drawing->merge;
    struct merge *into = merge_create(query->arena, from->frames, NO_FUNCTION, from->metric);
    uint32_t *places = ARENA_NEW(query->arena, uint32_t, from->paths->count);
    drawing->merge = into;
    (inverts ? reshape_invert : reshape_fold_recursion)(from, into, places);
    if (!query_budget_check(0, error))
        return false;
    if (!part)
        return true;
    amount *moved = ARENA_NEW(query->arena, amount, into->paths->count);
    for (uint32_t path = 1; path < from->paths->count; path++)
        moved[places[path]] += (*part)[path];
    *part = moved;
    return true;
}

bool drawing_reshape(struct drawing *drawing, const struct query *query, const struct merge *merge,
                     const amount **part, GError **error)
{
    drawing->merge = merge;
    return (!drawing->is_folded || reshape(drawing, query, false, part, error)) &&
           (!drawing->is_inverted || reshape(drawing, query, true, part, error));
}

bool drawing_lay_out(struct drawing *drawing, const struct query *query, const struct merge *merge,
                     unsigned decimals, const amount **part, GError **error)
{
    if (!drawing_reshape(drawing, query, merge, part, error))
        return false;
    merge = drawing->merge;
    if (!query_budget_check(merge->paths->count * PATH_BYTES, error))
        return false;
    drawing->ids = path_ids_create(merge);
    drawing->sizes = merge_sizes(query->arena, merge);

    uint32_t zoom = 0;
    while (drawing->is_zoomed && zoom < merge->paths->count && drawing->ids[zoom] != drawing->zoom)
        zoom++;
    /* A path that is not there has no value, which is no error. */
    bool is_there = zoom < merge->paths->count;
    size_t max_nodes = is_there ? drawing->max_nodes : 1;
    zoom = is_there ? zoom : 0;
    drawing->is_hidden = zoom_hide_others(query->arena, merge, zoom);
    if (drawing->has_range && is_there)
        drawing->callee_count =
            zoom_hide_callees(merge, zoom, drawing->sizes, drawing->range, drawing->is_hidden);
    for (uint32_t path = zoom; path && max_nodes < ALL_NODES; path = merge->paths->paths[path].parent)
        max_nodes++;
    drawing->tree = tree_build_without(merge, decimals, drawing->is_hidden, max_nodes);
    drawing->pruned = tree_prune(query->arena, &drawing->tree, max_nodes);
    return query_budget_check(0, error);
}

/* Lists the functions of the kept nodes, and returns each function's place in the list, counted from 1. */
static const uint32_t *write_functions(const struct drawing *drawing, const struct query *query)
{
    struct functions *functions = drawing->tree.functions;
    uint32_t *place = ARENA_NEW(query->arena, uint32_t, functions_count(functions));
    GArray *names = arena_array(query->arena, sizeof(const char *));
    GArray *short_names = arena_array(query->arena, sizeof(const char *));
    GArray *display_names = arena_array(query->arena, sizeof(const char *));
    GArray *modules = arena_array(query->arena, sizeof(const char *));
    for (size_t i = 1; i < drawing->pruned.count; i++) {
        uint32_t function = drawing_node(drawing, i)->function;
        if (place[function])
            continue;
        g_array_append_vals(names, &(const char *){function_name(functions, function)}, 1);
        g_array_append_vals(short_names, &(const char *){function_short_name(functions, function)}, 1);
        g_array_append_vals(display_names, &(const char *){function_distinct_name(functions, function)}, 1);
        g_array_append_vals(modules, &(const char *){function_module(functions, function)}, 1);
        place[function] = names->len;
    }
    GString *out = query->request->reply;
    json_open_object(out, "functions");
    json_strings(out, "name", names);
    json_strings(out, "short_name", short_names);
    json_strings(out, "display_name", display_names);
    json_strings(out, "module", modules);
    json_close_object(out);
    return place;
}

/* By path: the last node on it that was kept. */
static const uint32_t *find_last_nodes(const struct drawing *drawing, struct arena *arena)
{
    const struct path_table *paths = drawing->merge->paths;
    uint32_t *nodes = ARENA_NEW(arena, uint32_t, paths->count);
    for (size_t i = 1; i < drawing->pruned.count; i++)
        nodes[drawing_node(drawing, i)->path] = i;
    for (uint32_t path = 1; path < paths->count; path++)
        nodes[path] = nodes[path] ? nodes[path] : nodes[paths->paths[path].parent];
    return nodes;
}

/* The callees of a kept node that were pruned. */
struct rest {
    size_t node, callees;
    amount size, matched;
};

/* `matched` is NULL with no search. */
static void write_rests(const struct drawing *drawing, const struct query *query, const uint32_t *last_nodes,
                        const amount *matched)
{
    const struct path_table *paths = drawing->merge->paths;
    struct rest *rests = ARENA_NEW(query->arena, struct rest, drawing->pruned.count);
    for (uint32_t path = 1; path < paths->count; path++) {
        uint32_t node = last_nodes[path];
        if (drawing_node(drawing, node)->path != paths->paths[path].parent || drawing->is_hidden[path] ||
            drawing->sizes[path] == 0)
            continue;
        rests[node].node = node;
        rests[node].callees++;
        rests[node].size += drawing->sizes[path];
        rests[node].matched += matched ? matched[path] : 0;
    }
    size_t count = 0;
    for (size_t node = 0; node < drawing->pruned.count; node++)
        if (rests[node].callees > 0)
            rests[count++] = rests[node];

    GString *out = query->request->reply;
    json_open_object(out, "pruned_callees");
    JSON_COLUMN (out, "node", i, count)
        json_integer(out, NULL, rests[i].node);
    JSON_COLUMN (out, "count", i, count)
        json_integer(out, NULL, rests[i].callees);
    JSON_COLUMN (out, "size", i, count)
        json_decimal(out, NULL, rests[i].size, drawing->tree.decimals);
    JSON_COLUMN (out, "matched", i, count)
        json_decimal(out, NULL, rests[i].matched, drawing->tree.decimals);
    json_close_object(out);
}

static void json_path_id(GString *out, uint64_t id)
{
    char text[PATH_ID_DIGITS + 1];
    path_id_format(id, text);
    json_string(out, NULL, text);
}

/* Returns what search_sizes does. */
static const amount *write_matches(const struct drawing *drawing, const struct query *query,
                                   const uint32_t *last_nodes)
{
    const struct merge *merge = drawing->merge;
    const bool *is_match = search_functions(query->arena, merge->functions, drawing->search);
    const GArray *list =
        search_list(query->arena, merge, is_match, drawing->sizes, drawing->ids, drawing->is_hidden);
    const struct match *matches = (const struct match *)list->data;
    size_t listed = MIN(list->len, drawing->max_nodes);

    GString *out = query->request->reply;
    json_open_object(out, "matches");
    json_integer(out, "count", list->len);
    JSON_COLUMN (out, "id", i, listed)
        json_path_id(out, matches[i].id);
    JSON_COLUMN (out, "node", i, listed)
        json_integer(out, NULL, last_nodes[matches[i].path]);
    json_close_object(out);
    if (!query_budget_has_room(merge->paths->count * sizeof(amount)))
        return NULL;
    return search_sizes(query->arena, merge, is_match, drawing->sizes);
}

void drawing_write_shape(const struct drawing *drawing, const struct query *query)
{
    GString *out = query->request->reply;
    json_integer(out, "pruned", drawing->pruned.left_out);
    if (drawing->has_range)
        json_integer(out, "callee_count", drawing->callee_count);
    const uint32_t *last_nodes = find_last_nodes(drawing, query->arena);
    write_rests(drawing, query, last_nodes,
                drawing->search ? write_matches(drawing, query, last_nodes) : NULL);
    const uint32_t *place = write_functions(drawing, query);
    json_open_object(out, "nodes");
    JSON_COLUMN (out, "parent", i, drawing->pruned.count)
        json_integer(out, NULL,
                     i == 0 ? -1 : (amount)drawing->pruned.position[drawing_node(drawing, i)->parent]);
    JSON_COLUMN (out, "function", i, drawing->pruned.count)
        json_integer(out, NULL, i == 0 ? -1 : (amount)place[drawing_node(drawing, i)->function] - 1);
    JSON_COLUMN (out, "id", i, drawing->pruned.count) {
        if (i == 0)
            json_string(out, NULL, "");
        else
            json_path_id(out, drawing->ids[drawing_node(drawing, i)->path]);
    }
    JSON_COLUMN (out, "inlined", i, drawing->pruned.count)
        json_bool(out, NULL, drawing_node(drawing, i)->inlined);
}
