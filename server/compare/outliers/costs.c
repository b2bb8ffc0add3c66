#include "compare/outliers/costs.h"

#include "base/query_budget.h"

/* Rows wait, since a member's uploads mostly have the same paths and a batch climbs each only once. This is
 * how many may, for all members together. */
#define WAITING_ROWS (1 << 20)

struct row {
    uint32_t path;
    float value;
};

struct node {
    float sum; /* Of the batch that is being added up. */
    bool is_listed;
    bool is_outermost; /* No path above it ends in the same function. */
};

struct reader {
    struct fleet *fleet;
    const struct window *windows;
    struct costs *costs;
    struct merge *merge;
    GArray **waiting; /* By member, of struct row. */
    GArray *nodes;    /* By merged path. */
    GArray *depths;
    GArray *listed; /* The paths of a batch and all above them, each after its parent. */
};

static uint32_t parent_of(const struct reader *reader, uint32_t path)
{
    return reader->merge->paths->paths[path].parent;
}

static void add_new_nodes(struct reader *reader)
{
    g_array_set_size(reader->depths, functions_count(reader->merge->functions));
    for (uint32_t path = reader->nodes->len; path < reader->merge->paths->count && query_budget_has_room(0);
         path++) {
        uint32_t function = merge_leaf(reader->merge, path), depth = 1;
        struct node node = {.is_outermost = true};
        for (uint32_t above = parent_of(reader, path); above && node.is_outermost;
             above = parent_of(reader, above), depth++)
            node.is_outermost = merge_leaf(reader->merge, above) != function;
        uint32_t *least = &g_array_index(reader->depths, uint32_t, function);
        if (node.is_outermost && (*least == 0 || depth < *least))
            *least = depth;
        g_array_append_val(reader->nodes, node);
    }
}

static void list_path(struct reader *reader, uint32_t path)
{
    struct node *nodes = (struct node *)reader->nodes->data;
    size_t count = 0;
    for (uint32_t above = path; !nodes[above].is_listed; above = parent_of(reader, above), count++)
        nodes[above].is_listed = true;
    if (count == 0)
        return;
    g_array_set_size(reader->listed, reader->listed->len + count);
    for (size_t i = 1; i <= count; i++, path = parent_of(reader, path))
        g_array_index(reader->listed, uint32_t, reader->listed->len - i) = path;
}

static void add_batch(struct reader *reader, size_t member)
{
    GArray *rows = reader->waiting[member], *costs = reader->costs->by_member[member];
    add_new_nodes(reader);
    if (!query_budget_check((reader->depths->len - costs->len) * sizeof(struct cost), NULL))
        return;
    struct node *nodes = (struct node *)reader->nodes->data;
    struct cost *by_function = (struct cost *)g_array_set_size(costs, reader->depths->len)->data;
    for (size_t i = 0; i < rows->len; i++) {
        struct row row = g_array_index(rows, struct row, i);
        nodes[row.path].sum += row.value;
        if (row.path)
            by_function[merge_leaf(reader->merge, row.path)].self += row.value;
        list_path(reader, row.path);
    }
    for (size_t i = reader->listed->len; i-- > 0;) {
        uint32_t path = g_array_index(reader->listed, uint32_t, i);
        by_function[merge_leaf(reader->merge, path)].total += nodes[path].is_outermost ? nodes[path].sum : 0;
        nodes[parent_of(reader, path)].sum += nodes[path].sum;
        nodes[path] = (struct node){.is_outermost = nodes[path].is_outermost};
    }
    g_array_set_size(reader->listed, 0);
    g_free(g_array_steal(rows, NULL)); /* A rollup's rows can be far more than its share of the room. */
}

static void add_profile(void *context, const struct profile *profile)
{
    struct reader *reader = context;
    for (size_t i = 0; i < profile->series_count; i++) {
        struct placement at;
        if (!fleet_place(reader->fleet, profile, &profile->series[i], &at) ||
            at.slice < reader->windows[at.member].first || at.slice >= reader->windows[at.member].end)
            continue;
        GArray *rows = reader->waiting[at.member];
        size_t first = rows->len;
        g_array_set_size(rows, first + at.metric->count);
        for (size_t k = 0; k < at.metric->count && query_budget_has_room(0); k++)
            g_array_index(rows, struct row, first + k) =
                (struct row){merge_path(reader->merge, profile->stacks, at.metric->path[k]),
                             (float)((double)at.metric->value[k] * at.weight)};
        if (rows->len > WAITING_ROWS / reader->fleet->members->len)
            add_batch(reader, at.member);
    }
}

bool costs_read(struct arena *arena, struct fleet *fleet, const struct window *windows, struct costs *out,
                GError **error)
{
    SCOPED_ARENA(scratch);
    size_t count = fleet->members->len;
    struct frames *frames = frames_create(arena, fleet->query->resolver);
    *out = (struct costs){frames->functions, .by_member = ARENA_NEW(arena, GArray *, count)};
    struct reader reader = {fleet,
                            windows,
                            out,
                            .merge = merge_create(&scratch, frames, NO_FUNCTION, fleet->query->metric->name),
                            .waiting = ARENA_NEW(&scratch, GArray *, count),
                            .nodes = arena_array(&scratch, sizeof(struct node)),
                            .depths = arena_array(arena, sizeof(uint32_t)),
                            .listed = arena_array(&scratch, sizeof(uint32_t))};
    /* Every climb ends at the empty path. */
    g_array_append_vals(reader.nodes, &(struct node){.is_listed = true}, 1);
    for (size_t i = 0; i < count; i++) {
        out->by_member[i] = arena_array(arena, sizeof(struct cost));
        reader.waiting[i] = arena_array(&scratch, sizeof(struct row));
    }
    if (!fleet_scan(fleet, true, add_profile, &reader, error))
        return false;
    for (size_t i = 0; i < count; i++)
        add_batch(&reader, i);
    out->depths = (const uint32_t *)reader.depths->data;
    return query_budget_check(0, error);
}
