#include "merge/tallies.h"

#include <string.h>

#include "base/query_budget.h"
#include "profile/units.h"

/* Past this many, nodes are flushed to make room. */
#define MANY_NODES (1 << 18)

const char *const tally_clock_names[TALLY_CLOCKS] = {"cpu", "wall"};

enum tally_clock tally_clock_of(const char *metric)
{
    enum tally_clock clock = 0;
    while (clock < TALLY_CLOCKS && strcmp(metric, tally_clock_names[clock]) != 0)
        clock++;
    return clock;
}

enum role {
    ROLE_UNSEEN,
    ROLE_NONE, /* A scope, a marker or an inlined call. */
    ROLE_ANY_CALLER,
    ROLE_CODE,
    ROLE_WATCHED,
    ROLE_COUNTED,
};

struct frame_role {
    enum role role;
    uint32_t function; /* From ROLE_CODE on. */
};

/* Node 0 is the empty path, and a parent comes before its child. */
struct tally_node {
    amount ns[TALLY_CLOCKS]; /* Its own, until a flush adds its children's. */
    amount calls;
    struct frame_role is;
    uint32_t path, parent, first_child, next_sibling;
};

struct tallies tallies_create(struct arena *arena, struct frames *frames)
{
    return (struct tallies){.by_function = arena_array(arena, sizeof(struct tally)),
                            .frames = frames,
                            .nodes = g_array_set_size(arena_array(arena, sizeof(struct tally_node)), 1),
                            .path_nodes = arena_array(arena, sizeof(uint32_t)),
                            .frame_roles = arena_array(arena, sizeof(struct frame_role)),
                            .pending = arena_array(arena, sizeof(uint32_t)),
                            .depths = arena_array(arena, sizeof(uint32_t))};
}

static struct tally_node *node_at(const struct tallies *tallies, uint32_t number)
{
    return &g_array_index(tallies->nodes, struct tally_node, number);
}

static struct tally *tally_of(const struct tallies *tallies, uint32_t function)
{
    return &g_array_index(tallies->by_function, struct tally, function);
}

/* A rollup makes markers and scopes of code that has no symbol, so it is the module that tells code. */
static struct frame_role find_role(struct tallies *tallies, const struct stacks *stacks, uint32_t number)
{
    const struct frame *frame = &stacks->frames[number];
    if (frame->kind == FRAME_MARKER && strcmp(frame->symbol, ANY_CALLER) == 0)
        return (struct frame_role){.role = ROLE_ANY_CALLER};
    if (!frame->module || frame->inlined)
        return (struct frame_role){.role = ROLE_NONE};

    uint32_t function = frames_step(tallies->frames, frames_expand(tallies->frames, stacks, number)).function;
    if (function >= tallies->by_function->len) {
        g_array_set_size(tallies->by_function, function + 1);
        g_array_set_size(tallies->depths, function + 1);
    }
    if (frame_is_counted(frame))
        return (struct frame_role){ROLE_COUNTED, function};
    return (struct frame_role){frame->kind == FRAME_WATCHED ? ROLE_WATCHED : ROLE_CODE, function};
}

static uint32_t add_node(struct tallies *tallies, const struct stacks *stacks, uint32_t parent, uint32_t path)
{
    uint32_t frame = stacks->paths[path].frame, number = tallies->nodes->len;
    struct frame_role *is = &g_array_index(tallies->frame_roles, struct frame_role, frame);
    if (is->role == ROLE_UNSEEN)
        *is = find_role(tallies, stacks, frame);
    struct tally_node node = {
        .is = *is, .path = path, .parent = parent, .next_sibling = node_at(tallies, parent)->first_child};
    g_array_append_val(tallies->nodes, node);
    return node_at(tallies, parent)->first_child = number;
}

/* Climbs to the nearest ancestor that has a node, and makes those on the way back down. */
static uint32_t add_nodes(struct tallies *tallies, const struct stacks *stacks, uint32_t path)
{
    if (tallies->nodes->len > MANY_NODES)
        tallies_flush(tallies);
    uint32_t *numbers = (uint32_t *)tallies->path_nodes->data;
    GArray *pending = g_array_set_size(tallies->pending, 0);
    for (; path != 0 && numbers[path] == 0; path = stacks->paths[path].parent)
        g_array_append_val(pending, path);

    uint32_t number = numbers[path];
    for (size_t i = pending->len; i-- > 0;) {
        path = g_array_index(pending, uint32_t, i);
        number = numbers[path] = add_node(tallies, stacks, number, path);
    }
    return number;
}

/* Valid until the next call. */
static inline struct tally_node *node_of(struct tallies *tallies, const struct stacks *stacks, uint32_t path)
{
    uint32_t number = g_array_index(tallies->path_nodes, uint32_t, path);
    return node_at(tallies, number ? number : add_nodes(tallies, stacks, path));
}

static void use_stacks(struct tallies *tallies, const struct stacks *stacks)
{
    if (tallies->stacks_id == stacks->id && tallies->path_nodes->len == stacks->path_count &&
        tallies->frame_roles->len == stacks->frame_count)
        return;
    tallies_flush(tallies);
    tallies->stacks_id = stacks->id;
    g_array_set_size(tallies->path_nodes, stacks->path_count);
    g_array_set_size(g_array_set_size(tallies->frame_roles, 0), stacks->frame_count);
}

static void add_missed_calls(struct tallies *tallies, const struct stacks *stacks,
                             const struct metric *missed)
{
    for (size_t i = 0; missed && i < missed->count && query_budget_has_room(0); i++) {
        struct frame_role is = node_of(tallies, stacks, missed->path[i])->is;
        if (is.role != ROLE_COUNTED)
            continue;
        struct tally *tally = tally_of(tallies, is.function);
        tally->missed_calls += missed->value[i];
        tally->missed_variance += metric_variance(missed, i);
        tally->has_missed_calls = true;
        if (tallies->observe)
            tallies->observe(tallies->context, is.function, missed->value[i], 0);
    }
}

static const struct metric *find_sum(const struct series *series, const char *name)
{
    const struct metric *metric = series_find_metric(series, name);
    return metric && metric->aggregation == AGGREGATION_SUM ? metric : NULL;
}

static void add_series(struct tallies *tallies, const struct stacks *stacks, const struct series *series)
{
    for (enum tally_clock clock = 0; clock < TALLY_CLOCKS; clock++) {
        const struct metric *time = find_sum(series, tally_clock_names[clock]);
        for (size_t i = 0; time && i < time->count && query_budget_has_room(0); i++)
            node_of(tallies, stacks, time->path[i])->ns[clock] += time->value[i];
    }
    const struct metric *calls = find_sum(series, "calls");
    for (size_t i = 0; calls && i < calls->count && query_budget_has_room(0); i++)
        node_of(tallies, stacks, calls->path[i])->calls += calls->value[i];
    add_missed_calls(tallies, stacks, find_sum(series, MISSED_CALLS_METRIC));
}

void tallies_add_profile(struct tallies *tallies, const struct profile *profile)
{
    if (!profile->stacks)
        return;
    use_stacks(tallies, profile->stacks);
    for (size_t i = 0; i < profile->series_count; i++)
        add_series(tallies, profile->stacks, &profile->series[i]);
}

static void tally_time(struct tallies *tallies, const struct tally_node *node)
{
    struct tally *tally = tally_of(tallies, node->is.function);
    for (enum tally_clock clock = 0; clock < TALLY_CLOCKS; clock++) {
        (node->is.role == ROLE_CODE ? tally->other_ns : tally->counted_ns)[clock] += node->ns[clock];
        tallies->has_hooks |= node->is.role == ROLE_COUNTED && node->ns[clock] != 0;
    }
    if (tallies->observe && node->is.role == ROLE_CODE && node->ns[TALLY_CPU] != 0)
        tallies->observe(tallies->context, node->is.function, 0, node->ns[TALLY_CPU]);
}

/* The node has its children's time. */
static void tally_node(struct tallies *tallies, const struct tally_node *node, bool is_outermost)
{
    struct tally *tally = tally_of(tallies, node->is.function);
    tally->is_watched |= node->is.role == ROLE_WATCHED;
    tally->is_flat |= node_at(tallies, node->parent)->is.role == ROLE_ANY_CALLER;
    tally->is_recursive |= !is_outermost;
    tally->calls += node->calls;
    if (is_outermost)
        tally_time(tallies, node);
    else
        tally->nested_calls += node->calls;
}

static void enter(struct tallies *tallies, const struct tally_node *node)
{
    if (node->is.role >= ROLE_CODE)
        g_array_index(tallies->depths, uint32_t, node->is.function)++;
}

static void leave(struct tallies *tallies, const struct tally_node *node)
{
    if (node->is.role >= ROLE_CODE)
        tally_node(tallies, node, --g_array_index(tallies->depths, uint32_t, node->is.function) == 0);
    for (enum tally_clock clock = 0; clock < TALLY_CLOCKS; clock++)
        node_at(tallies, node->parent)->ns[clock] += node->ns[clock];
    g_array_index(tallies->path_nodes, uint32_t, node->path) = 0;
}

void tallies_flush(struct tallies *tallies)
{
    for (uint32_t number = node_at(tallies, 0)->first_child; number;) {
        enter(tallies, node_at(tallies, number));
        uint32_t next = node_at(tallies, number)->first_child;
        for (; !next && number; number = node_at(tallies, number)->parent) {
            leave(tallies, node_at(tallies, number));
            next = node_at(tallies, number)->next_sibling;
        }
        number = next;
    }
    *node_at(tallies, 0) = (struct tally_node){0};
    g_array_set_size(tallies->nodes, 1);
}
