#include "import/scale.h"

#include <string.h>

#include "base/limits.h"
#include "base/times.h"
#include "profile/units.h"

static struct scale scale_of(const char *name, const char *unit, amount factor)
{
    return (struct scale){{.name = name, .unit = unit}, factor, 0};
}

bool scale_from_hints(const struct hints *hints, struct scale *out, GError **error)
{
    struct unit unit = unit_of(hints->unit ? hints->unit : "");
    bool are_samples = strcmp(unit.name, "count") == 0;
    if (hints->rate && !are_samples)
        return FAIL(error, FAILURE_PARAMETER,
                    "rate= says that the numbers are samples, and unit= that they are %s; give only one",
                    hints->unit);

    if (hints->rate)
        *out = scale_of("cpu", "ns", NS_PER_S);
    else if (are_samples)
        *out = scale_of("samples", "count", 1);
    else
        *out = scale_of(strcmp(unit.name, "ns") == 0 ? "time" : unit.name, unit.name, unit.factor);
    out->rate = hints->rate;
    if (hints->metric)
        out->metric.name = hints->metric;
    if (hints->aggregation)
        out->metric.aggregation = *hints->aggregation;
    else if (hints->metric && names_a_gauge(hints->metric))
        out->metric.aggregation = AGGREGATION_AVERAGE;
    return true;
}

bool scale_check(const struct scale *scale, amount total, unsigned decimals, GError **error)
{
    /* Roughly, since this is only to keep clear of overflow: profile_validate has the last word. */
    double scaled = (double)total / (double)amount_power_of_ten(decimals) * (double)scale->factor;
    if (scale->rate)
        scaled /= (double)scale->rate / (double)amount_power_of_ten(AMOUNT_MAX_DECIMALS);
    return scaled <= (double)((amount)1 << MAX_TOTAL_BITS) ||
           FAIL(error, FAILURE_TOO_LARGE, "the values add up to more than the limit of 2^%d", MAX_TOTAL_BITS);
}

amount scale_apply(const struct scale *scale, amount value)
{
    if (!scale->rate)
        return value * scale->factor;
    /* Long division, since value * factor * one may not fit. */
    amount one = amount_power_of_ten(AMOUNT_MAX_DECIMALS), rate = scale->rate;
    amount rest = value % rate * scale->factor;
    amount whole = value / rate * scale->factor + rest / rate;
    return whole * one + (rest % rate * one + rate / 2) / rate;
}
