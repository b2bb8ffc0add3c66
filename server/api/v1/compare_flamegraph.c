/* GET /compare/flamegraph. */
#include <math.h>

#include "api/v1/endpoints.h"
#include "api/v1/flame_graph_json.h"
#include "api/v1/sides.h"

/* Rates are rounded to this many places, so that a node's parts add up exactly. */
#define DECIMALS 6

static amount rounded(double rate)
{
    return (amount)round(rate * (double)amount_power_of_ten(DECIMALS));
}

bool api_compare_flamegraph(struct request *request, struct arena *arena, GError **error)
{
    struct flame_graph graph;
    struct reply reply;
    struct sides sides;
    if (!request_flame_graph(request, &graph, error) ||
        !request_open_sides(request, arena, &reply, &sides, error) || !sides_compare(&sides, false, error))
        return false;

    /* The tree is that of both sides together, so that what has gone still has room. */
    const struct comparison *comparison = sides.comparison;
    amount *own = ARENA_NEW(arena, amount, comparison->merge->paths->count);
    for (uint32_t path = 1; path < comparison->merge->paths->count; path++) {
        own[path] = rounded(comparison->selves[BASE][path]);
        merge_add(comparison->merge, path, own[path] + rounded(comparison->selves[CURRENT][path]), 0);
    }
    const amount *base_selves = own;
    if (!flame_graph_lay_out(&graph, arena, comparison->merge, DECIMALS, &base_selves, error))
        return false;
    const struct path_table *paths = graph.merge->paths;
    amount *base_totals = ARENA_NEW(arena, amount, paths->count);
    for (uint32_t path = paths->count - 1; path > 0; path--)
        base_totals[paths->paths[path].parent] += base_totals[path] += base_selves[path];

    GString *out = request->reply;
    sides_write_header(out, &sides);
    json_flame_graph_shape(&graph, &reply);
    JSON_COLUMN (out, "base_self", i, graph.pruned.count)
        json_decimal(out, NULL, base_selves[flame_graph_node(&graph, i)->path], DECIMALS);
    JSON_COLUMN (out, "base_total", i, graph.pruned.count)
        json_decimal(out, NULL, base_totals[flame_graph_node(&graph, i)->path], DECIMALS);
    JSON_COLUMN (out, "self", i, graph.pruned.count)
        json_decimal(out, NULL,
                     flame_graph_node(&graph, i)->self - base_selves[flame_graph_node(&graph, i)->path],
                     DECIMALS);
    JSON_COLUMN (out, "total", i, graph.pruned.count)
        json_decimal(out, NULL,
                     flame_graph_node(&graph, i)->total - base_totals[flame_graph_node(&graph, i)->path],
                     DECIMALS);
    json_close_object(out);
    json_close_object(out);
    return true;
}
