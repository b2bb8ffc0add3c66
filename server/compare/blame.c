#include "compare/blame.h"

#include <math.h>

#include "base/intern.h"
#include "compare/library.h"

/* With no counts, a call is new, or gone, if it costs this many times as much on one side, and chance is no
 * likely reason. */
#define NEW_CALL_RATIO 20
#define NEW_CALL_SAMPLES 5
/* A change is confined to one caller if the others have this much of the cost, and changed far less. */
#define OTHER_CALLERS_SHARE 0.2
#define CONFINED_RATIO 3

struct costs {
    double on[SIDES];
    double calls[SIDES];
};

/* What a path hands down to those below it. */
struct descent {
    uint32_t holder; /* Who has the blame. */
    bool is_direct;  /* No function of the program's own lies between the holder and here. */
    bool is_sealed;  /* The holder keeps all that is below. */
};

struct blamer {
    const struct changes *changes;
    const struct comparison *comparison;
    const bool *is_suspect;
    bool *is_library; /* By function. */
    struct intern_table *edges;
    GArray *edge_costs;
};

/* Of the calls from one function to another, on all paths. */
static struct costs *edge_of(struct blamer *blamer, uint32_t path)
{
    const struct merge *merge = blamer->comparison->merge;
    const uint32_t key[] = {merge_leaf(merge, merge->paths->paths[path].parent), merge_leaf(merge, path)};
    uint32_t number = intern(blamer->edges, key, sizeof key);
    if (number == blamer->edge_costs->len)
        g_array_set_size(blamer->edge_costs, number + 1);
    return &g_array_index(blamer->edge_costs, struct costs, number);
}

static void sum_edges(struct blamer *blamer)
{
    SCOPED_ARENA(scratch);
    const struct comparison *comparison = blamer->comparison;
    size_t count = comparison->merge->paths->count;
    const double exposures[SIDES] = {comparison_exposure(comparison, BASE),
                                     comparison_exposure(comparison, CURRENT)};
    double *calls[SIDES] = {ARENA_NEW(&scratch, double, count), ARENA_NEW(&scratch, double, count)};
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        ledger_add_slice_to(&comparison->calls, slice, calls[comparison_side_of(comparison, slice)]);
    for (uint32_t path = 1; path < count; path++) {
        if (changes_row_of(blamer->changes, path) == NO_ROW || !blamer->changes->is_outermost[path])
            continue;
        struct costs *edge = edge_of(blamer, path);
        for (enum side side = BASE; side < SIDES; side++) {
            edge->on[side] += comparison->totals[side][path];
            edge->calls[side] += calls[side][path] > 0 ? calls[side][path] / exposures[side] : 0;
        }
    }
}

static bool is_new_or_gone(const struct comparison *comparison, struct costs edge)
{
    enum side larger = edge.on[CURRENT] > edge.on[BASE] ? CURRENT : BASE;
    return edge.calls[!larger] == 0 && edge.on[larger] > NEW_CALL_RATIO * edge.on[!larger] &&
           edge.on[larger] * comparison_exposure(comparison, larger) >=
               NEW_CALL_SAMPLES * comparison->quantum;
}

static bool is_confined(const struct change *change, struct costs edge)
{
    struct costs others = {
        .on = {change->cost.rates[BASE] - edge.on[BASE], change->cost.rates[CURRENT] - edge.on[CURRENT]}};
    if (others.on[BASE] < OTHER_CALLERS_SHARE * change->cost.rates[BASE] || others.on[CURRENT] <= 0 ||
        edge.on[BASE] <= 0 || edge.on[CURRENT] <= 0)
        return false;
    return log(others.on[CURRENT] / others.on[BASE]) / log(edge.on[CURRENT] / edge.on[BASE]) <
           1.0 / CONFINED_RATIO;
}

static bool is_by_calls(const struct change *change)
{
    return change->cause == CAUSE_MORE_CALLS || change->cause == CAUSE_FEWER_CALLS;
}

static bool is_edge_by_calls(struct costs edge)
{
    return edge.calls[BASE] > 0 && edge.calls[CURRENT] > 0 &&
           log(edge.calls[CURRENT] / edge.calls[BASE]) / log(edge.on[CURRENT] / edge.on[BASE]) > 0.5;
}

/* A counted function can give a cause, where the code below it cannot. A scope has no symbol, and says little
 * of where the program's own code ends. */
static bool hides_counts(const struct blamer *blamer, const struct change *holder,
                         const struct change *change)
{
    return holder->is_counted && !change->is_counted &&
           function_symbol(blamer->comparison->merge->functions, holder->function);
}

/* Whether a function has changed only as much as the calls of the holder have. */
static bool only_follows(const struct blamer *blamer, const struct change *holder,
                         const struct change *change)
{
    if (!is_by_calls(holder))
        return false;
    struct difference each = comparison_test(blamer->comparison, change->costs, holder->counts, INFINITY,
                                             blamer->comparison->quantum);
    return difference_share(each) * copysign(1, difference_size(change->cost)) < LEAST_CHANGE ||
           each.p_value >= FAMILY_P_VALUE;
}

/* NULL if there is none, or the row has changed the other way, and so not by its doing. */
static const struct change *holder_of(const struct blamer *blamer, struct descent above, uint32_t row)
{
    const struct change *items = blamer->changes->items;
    if (above.holder == NO_ROW ||
        (blamer->is_suspect[row] &&
         difference_size(items[above.holder].cost) * difference_size(items[row].cost) < 0))
        return NULL;
    return &items[above.holder];
}

static struct descent descend(struct blamer *blamer, struct descent above, uint32_t path)
{
    uint32_t row = changes_row_of(blamer->changes, path);
    bool is_library = blamer->is_library[merge_leaf(blamer->comparison->merge, path)];
    if (above.is_sealed || (is_library && above.is_direct))
        return above;
    struct descent passed = {.holder = above.holder};
    if (row == NO_ROW)
        return passed;

    const struct change *change = &blamer->changes->items[row], *holder = holder_of(blamer, above, row);
    bool takes_it =
        blamer->is_suspect[row] && !(holder && above.holder != row && only_follows(blamer, holder, change));
    bool is_holders_call = holder && above.is_direct && !blamer->is_library[holder->function];
    if (blamer->changes->is_outermost[path]) {
        struct costs edge = *edge_of(blamer, path);
        bool is_local = is_confined(change, edge);
        if (takes_it && is_local && is_by_calls(change) && is_edge_by_calls(edge))
            return (struct descent){row, .is_sealed = true};
        if (is_holders_call && (is_local || is_new_or_gone(blamer->comparison, edge)))
            return (struct descent){above.holder, .is_sealed = true};
    }
    if (is_holders_call && hides_counts(blamer, holder, change))
        return above;
    return takes_it ? (struct descent){row, .is_direct = true} : passed;
}

const uint32_t *blame_paths(struct arena *arena, const struct changes *changes, const bool *is_suspect)
{
    SCOPED_ARENA(scratch);
    const struct merge *merge = changes->comparison->merge;
    struct blamer blamer = {changes,
                            changes->comparison,
                            is_suspect,
                            ARENA_NEW(&scratch, bool, functions_count(merge->functions)),
                            intern_table_create(&scratch),
                            arena_array(&scratch, sizeof(struct costs))};
    for (uint32_t function = 0; function < functions_count(merge->functions); function++)
        blamer.is_library[function] = function_is_library(merge->functions, function);
    sum_edges(&blamer);

    struct descent *descents = ARENA_NEW(&scratch, struct descent, merge->paths->count);
    uint32_t *holders = ARENA_NEW(arena, uint32_t, merge->paths->count);
    holders[0] = descents[0].holder = NO_ROW;
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        descents[path] = descend(&blamer, descents[merge->paths->paths[path].parent], path);
        holders[path] = descents[path].holder;
    }
    return holders;
}
