#include "collect/governor_policy.h"

#include <stdlib.h>

/* A function keeps its level, or an exact count, until it costs this much more than would have got it that.
 */
#define HYSTERESIS 1.5
/* No turn costs more than this many times the budget, unless one function does by itself. */
#define PEAK 2.5
/* How far a debt or a credit changes the duties. */
#define LEAST_KEPT 0.125
#define MOST_KEPT 1.25
#define MOST_DUTY_IN_TURNS 0.9

static double rank_for_paths(const struct share *share)
{
    return share->paths_cost / (share->level == LEVEL_PATHS && share->duty == 1 ? HYSTERESIS : 1);
}

static int compare_ranks(const void *left, const void *right)
{
    double a = rank_for_paths(*(struct share *const *)left),
           b = rank_for_paths(*(struct share *const *)right);
    return (a > b) - (a < b);
}

static double cost_when_on(const struct share *share)
{
    return share->needs_paths ? share->paths_cost : share->flat_cost;
}

/* With no libm. A few digits will do. */
static double square_root(double number)
{
    union {
        double value;
        uint64_t bits;
    } root = {number};
    root.bits = (root.bits >> 1) + ((uint64_t)1023 << 51);
    return (root.value + number / root.value) / 2;
}

/* A count's variance goes as 1 / duty, and its cost as the duty. The best duties therefore go as the root of
 * importance over cost, and `generosity` is the factor. */
static double duty_at(const struct share *share, struct budget budget, double generosity)
{
    double cost = cost_when_on(share),
           duty = generosity * square_root(share->importance / (cost + budget.switch_cost));
    /* At the best duty, what is left of the error weighs as much as the cost. An exact count has none left.
     */
    bool is_exact = cost <= 2 * duty * (cost + budget.switch_cost) * (share->duty == 1 ? HYSTERESIS : 1);
    return is_exact ? 1 : duty;
}

static double cost_at(struct share *const *shares, size_t count, struct budget budget, double generosity)
{
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        double duty = duty_at(shares[i], budget, generosity);
        total += duty * (cost_when_on(shares[i]) + (duty < 1 ? budget.switch_cost : 0));
    }
    return total;
}

static void share_rest(struct share **shares, size_t count, struct budget budget)
{
    double low = 1e-7, high = 1e2;
    for (unsigned step = 0; step < 12; step++) {
        double middle = square_root(low * high);
        *(cost_at(shares, count, budget, middle) > budget.allowed ? &high : &low) = middle;
    }
    double in_turns = 0;
    for (size_t i = 0; i < count; i++) {
        struct share *share = shares[i];
        share->duty = duty_at(share, budget, low);
        share->level = share->needs_paths ? LEVEL_PATHS : LEVEL_FLAT;
        in_turns += share->duty < 1 ? share->duty * (cost_when_on(share) + budget.switch_cost) : 0;
    }
    double kept = in_turns > 0 ? MIN(MAX(1 - budget.owed / in_turns, LEAST_KEPT), MOST_KEPT) : 1;
    for (size_t i = 0; i < count; i++)
        if (shares[i]->duty < 1)
            shares[i]->duty = MIN(shares[i]->duty * kept, MOST_DUTY_IN_TURNS);
}

void policy_share(struct share **shares, size_t count, struct budget budget)
{
    qsort(shares, count, sizeof *shares, compare_ranks);
    double all = 0, spent = 0;
    for (size_t i = 0; i < count; i++)
        all += rank_for_paths(shares[i]);
    double for_paths =
        all * HYSTERESIS <= budget.allowed ? all * HYSTERESIS : budget.allowed * budget.paths_part;

    size_t rest = 0;
    for (size_t i = 0; i < count; i++) {
        struct share *share = shares[i];
        if (!share->is_rare && (share->is_new || spent + rank_for_paths(share) > for_paths)) {
            shares[rest++] = share;
            continue;
        }
        spent += share->paths_cost;
        share->level = LEVEL_PATHS;
        share->duty = 1;
    }
    budget.allowed = MAX(budget.allowed - spent, budget.allowed / 4);
    share_rest(shares, rest, budget);
}

bool policy_takes_turn(struct share *share, double allowed, double *load, uint64_t *random)
{
    /* A random step keeps its turns from lining up with any period of the host's. */
    double jitter = (double)(random_next(random) >> 11) * 0x1p-53;
    share->credit += share->duty * (0.25 + 1.5 * jitter);
    bool is_crowded = *load > 0 && *load + cost_when_on(share) > PEAK * allowed;
    if (share->credit < 1 || (is_crowded && share->credit < 2))
        return false;
    share->credit--;
    *load += cost_when_on(share);
    return true;
}
