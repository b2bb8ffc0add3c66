#include "export/pprof_scale.h"

#include <string.h>

static const char *const time_units[] = {"nanoseconds", "microseconds", "milliseconds", "seconds"};

struct value_range {
    amount total, magnitude; /* pprof's total is the second: it counts negative values as positive. */
    unsigned decimals;       /* The fewest that hold every value. */
};

struct scale {
    amount divisor;
    const char *unit;
    bool rounds;
};

static struct value_range find_range(const struct merge *merge, unsigned decimals)
{
    struct value_range range = {0};
    amount step = amount_power_of_ten(decimals);
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        amount value = merge_self(merge, path);
        range.total += value;
        range.magnitude += ABS(value);
        for (; step > 1 && value % step != 0; step /= 10)
            range.decimals++;
    }
    return range;
}

static struct scale finest_scale(struct arena *arena, const struct subject *subject, unsigned decimals)
{
    bool is_time = strcmp(subject->unit, "ns") == 0, is_size = strcmp(subject->unit, "bytes") == 0;
    const char *unit = is_time ? time_units[0] : subject->unit;
    if (decimals == 0 || ((is_time || is_size) && subject->aggregation == AGGREGATION_AVERAGE))
        return (struct scale){amount_power_of_ten(subject->decimals), unit, .rounds = decimals > 0};
    return (struct scale){amount_power_of_ten(subject->decimals - decimals),
                          .unit = strcmp(unit, "count") == 0
                                      ? arena_printf(arena, "e-%u", decimals)
                                      : arena_printf(arena, "e-%u %s", decimals, unit)};
}

/* Rounding can add one to each value. */
static bool fits(struct scale scale, struct value_range range, const struct merge *merge)
{
    return range.magnitude / scale.divisor + (scale.rounds ? merge->paths->count : 0) <= INT64_MAX;
}

/* Carries each remainder on, so that the total is rounded only once. */
static const int64_t *divide(struct arena *arena, const struct merge *merge, amount divisor)
{
    int64_t *values = ARENA_NEW(arena, int64_t, merge->paths->count);
    amount carried = 0;
    for (uint32_t path = 1; path < merge->paths->count; path++) {
        if (merge_self(merge, path) == 0)
            continue;
        carried += merge_self(merge, path);
        values[path] = (int64_t)((carried + (carried < 0 ? -divisor : divisor) / 2) / divisor);
        carried -= values[path] * divisor;
    }
    return values;
}

bool pprof_scale(struct arena *arena, const struct subject *subject, const struct merge *merge,
                 struct pprof_values *out, GError **error)
{
    struct value_range range = find_range(merge, subject->decimals);
    struct scale scale = finest_scale(arena, subject, range.decimals);
    if (strcmp(subject->unit, "ns") == 0)
        for (unsigned i = 0; i < G_N_ELEMENTS(time_units) && !fits(scale, range, merge); i++)
            scale = (struct scale){amount_power_of_ten(subject->decimals + 3 * i), time_units[i], true};

    GString *total = arena_string(arena);
    amount_append(total, range.total, subject->decimals);
    g_string_append_printf(total, " %s", subject->unit);
    if (!fits(scale, range, merge))
        return FAIL(error, FAILURE_TOO_LARGE,
                    "the values (%s in all) are too large for pprof's 64 bits; narrow the selection, or use "
                    "format=folded, speedscope or svg",
                    total->str);

    *out = (struct pprof_values){divide(arena, merge, scale.divisor), .unit = scale.unit};
    if (scale.rounds)
        out->note =
            arena_printf(arena, "Rounded to whole %s. The exact total is %s.", scale.unit, total->str);
    else if (range.decimals > 0)
        out->note = arena_printf(arena, "In units of 1e-%u, since pprof has no decimals. The total is %s.",
                                 range.decimals, total->str);
    return true;
}
