#include "query/flame_graph.h"

#include "base/query_budget.h"
#include "merge/reshape.h"
#include "merge/search.h"
#include "merge/zoom.h"

/* About what is kept for each path, besides the tree. */
#define PATH_BYTES 32

static bool reshape(struct flame_graph *graph, struct arena *arena, bool inverts, const amount **part,
                    GError **error)
{
    const struct merge *from = graph->merge;
    struct merge *into = merge_create(arena, from->frames, NO_FUNCTION, from->metric);
    uint32_t *places = ARENA_NEW(arena, uint32_t, from->paths->count);
    into->counts = from->counts;
    graph->merge = into;
    (inverts ? reshape_invert : reshape_fold_recursion)(from, into, places);
    if (!query_budget_check(0, error))
        return false;
    if (!part)
        return true;
    amount *moved = ARENA_NEW(arena, amount, into->paths->count);
    for (uint32_t path = 1; path < from->paths->count; path++)
        moved[places[path]] += (*part)[path];
    *part = moved;
    return true;
}

bool flame_graph_reshape(struct flame_graph *graph, struct arena *arena, const struct merge *merge,
                         const amount **part, GError **error)
{
    graph->merge = merge;
    return (!graph->is_folded || reshape(graph, arena, false, part, error)) &&
           (!graph->is_inverted || reshape(graph, arena, true, part, error));
}

bool flame_graph_lay_out(struct flame_graph *graph, struct arena *arena, const struct merge *merge,
                         unsigned decimals, const amount **part, GError **error)
{
    if (!flame_graph_reshape(graph, arena, merge, part, error))
        return false;
    merge = graph->merge;
    if (!query_budget_check(merge->paths->count * PATH_BYTES, error))
        return false;
    graph->ids = path_ids_create(merge);
    graph->sizes = merge_sizes(arena, merge);

    uint32_t zoom = 0;
    while (graph->is_zoomed && zoom < merge->paths->count && graph->ids[zoom] != graph->zoom)
        zoom++;
    /* A path that is not there has no value, which is no error. */
    bool is_there = zoom < merge->paths->count;
    size_t max_nodes = is_there ? graph->max_nodes : 1;
    zoom = is_there ? zoom : 0;
    graph->is_hidden = zoom_hide_others(arena, merge, zoom);
    if (graph->has_range && is_there)
        graph->callee_count = zoom_hide_callees(merge, zoom, graph->sizes, graph->range, graph->is_hidden);
    for (uint32_t path = zoom; path && max_nodes < ALL_NODES; path = merge->paths->paths[path].parent)
        max_nodes++;
    graph->tree = tree_build_without(merge, decimals, graph->is_hidden, max_nodes);
    graph->pruned = tree_prune(arena, &graph->tree, max_nodes);
    return query_budget_check(0, error);
}

bool query_flame_graph(const struct query *query, struct flame_graph *graph, GError **error)
{
    struct merge *merge;
    return query_start_merge(query, NULL, &merge, error) &&
           query_fill_merge(query, merge, !graph->is_inverted, error) &&
           flame_graph_lay_out(graph, query->arena, merge, query->decimals, NULL, error);
}

static const uint32_t *find_last_nodes(const struct flame_graph *graph, struct arena *arena)
{
    const struct path_table *paths = graph->merge->paths;
    uint32_t *nodes = ARENA_NEW(arena, uint32_t, paths->count);
    for (size_t i = 1; i < graph->pruned.count; i++)
        nodes[flame_graph_node(graph, i)->path] = i;
    for (uint32_t path = 1; path < paths->count; path++)
        nodes[path] = nodes[path] ? nodes[path] : nodes[paths->paths[path].parent];
    return nodes;
}

/* `matched` is NULL with no search. */
static void sum_pruned(const struct flame_graph *graph, const amount *matched,
                       struct flame_graph_details *details)
{
    const struct path_table *paths = graph->merge->paths;
    struct pruned_callees *pruned = details->pruned;
    for (uint32_t path = 1; path < paths->count; path++) {
        uint32_t node = details->last_nodes[path];
        if (flame_graph_node(graph, node)->path != paths->paths[path].parent || graph->is_hidden[path] ||
            graph->sizes[path] == 0)
            continue;
        pruned[node].node = node;
        pruned[node].callees++;
        pruned[node].size += graph->sizes[path];
        pruned[node].matched += matched ? matched[path] : 0;
    }
    for (size_t node = 0; node < graph->pruned.count; node++)
        if (pruned[node].callees > 0)
            pruned[details->pruned_count++] = pruned[node];
}

struct flame_graph_details flame_graph_find_details(const struct flame_graph *graph, struct arena *arena)
{
    const struct merge *merge = graph->merge;
    struct flame_graph_details details = {find_last_nodes(graph, arena),
                                          .pruned =
                                              ARENA_NEW(arena, struct pruned_callees, graph->pruned.count)};
    const amount *matched = NULL;
    if (graph->search) {
        const bool *is_match = search_functions(arena, merge->functions, graph->search);
        details.matches = search_list(arena, merge, is_match, graph->sizes, graph->ids, graph->is_hidden);
        if (query_budget_has_room(merge->paths->count * sizeof(amount)))
            matched = search_sizes(arena, merge, is_match, graph->sizes);
    }
    sum_pruned(graph, matched, &details);
    return details;
}
