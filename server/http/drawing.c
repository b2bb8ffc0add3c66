#include "http/drawing.h"

#include "base/allowance.h"
#include "base/json.h"
#include "query/path_ids.h"
#include "query/reshape.h"

#define DEFAULT_NODES 8192
#define DEFAULT_TEXT_NODES 60

bool drawing_open(struct drawing *drawing, const struct request *request, GError **error)
{
    const char *zoom = request_text(request, "zoom");
    *drawing = (struct drawing){.max_nodes = request->as_text ? DEFAULT_TEXT_NODES : DEFAULT_NODES,
                                .is_zoomed = zoom};
    if (zoom && !path_id_parse(zoom, &drawing->zoom))
        return FAIL(error, FAILURE_PARAMETER, "zoom: \"%s\" is not the id of a node", zoom);
    return request_count(request, "max_nodes", &drawing->max_nodes, error) &&
           request_flag(request, "invert", &drawing->is_inverted, error) &&
           request_flag(request, "fold", &drawing->is_folded, error);
}

static bool reshape(struct drawing *drawing, const struct view *view, bool inverts, const amount **part,
                    GError **error)
{
    const struct merge *from = drawing->merge;
    struct merge *into = merge_create(view->arena, from->frames, NO_FUNCTION, from->metric);
    uint32_t *places = ARENA_NEW(view->arena, uint32_t, from->paths->count);
    drawing->merge = into;
    (inverts ? reshape_invert : reshape_fold_recursion)(from, into, places);
    if (!allowance_check(0, error))
        return false;
    if (!part)
        return true;
    amount *moved = ARENA_NEW(view->arena, amount, into->paths->count);
    for (uint32_t path = 1; path < from->paths->count; path++)
        moved[places[path]] += (*part)[path];
    *part = moved;
    return true;
}

bool drawing_lay_out(struct drawing *drawing, const struct view *view, const struct merge *merge,
                     unsigned decimals, const amount **part, GError **error)
{
    drawing->merge = merge;
    if ((drawing->is_folded && !reshape(drawing, view, false, part, error)) ||
        (drawing->is_inverted && !reshape(drawing, view, true, part, error)))
        return false;
    merge = drawing->merge;
    if (!allowance_check(merge->paths->count * sizeof *drawing->ids, error))
        return false;
    drawing->ids = path_ids_create(merge);

    uint32_t zoom = 0;
    while (drawing->is_zoomed && zoom < merge->paths->count && drawing->ids[zoom] != drawing->zoom)
        zoom++;
    /* A path that is not there has no value, which is no error. */
    size_t max_nodes = zoom == merge->paths->count ? 1 : drawing->max_nodes;
    zoom = zoom == merge->paths->count ? 0 : zoom;
    for (uint32_t path = zoom; path && max_nodes < ALL_NODES; path = merge->paths->paths[path].parent)
        max_nodes++;
    drawing->tree = tree_build_zoomed(merge, decimals, zoom, max_nodes);
    drawing->pruned = tree_prune(view->arena, &drawing->tree, max_nodes);
    return allowance_check(0, error);
}

/* Lists the functions of the kept nodes, and returns each function's place in the list, counted from 1. */
static const uint32_t *write_functions(const struct drawing *drawing, const struct view *view)
{
    struct functions *functions = drawing->tree.functions;
    uint32_t *place = ARENA_NEW(view->arena, uint32_t, functions_count(functions));
    GArray *names = arena_array(view->arena, sizeof(const char *));
    GArray *short_names = arena_array(view->arena, sizeof(const char *));
    GArray *modules = arena_array(view->arena, sizeof(const char *));
    for (size_t i = 1; i < drawing->pruned.count; i++) {
        uint32_t function = drawing_node(drawing, i)->function;
        if (place[function])
            continue;
        g_array_append_vals(names, &(const char *){function_name(functions, function)}, 1);
        g_array_append_vals(short_names, &(const char *){function_short_name(functions, function)}, 1);
        g_array_append_vals(modules, &(const char *){function_module(functions, function)}, 1);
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

void drawing_write_shape(const struct drawing *drawing, const struct view *view)
{
    GString *out = view->request->reply;
    json_integer(out, "pruned", drawing->pruned.left_out);
    const uint32_t *place = write_functions(drawing, view);
    json_open_object(out, "nodes");
    JSON_COLUMN (out, "parent", i, drawing->pruned.count)
        json_integer(out, NULL,
                     i == 0 ? -1 : (amount)drawing->pruned.position[drawing_node(drawing, i)->parent]);
    JSON_COLUMN (out, "function", i, drawing->pruned.count)
        json_integer(out, NULL, i == 0 ? -1 : (amount)place[drawing_node(drawing, i)->function] - 1);
    JSON_COLUMN (out, "id", i, drawing->pruned.count) {
        char id[PATH_ID_DIGITS + 1];
        path_id_format(drawing->ids[drawing_node(drawing, i)->path], id);
        json_string(out, NULL, i == 0 ? "" : id);
    }
    JSON_COLUMN (out, "inlined", i, drawing->pruned.count)
        json_bool(out, NULL, drawing_node(drawing, i)->inlined);
}
