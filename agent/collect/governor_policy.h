/* The governor's decisions: how to share a budget among functions, and whose turn it is. They depend only on
 * what is passed in, so that tests can run them against a simulated program.
 *
 * Costs are shares of the process's own CPU time. */
#pragma once

#include "record/patches.h"

struct share {
    /* Set by the caller. */
    double paths_cost, flat_cost; /* if it were always at that level */
    double importance;            /* of a precise count, beside the others' */
    bool needs_paths;             /* to be counted at all */
    bool is_new;                  /* so its cost is too uncertain for it to be given paths */
    bool is_rare;                 /* so it has paths whatever they cost */

    /* The decision, which the next one builds on. */
    enum count_level level;
    double duty; /* the part of the time for which it is patched */

    double credit; /* towards its next burst */
};

struct budget {
    double allowed;     /* for all of them */
    double owed;        /* of that, for what has been overspent. Only those that take turns give it up. */
    double paths_part;  /* of that, for those that have paths */
    double switch_cost; /* of one function, if it were switched on and off in every turn */
};

/* The cheapest functions get paths, and the next cheapest an exact count. The rest share what is left so that
 * the sum of their errors is least. Reorders the pointers. */
void policy_share(struct share **shares, size_t count, struct budget budget);

/* Whether a function whose duty is under 1 is to be patched in the next turn. `*load` starts at 0, and adds
 * up the cost of those that are, which is kept from having peaks. */
bool policy_takes_turn(struct share *share, double allowed, double *load, uint64_t *random);
