#include "compare/outliers/mix.h"

#include <math.h>

#include "base/query_budget.h"
#include "merge/functions.h"

#define LEAST_SHARE_RATIO 2.0
/* Of a member's total. It is added to both sides of a function's ratio. */
#define FLOOR_SHARE 0.01

static double share_of(const struct mix *mix, size_t member, uint32_t function, bool is_self)
{
    double total = mix->sums[member].value;
    struct cost cost = costs_get(mix->costs, member, function);
    return total > 0 ? (is_self ? cost.self : cost.total) / total : 0;
}

static double median_share(const struct mix *mix, uint32_t function, bool is_self)
{
    SCOPED_ARENA(scratch);
    double *shares = ARENA_NEW(&scratch, double, mix->fleet->members->len);
    size_t count = 0;
    for (size_t i = 0; i < mix->fleet->members->len; i++)
        if (mix->sums[i].value > 0)
            shares[count++] = share_of(mix, i, function, is_self);
    return median_of(shares, count);
}

struct mix mix_create(struct arena *arena, const struct fleet *fleet, const struct costs *costs,
                      const struct cell *sums)
{
    SCOPED_ARENA(scratch);
    struct mix mix = {fleet, costs, sums, arena_array(arena, sizeof(struct usual_share))};
    uint32_t count = functions_count(costs->functions);
    bool *is_large = ARENA_NEW(&scratch, bool, count);
    for (size_t member = 0; member < fleet->members->len; member++)
        for (uint32_t function = 0; function < count; function++)
            is_large[function] |= share_of(&mix, member, function, false) >= LEAST_SHARE_CHANGE;
    for (uint32_t function = 0; function < count && query_budget_has_room(0); function++) {
        if (!is_large[function])
            continue;
        struct usual_share usual = {function, median_share(&mix, function, false),
                                    median_share(&mix, function, true),
                                    function_is_third_party(costs->functions, function)};
        g_array_append_val(mix.shares, usual);
    }
    return mix;
}

static const struct usual_share *usual_at(const struct mix *mix, size_t index)
{
    return &g_array_index(mix->shares, struct usual_share, index);
}

/* A function's cost in a member, against its usual share of some total. */
struct excess {
    double size;
    struct member_measure ratio;
};

static struct excess excess_of(const struct mix *mix, size_t member, const struct usual_share *usual,
                               double total)
{
    double cost = costs_get(mix->costs, member, usual->function).total, expected = usual->share * total;
    double quantum = fleet_quantum(mix->fleet, mix->sums[member]);
    return (struct excess){cost - expected,
                           measure_ratio(cost, expected, quantum, FLOOR_SHARE * fmax(total, 0))};
}

static double log_share_ratio(const struct mix *mix, size_t member, size_t index)
{
    return excess_of(mix, member, usual_at(mix, index), mix->sums[member].value).ratio.value;
}

/* In a small fleet one function's shares say little about their spread, but all functions' together say more.
 * This is the median member's, without callers such as main, whose shares cannot vary. */
static struct extremes_test choose_test(const struct mix *mix)
{
    SCOPED_ARENA(scratch);
    size_t count = mix->fleet->members->len, functions = 0;
    double *squares = ARENA_NEW(&scratch, double, count);
    for (size_t k = 0; k < mix->shares->len; k++) {
        if (usual_at(mix, k)->share < LEAST_SHARE_CHANGE / 2 || usual_at(mix, k)->share > 0.5)
            continue;
        functions++;
        for (size_t i = 0; i < count; i++)
            squares[i] += pow(log_share_ratio(mix, i, k), 2);
    }
    double variance = functions > 0 ? median_of(squares, count) / (double)functions : 0;
    /* Deviations from the median of a few understate the spread. */
    double spread = sqrt(variance * (double)count / ((double)count - 2));
    return (struct extremes_test){OUTLIER_P_VALUE / MAX(mix->shares->len, 1), LEAST_SHARE_RATIO,
                                  fmax(spread, 0.08), .prior_freedom = 8};
}

struct assessment *mix_test(struct arena *arena, const struct mix *mix)
{
    SCOPED_ARENA(scratch);
    size_t count = mix->fleet->members->len;
    struct assessment *assessments = ARENA_NEW(arena, struct assessment, count);
    struct member_measure *measures = ARENA_NEW(&scratch, struct member_measure, count);
    bool *is_large = ARENA_NEW(&scratch, bool, count);
    struct extremes_test test = choose_test(mix);
    for (size_t k = 0; k < mix->shares->len && query_budget_has_room(0); k++) {
        for (size_t i = 0; i < count; i++) {
            struct excess excess = excess_of(mix, i, usual_at(mix, k), mix->sums[i].value);
            measures[i] = excess.ratio;
            /* In a member that does little, a timer's share is large, and matters no more for that. */
            is_large[i] =
                fabs(excess.size) >= LEAST_SHARE_CHANGE * fmax(mix->sums[i].value, mix->sums[i].expected);
        }
        extremes_find(measures, count, test);
        for (size_t i = 0; i < count; i++) {
            if (!is_large[i] || fabs(measures[i].deviation) <= log(ALIKE_SHARE_RATIO))
                continue;
            assessment_add(&assessments[i], &measures[i]);
            assessments[i].doubt = DOUBT_SHARE;
        }
    }
    return assessments;
}

bool mix_has_increase(const struct mix *mix, size_t member)
{
    double total = mix->sums[member].expected;
    for (size_t k = 0; k < mix->shares->len; k++) {
        struct excess excess = excess_of(mix, member, usual_at(mix, k), total);
        if (excess.size >= LEAST_SHARE_CHANGE * total && excess.ratio.value >= log(LEAST_SHARE_RATIO))
            return true;
    }
    return false;
}

struct candidate {
    const struct usual_share *usual;
    double size, ratio; /* In the direction that is asked about. */
};

/* Keeps those that reach a part of the largest size, or else of the largest ratio. */
static size_t keep_leaders(struct candidate *all, size_t count, bool by_size, double part)
{
    double most = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, by_size ? all[i].size : all[i].ratio);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (most > 0 && (by_size ? all[i].size : all[i].ratio) >= part * most)
            all[kept++] = all[i];
    return kept;
}

/* The program's own code comes before a library's, and a callee before its caller. */
static bool is_more_telling(const struct mix *mix, const struct usual_share *one,
                            const struct usual_share *other)
{
    if (one->is_third_party != other->is_third_party)
        return other->is_third_party;
    if (fabs(one->share - other->share) > 1e-4)
        return one->share < other->share;
    return mix->costs->depths[one->function] > mix->costs->depths[other->function];
}

/* One of the program's functions whose own code has most of that difference; or NULL. An interpreter's loop
 * has nearly all the cost below it, so its total says little. */
static const struct usual_share *find_own_code(const struct mix *mix, size_t member, double total,
                                               double difference)
{
    for (size_t k = 0; k < mix->shares->len; k++) {
        const struct usual_share *usual = usual_at(mix, k);
        if (!usual->is_third_party &&
            (costs_get(mix->costs, member, usual->function).self - usual->self_share * total) / difference >=
                0.8)
            return usual;
    }
    return NULL;
}

/* Callers have all of a function's difference, but at a lower ratio. Its callees may have the same ratio, but
 * each only a part of the difference. */
const struct usual_share *mix_explain(const struct mix *mix, size_t member, double total, bool is_above)
{
    SCOPED_ARENA(scratch);
    size_t count = mix->shares->len;
    struct candidate *all = ARENA_NEW(&scratch, struct candidate, count);
    double sign = is_above ? 1 : -1;
    for (size_t k = 0; k < count; k++) {
        struct excess excess = excess_of(mix, member, usual_at(mix, k), total);
        all[k] = (struct candidate){usual_at(mix, k), sign * excess.size, sign * excess.ratio.value};
    }
    count = keep_leaders(all, count, true, 0.4);
    count = keep_leaders(all, count, false, 0.7);
    count = keep_leaders(all, count, true, 0.75);
    const struct usual_share *best = NULL;
    for (size_t k = 0; k < count; k++)
        if (!best || is_more_telling(mix, all[k].usual, best))
            best = all[k].usual;
    const struct usual_share *own =
        best ? find_own_code(mix, member, total, excess_of(mix, member, best, total).size) : NULL;
    return own ? own : best;
}
