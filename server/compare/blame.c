#include "compare/blame.h"

#include <math.h>

/* With no counts, a call is new, or gone, if it costs this many times as much on one side, and chance is no
 * likely reason. */
#define NEW_CALL_RATIO 200
#define NEW_CALL_SAMPLES 5
/* A change is confined to one caller if the others have this much of the cost, and changed far less. */
#define OTHER_CALLERS_SHARE 0.2
#define CONFINED_RATIO 3

/* What a path hands down to those below it. */
struct path_blame {
    uint32_t holder; /* Who has the blame. */
    bool is_direct;  /* No function of the program's own lies between the holder and here. */
    /* Unless it is 0, the holder keeps all below that has not grown as much as this. See growth_of. */
    double threshold;
};

/* The last answer of only_follows for a row. Its paths mostly have one holder. */
struct following {
    const struct change *holder;
    bool follows;
};

struct blamer {
    const struct changes *changes;
    const struct comparison *comparison;
    const struct edges *edges;
    const bool *is_suspect, *is_spread_below, *is_spread_above; /* By row, as is the next. */
    struct following *followings;
};

/* Of its cost, or of its own code if that says more. */
static double growth_of(const struct change *change)
{
    double cost = growth(change->cost.rates), self = growth(change->self.rates);
    return change_is_significant(change, MEASURE_SELF) && self / cost > 1 ? self : cost;
}

static bool is_new_or_gone(const struct comparison *comparison, const struct edge *edge)
{
    enum side larger = edge->costs[CURRENT] > edge->costs[BASE] ? CURRENT : BASE;
    return edge->calls[!larger] == 0 && edge->costs[larger] > NEW_CALL_RATIO * edge->costs[!larger] &&
           comparison_samples(comparison, larger, edge->costs[larger]) >= NEW_CALL_SAMPLES;
}

/* Whether its own code accounts for that much of a change. */
static bool is_in_own_code(const struct change *change, double share, const struct change *whole)
{
    return change_is_significant(change, MEASURE_SELF) &&
           difference_size(change->self) / difference_size(whole->cost) > share;
}

static bool is_confined(const struct change *change, const struct edge *edge)
{
    bool by_self = is_in_own_code(change, 0.5, change);
    const double *all = by_self ? change->self.rates : change->cost.rates,
                 *own = by_self ? edge->selves : edge->costs,
                 others[] = {all[BASE] - own[BASE], all[CURRENT] - own[CURRENT]};
    if (others[BASE] < OTHER_CALLERS_SHARE * all[BASE] || others[CURRENT] <= 0 || own[BASE] <= 0 ||
        own[CURRENT] <= 0)
        return false;
    return growth(others) / growth(own) < 1.0 / CONFINED_RATIO;
}

static bool is_edge_by_calls(const struct edge *edge)
{
    return edge->calls[BASE] > 0 && edge->calls[CURRENT] > 0 &&
           growth(edge->calls) / growth(edge->costs) > 0.5;
}

/* Whether a function has changed only as much as the holder's calls have, or as all else below the holder. */
static bool only_follows(struct blamer *blamer, const struct change *holder, uint32_t row)
{
    const struct comparison *comparison = blamer->comparison;
    const struct change *change = &blamer->changes->items[row];
    /* Being called more is a cause of its own. */
    if (!change_is_by_calls(holder) &&
        (change_is_by_calls(change) || !blamer->is_spread_below[holder - blamer->changes->items]))
        return false;
    struct following *last = &blamer->followings[row];
    if (last->holder != holder) {
        bool by_calls = change_is_by_calls(holder);
        struct sampling sampling = {.quantum = comparison->sampling.quantum, .whole = by_calls ? 0 : 1};
        struct difference each = difference_of_means(comparison, change->costs,
                                                     by_calls ? holder->counts : holder->costs, sampling);
        double beyond = difference_share(each) * copysign(1, difference_size(change->cost));
        bool is_mostly_own =
            growth(by_calls ? holder->calls : holder->cost.rates) / growth_of(change) < 0.5 ||
            (!by_calls && is_in_own_code(change, MOST_SINGLE_SHARE, holder));
        bool is_surely_beyond =
            beyond >= comparison->least_change && each.p_value * change->tests < FAMILY_P_VALUE;
        *last = (struct following){holder, !is_mostly_own && !is_surely_beyond};
    }
    return last->follows;
}

/* NULL if there is none, or the row has changed the other way, and so not by its doing. */
static const struct change *holder_of(const struct blamer *blamer, struct path_blame above, uint32_t row)
{
    const struct change *items = blamer->changes->items;
    if (above.holder == NO_ROW ||
        (blamer->is_suspect[row] &&
         difference_size(items[above.holder].cost) * difference_size(items[row].cost) < 0))
        return NULL;
    return &items[above.holder];
}

/* A shared function can change under one caller alone because only that one leads to the real cause. */
static bool passes_threshold(const struct blamer *blamer, struct path_blame above, uint32_t row)
{
    const struct change *change = row == NO_ROW ? NULL : &blamer->changes->items[row];
    return change && blamer->is_suspect[row] && !blamer->edges->is_third_party[change->function] &&
           isfinite(growth_of(change)) && growth_of(change) / above.threshold >= 0.9;
}

static struct path_blame descend(struct blamer *blamer, struct path_blame above, uint32_t path)
{
    const bool *is_third_party = blamer->edges->is_third_party;
    uint32_t row = changes_row_of(blamer->changes, path);
    bool is_holders_third_party =
        above.is_direct && is_third_party[merge_leaf(blamer->comparison->merge, path)];
    if ((above.threshold != 0 && !passes_threshold(blamer, above, row)) ||
        (is_holders_third_party && (row == NO_ROW || !blamer->is_spread_above[row])))
        return above;
    struct path_blame passed = {.holder = above.holder, .is_direct = is_holders_third_party};
    if (row == NO_ROW)
        return passed;

    const struct change *change = &blamer->changes->items[row], *holder = holder_of(blamer, above, row);
    bool takes_it =
        blamer->is_suspect[row] && !(holder && above.holder != row && only_follows(blamer, holder, row));
    if (blamer->changes->is_outermost[path]) {
        const struct edge *edge = &blamer->edges->items[blamer->edges->by_path[path]];
        bool is_local = is_confined(change, edge);
        if (takes_it && is_local && change_is_by_calls(change) && is_edge_by_calls(edge))
            return (struct path_blame){row, .threshold = INFINITY};
        if (holder && above.is_direct && !is_third_party[holder->function] &&
            (is_local || is_new_or_gone(blamer->comparison, edge)))
            return (struct path_blame){above.holder, .threshold = is_local ? growth(edge->costs) : INFINITY};
    }
    return takes_it ? (struct path_blame){row, .is_direct = true} : passed;
}

struct blame blame_paths(struct arena *arena, const struct changes *changes, const struct edges *edges,
                         const bool *is_suspect)
{
    SCOPED_ARENA(scratch);
    const struct merge *merge = changes->comparison->merge;
    struct blamer blamer = {changes,
                            changes->comparison,
                            edges,
                            is_suspect,
                            edges_find_spread_below(&scratch, edges, changes, is_suspect),
                            edges_find_spread_above(arena, edges, changes),
                            ARENA_NEW(&scratch, struct following, changes->count)};
    struct path_blame *by_path = ARENA_NEW(&scratch, struct path_blame, merge->paths->count);
    uint32_t *holders = ARENA_NEW(arena, uint32_t, merge->paths->count);
    holders[0] = by_path[0].holder = NO_ROW;
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        by_path[path] = descend(&blamer, by_path[merge->paths->paths[path].parent], path);
        holders[path] = by_path[path].holder;
    }
    return (struct blame){holders, blamer.is_spread_above};
}
