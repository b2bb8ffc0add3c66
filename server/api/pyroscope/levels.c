#include "api/pyroscope/levels.h"

/* Names are all that the protocol has to say it with. */
#define PARTIAL_MARK " (partial)"

enum {
    ROOT_NAME_INDEX,
    PRUNED_NAME_INDEX
};

struct row {
    GArray *values; /* int64_t. */
    int64_t end;
};

struct layout {
    struct arena *arena;
    const struct tree *tree;
    bool is_partial;
    amount scale;
    GArray *rows, *names;
    uint32_t *name_of; /* By function; 0 until it has one. */
    int64_t max_self;
};

static bool check_values(const struct layout *layout, GError **error)
{
    if (layout->tree->has_negatives)
        return FAIL(error, FAILURE_PARAMETER,
                    "the selection has negative values, which this flame graph cannot show");
    return layout->tree->nodes[0].total / layout->scale < INT64_MAX ||
           FAIL(error, FAILURE_TOO_LARGE,
                "the total is 2^63 or more, which this flame graph cannot hold; select less");
}

/* Edges are rounded rather than widths, so that children stay inside their parent and fill it. */
static int64_t edge(const struct layout *layout, amount position)
{
    return (int64_t)((position + layout->scale / 2) / layout->scale);
}

/* A bar of no width is left out, since its position would not say whose child it is. */
static void add_bar(struct layout *layout, size_t depth, amount start, amount total, amount self,
                    uint32_t name)
{
    int64_t left = edge(layout, start), right = edge(layout, start + total);
    if (left == right)
        return;
    if (depth == layout->rows->len)
        g_array_append_vals(layout->rows, &(struct row){.values = arena_array(layout->arena, sizeof left)},
                            1);
    struct row *row = &g_array_index(layout->rows, struct row, depth);
    int64_t own = edge(layout, start + self) - left, bar[] = {left - row->end, right - left, own, name};
    g_array_append_vals(row->values, bar, G_N_ELEMENTS(bar));
    row->end = right;
    layout->max_self = MAX(layout->max_self, own);
}

static uint32_t name_index(struct layout *layout, uint32_t function)
{
    if (function == NO_FUNCTION)
        return ROOT_NAME_INDEX;
    if (layout->name_of[function] == 0) {
        layout->name_of[function] = layout->names->len;
        const char *name = function_name(layout->tree->functions, function);
        if (layout->is_partial && function_is_partial(layout->tree->functions, function))
            name = arena_printf(layout->arena, "%s" PARTIAL_MARK, name);
        g_array_append_val(layout->names, name);
    }
    return layout->name_of[function];
}

/* Within a bar comes first its own value, then what was pruned, then its children. */
static void add_bars(struct layout *layout, struct pruned_tree pruned)
{
    SCOPED_ARENA(scratch);
    const struct node *nodes = layout->tree->nodes;
    amount *children = ARENA_NEW(&scratch, amount, pruned.count);
    for (size_t i = 1; i < pruned.count; i++)
        children[pruned.position[nodes[pruned.kept[i]].parent]] += nodes[pruned.kept[i]].total;

    amount *next_child = ARENA_NEW(&scratch, amount, pruned.count);
    for (size_t i = 0; i < pruned.count; i++) {
        const struct node *node = &nodes[pruned.kept[i]];
        amount *next = &next_child[pruned.position[node->parent]];
        amount start = *next, lost = node->total - node->self - children[i];
        *next += node->total;
        next_child[i] = start + node->self + lost;
        add_bar(layout, node->depth, start, node->total, node->self, name_index(layout, node->function));
        add_bar(layout, node->depth + 1, start + node->self, lost, lost, PRUNED_NAME_INDEX);
    }
}

static Pyro__FlameGraph *build_message(const struct layout *layout)
{
    Pyro__FlameGraph *graph = ARENA_NEW(layout->arena, Pyro__FlameGraph, 1);
    pyro__flame_graph__init(graph);
    graph->n_names = layout->names->len;
    graph->names = (char **)layout->names->data;
    graph->total = edge(layout, layout->tree->nodes[0].total);
    graph->max_self = layout->max_self;
    graph->n_levels = layout->rows->len;
    graph->levels = ARENA_NEW(layout->arena, Pyro__Level *, graph->n_levels);
    for (size_t i = 0; i < graph->n_levels; i++) {
        const GArray *values = g_array_index(layout->rows, struct row, i).values;
        pyro__level__init(graph->levels[i] = ARENA_NEW(layout->arena, Pyro__Level, 1));
        graph->levels[i]->n_values = values->len;
        graph->levels[i]->values = (int64_t *)values->data;
    }
    return graph;
}

bool levels_build(struct arena *arena, const struct tree *tree, size_t max_nodes, bool is_partial,
                  Pyro__FlameGraph **out, GError **error)
{
    const char *const first_names[] = {
        [ROOT_NAME_INDEX] = is_partial ? "total" PARTIAL_MARK : "total", [PRUNED_NAME_INDEX] = PRUNED_NAME};
    struct layout layout = {.arena = arena,
                            .tree = tree,
                            .is_partial = is_partial,
                            .scale = amount_power_of_ten(tree->decimals),
                            .rows = arena_array(arena, sizeof(struct row)),
                            .names = arena_array(arena, sizeof(const char *)),
                            .name_of = ARENA_NEW(arena, uint32_t, functions_count(tree->functions))};
    if (!check_values(&layout, error))
        return false;
    g_array_append_vals(layout.names, first_names, G_N_ELEMENTS(first_names));
    add_bars(&layout, tree_prune(arena, tree, max_nodes));
    *out = layout.rows->len > 0 ? build_message(&layout) : NULL;
    return true;
}
