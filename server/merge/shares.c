#include "merge/shares.h"

enum aggregation shares_aggregation(const struct shares *shares)
{
    return shares->gauge_spans ? gauge_spans_aggregation(shares->gauge_spans) : AGGREGATION_SUM;
}

struct span shares_held(const struct shares *shares, const struct profile *profile)
{
    return shares->gauge_spans ? gauge_spans_span(shares->gauge_spans, profile) : (struct span){0};
}

static void widen_period(struct shares *shares, struct period more)
{
    struct period known = shares->has_period ? shares->period : more;
    amount until_ns = MAX(known.until_ns, more.until_ns);
    bool is_latest = shares_aggregation(shares) == AGGREGATION_LATEST;
    shares->period = (struct period){is_latest ? until_ns : MIN(known.from_ns, more.from_ns), until_ns};
    shares->has_period = true;
}

int64_t shares_add(struct shares *shares, const struct profile *profile, const struct metric *metric,
                   struct span held)
{
    if (metric->times) {
        for (size_t i = 0; i < metric->times->held_count; i++)
            coverage_add(&shares->coverage, metric->times->held[i]);
        widen_period(shares, metric->times->period);
        return 1;
    }
    amount start_ns = (amount)profile->start_ms * NS_PER_MS;
    struct period period = {start_ns, start_ns + profile->duration_ns};
    int64_t weight =
        shares_aggregation(shares) == AGGREGATION_SUM || held.until_ms == profile->within.until_ms;
    if (shares_aggregation(shares) == AGGREGATION_AVERAGE) {
        coverage_add(&shares->coverage, held);
        period = (struct period){(amount)held.from_ms * NS_PER_MS, (amount)held.until_ms * NS_PER_MS};
        weight = held.until_ms - held.from_ms;
    }
    if (weight != 0)
        widen_period(shares, period);
    return weight;
}

int64_t shares_finish(struct shares *shares)
{
    coverage_join(&shares->coverage);
    return MAX(coverage_ms(&shares->coverage, (struct span){TIME_MIN_MS, TIME_MAX_MS}), 1);
}

void shares_divide(struct shares *shares, GArray *sums)
{
    if (shares_aggregation(shares) != AGGREGATION_AVERAGE)
        return;
    struct division division = {.divisor = shares_finish(shares)};
    for (size_t i = 0; i < sums->len; i++)
        g_array_index(sums, amount, i) = division_apply(&division, g_array_index(sums, amount, i));
}

void shares_divide_variances(struct shares *shares, GArray *variances)
{
    if (shares_aggregation(shares) != AGGREGATION_AVERAGE)
        return;
    double divisor = (double)shares_finish(shares);
    for (size_t i = 0; i < variances->len; i++)
        g_array_index(variances, double, i) /= divisor;
}
