#include <stdlib.h>

#include "collect/governor_parts.h"

#define MOSTLY_ASLEEP 0.1 /* of a core */
#define TRIALS_PER_TURN 4

struct turn {
    unsigned number; /* in its round */
    double load;
    unsigned trials;
};

static enum count_level level_on_trial(struct governor *governor, struct patched_function *function,
                                       struct turn *turn)
{
    bool is_probed = patched_known(&governor->patched, function)->probes;
    bool is_affordable = governor_can_take_more(governor, is_probed);
    governor->has_trials |= is_affordable;
    /* Some costs cannot be shed, and those must not keep a probe waiting for good. */
    is_affordable |= is_probed && !turn->number && !turn->trials;
    if (function->share.level == LEVEL_PATHS)
        return LEVEL_PATHS;
    /* In a process that mostly sleeps, one turn is too short to measure a probe. */
    function->stays_on = is_probed && governor->busy < MOSTLY_ASLEEP && turn->trials < TRIALS_PER_TURN;
    if (!function->stays_on && (function->has_had_trial || turn->trials == TRIALS_PER_TURN || !is_affordable))
        return LEVEL_OFF;
    turn->trials++;
    function->has_had_trial = true;
    return patched_known(&governor->patched, function)->has_values ? LEVEL_PATHS : LEVEL_FLAT;
}

static enum count_level level_in_turn(struct governor *governor, struct patched_function *function,
                                      struct turn *turn)
{
    struct share *share = &function->share;
    if (!patched_is_wanted(&governor->patched, function))
        return LEVEL_OFF;
    function->has_had_trial &= turn->number > 0;
    if (!function->is_measured)
        return level_on_trial(governor, function, turn);
    if (share->duty < 1 && !policy_takes_turn(share, governor->allowed, &turn->load, &governor->random))
        return LEVEL_OFF;
    if (share->level != LEVEL_PATHS && (share->duty < 1 || !turn->number)) {
        /* So that its first burst is timed, and the rest are evenly spread. */
        function->times_next = function->timing_debt <= 0 || function->timed_part == 1;
        function->timing_debt += function->times_next - function->timed_part;
    }
    return share->level == LEVEL_PATHS ? LEVEL_PATHS : function->times_next ? LEVEL_FLAT : LEVEL_COUNT;
}

static bool takes_turns(const struct patched_function *function)
{
    return function->is_measured ? function->share.duty < 1
                                 : function->share.level != LEVEL_PATHS && !function->stays_on;
}

/* The first turn is for all functions, and the rest for those that take turns. */
void governor_order_round(struct governor *governor)
{
    struct patched *patched = &governor->patched;
    struct patched_function **order = malloc(MAX(patched->count, 1) * sizeof(struct patched_function *));
    size_t count = 0;
    PATCHED_EACH (function, patched) {
        function->may_be_cut = function->ordered_level && !LOAD_RELAXED(function->shown->level);
        if (order && !patched_is_pinned(function))
            order[count++] = function;
    }
    governor->has_trials = false;
    governor->round_ns = 0;
    for (unsigned number = 0; count && (!number || governor->round_ns < MIN(4 * governor->age_ns, ROUND_NS));
         number++) {
        struct turn turn = {.number = number};
        if (number)
            orders_end_turn(&patched->orders);
        /* From a random place, so that none is always the one to give way. */
        for (size_t i = 0, first = random_next(&governor->random) >> 1; i < count; i++) {
            struct patched_function *function = order[(first + i) % count];
            enum count_level level = level_in_turn(governor, function, &turn);
            governor->switches += level != function->ordered_level;
            patched_order_level(patched, function, level);
        }
        size_t all = count;
        for (size_t i = count = 0; i < all; i++)
            if (takes_turns(order[i]) && patched_is_wanted(patched, order[i]))
                order[count++] = order[i];
        governor->round_ns += count ? governor_turn_ns(governor) : 0;
    }
    free(order);
}
