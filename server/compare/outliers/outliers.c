#include "compare/outliers/outliers.h"

#include <math.h>

#include "base/query_budget.h"
#include "base/text.h"
#include "compare/outliers/mix.h"
#include "profile/units.h"
#include "query/counting.h"

#define STALLED_SHARE 0.25
#define MOST_DOUBTFUL 3
/* A member has stopped once the rest are ahead by this many of its uploads, and by this long. */
#define MISSED_UPLOADS 3
#define LEAST_SILENCE_MS (30 * SECOND_MS)

const char *const outlier_kind_names[] = {"hot", "cold", "stalled", "different"};
const char *const outliers_verdict_names[] = {"outliers", "alike", "undecided"};
const char *const doubt_words[] = {
    [DOUBT_UNEVEN] = "too uneven over time",        [DOUBT_SHARE] = "far from the median in one function",
    [DOUBT_SLICE] = "far from the median at times", [DOUBT_TOTAL] = "far from the median",
    [DOUBT_SAMPLES] = "too little sampled",
};

struct search {
    struct arena *arena;
    struct fleet fleet;
    struct costs costs;
    struct mix mix;
    /* By member: */
    const struct assessment *levels, *mixes;
    struct window *windows;
};

/* Whether its total is what sets a member apart, rather than how that is divided. */
static bool differs_in_level(const struct search *search, size_t member)
{
    struct assessment level = search->levels[member], mix = search->mixes[member];
    return level.is_outlier || (!mix.is_outlier && (level.doubt || !mix.doubt));
}

static enum outlier_kind kind_of(const struct search *search, size_t member)
{
    struct cell sum = search->mix.sums[member];
    if (sum.value < STALLED_SHARE * sum.expected)
        return OUTLIER_STALLED;
    if (sum.value > ALIKE_RATIO * sum.expected)
        return OUTLIER_HOT;
    if (!differs_in_level(search, member))
        return OUTLIER_DIFFERENT;
    return sum.value > sum.expected ? OUTLIER_HOT : OUTLIER_COLD;
}

static struct span span_of(const struct fleet *fleet, size_t member, struct window window)
{
    const struct extent *extent = &fleet_member(fleet, member)->extent;
    int64_t from_ms = fleet->from_ms + (int64_t)window.first * fleet->step_ms;
    int64_t until_ms = fleet->from_ms + (int64_t)window.end * fleet->step_ms;
    return (struct span){MAX(from_ms, extent->from_ms), MIN(until_ms, extent->until_ms)};
}

static bool is_outlier(const struct search *search, size_t member)
{
    return search->levels[member].is_outlier || search->mixes[member].is_outlier;
}

static enum doubt doubt_of(const struct search *search, size_t member)
{
    return is_outlier(search, member) ? DOUBT_NONE
                                      : MAX(search->levels[member].doubt, search->mixes[member].doubt);
}

/* What a member does that the rest do not says more than what it has stopped doing. */
static struct outlier describe(const struct search *search, size_t member)
{
    const struct fleet *fleet = &search->fleet;
    struct window window = search->windows[member];
    struct cell sum = search->mix.sums[member];
    bool in_level = differs_in_level(search, member);
    struct outlier outlier = {.values = group_values(&fleet->groups, search->arena, member),
                              .kind = kind_of(search, member),
                              .doubt = doubt_of(search, member),
                              .span = span_of(fleet, member, window),
                              .is_part = window.end - window.first < fleet->slice_count,
                              .total = {sum.value / sum.exposure, sum.expected / sum.exposure},
                              .function = NO_FUNCTION,
                              .deviation = (in_level ? search->levels : search->mixes)[member].deviation};
    bool is_above = outlier.kind == OUTLIER_HOT ||
                    (!in_level && outlier.deviation > 0 && sum.value >= sum.expected) ||
                    mix_has_increase(&search->mix, member);
    const struct usual_share *usual = mix_explain(
        &search->mix, member, outlier.kind == OUTLIER_DIFFERENT ? sum.value : sum.expected, is_above);
    if (usual) {
        outlier.function = usual->function;
        outlier.cost =
            (struct against_usual){costs_get(&search->costs, member, usual->function).total / sum.exposure,
                                   usual->share * outlier.total.usual};
    }
    return outlier;
}

static int compare_outliers(const void *left, const void *right)
{
    double a = fabs(((const struct outlier *)left)->deviation);
    double b = fabs(((const struct outlier *)right)->deviation);
    return (a < b) - (a > b);
}

static bool test_members(struct search *search, struct outliers *out, GError **error)
{
    struct fleet *fleet = &search->fleet;
    size_t count = fleet->members->len;
    struct cell *sums = ARENA_NEW(search->arena, struct cell, count);
    search->levels = levels_test(search->arena, fleet);
    search->windows = ARENA_NEW(search->arena, struct window, count);
    for (size_t i = 0; i < count; i++) {
        const struct member *member = fleet_member(fleet, i);
        search->windows[i] = search->levels[i].is_outlier
                                 ? levels_find_window(fleet, member, search->levels[i].deviation > 0)
                                 : fleet_all_slices(fleet);
        sums[i] = member_sum(member, search->windows[i]);
    }
    if (!costs_read(search->arena, fleet, search->windows, &search->costs, error))
        return false;
    search->mix = mix_create(search->arena, fleet, &search->costs, sums);
    search->mixes = mix_test(search->arena, &search->mix);

    out->functions = search->costs.functions;
    for (size_t i = 0; i < count && query_budget_has_room(0); i++) {
        if (is_outlier(search, i) || doubt_of(search, i))
            g_array_append_vals(is_outlier(search, i) ? out->found : out->doubtful,
                                (struct outlier[]){describe(search, i)}, 1);
    }
    g_array_sort(out->found, compare_outliers);
    g_array_sort(out->doubtful, compare_outliers);
    return query_budget_check(0, error);
}

static int compare_stopped(const void *left, const void *right)
{
    return amount_descending(((const struct stopped *)left)->until_ms,
                             ((const struct stopped *)right)->until_ms);
}

static void find_stopped(struct arena *arena, const struct fleet *fleet, GArray *out)
{
    for (size_t i = 0; i < fleet->members->len; i++) {
        const struct extent *extent = &fleet_member(fleet, i)->extent;
        int64_t usual_ms = extent->usual_ns / NS_PER_MS,
                silence_ms = fleet->whole.until_ms - extent->until_ms;
        if (usual_ms > 0 && silence_ms > MAX(MISSED_UPLOADS * usual_ms, LEAST_SILENCE_MS))
            g_array_append_vals(
                out, &(struct stopped){group_values(&fleet->groups, arena, i), extent->until_ms}, 1);
    }
    g_array_sort(out, compare_stopped);
}

/* Why no test can be made; NULL if they can. */
static const char *find_obstacle(struct arena *arena, const struct fleet *fleet, const char *keys)
{
    size_t count = fleet->members->len;
    if (fleet->whole.uploads == 0)
        return "The selection has no data.";
    if (count == 0)
        return arena_printf(arena, "Nothing in the selection has the label %s.", keys);
    if (count < LEAST_MEASURES)
        return arena_printf(arena, "It takes %d values of %s to tell which is unlike the rest, and there %s.",
                            LEAST_MEASURES, keys, count == 1 ? "is 1" : "are 2; compare them instead");
    if (fleet->lacks_spans && fleet->whole.process_ns > 0)
        return "Some uploads have no span, so they have no rate to compare. Leave them out, or send them "
               "with "
               "one.";
    if (names_a_count(fleet->query->metric->name) && service_may_patch(fleet->query->selection.service))
        return "Each process may count other functions, or for other times, so their calls cannot be "
               "compared. Use cpu.";
    return NULL;
}

static const char *describe_step(struct arena *arena, int64_t step_ms)
{
    int64_t unit_ms = step_ms >= HOUR_MS ? HOUR_MS : step_ms >= MINUTE_MS ? MINUTE_MS : SECOND_MS;
    return arena_printf(arena, "%d %s", (int)(step_ms / unit_ms),
                        unit_ms == HOUR_MS     ? "h"
                        : unit_ms == MINUTE_MS ? "min"
                                               : "s");
}

/* How many have each doubt, and what would settle it. */
static const char *describe_doubts(struct arena *arena, const GArray *doubtful)
{
    unsigned counts[G_N_ELEMENTS(doubt_words)] = {0};
    for (size_t i = 0; i < doubtful->len; i++)
        counts[g_array_index(doubtful, struct outlier, i).doubt]++;
    GString *text = arena_string(arena);
    for (size_t doubt = DOUBT_SAMPLES; doubt > DOUBT_NONE; doubt--)
        if (counts[doubt] > 0)
            g_string_append_printf(text, "%s%u %s %s", text->len > 0 ? "; " : "", counts[doubt],
                                   counts[doubt] == 1 ? "is" : "are", doubt_words[doubt]);
    bool are_any_far = counts[DOUBT_SAMPLES] + counts[DOUBT_UNEVEN] < doubtful->len;
    return arena_printf(arena, "%s. Choose a longer range%s.", text->str,
                        are_any_far ? ", or select only those that do the same work" : "");
}

static const char *summarise(struct arena *arena, const struct fleet *fleet, const struct outliers *outliers,
                             const char *keys)
{
    const char *all = arena_printf(arena, "the %zu values of %s", outliers->member_count, keys);
    unsigned found = outliers->found->len;
    if (found > 0)
        return arena_printf(arena, "%u of %s %s unlike the rest.", found, all, found == 1 ? "is" : "are");
    if (outliers->doubtful->len > 0)
        return arena_printf(arena, "It cannot be told whether any of %s is unlike the rest: %s", all,
                            describe_doubts(arena, outliers->doubtful));
    if (outliers->stopped->len > 0)
        return arena_printf(arena,
                            "While they uploaded, %s were alike, but %u stopped. A frozen process cannot be "
                            "told from one that was shut down.",
                            all, outliers->stopped->len);
    return arena_printf(arena,
                        "All of %s are alike. None differs from the median by more than %g times overall, "
                        "or by more than %g times in any %s.",
                        all, ALIKE_RATIO, ALIKE_SLICE_RATIO, describe_step(arena, fleet->step_ms));
}

bool outliers_find(struct arena *arena, const struct query *query, const GArray *keys, struct outliers *out,
                   GError **error)
{
    if (query->metric->aggregation == AGGREGATION_LATEST)
        return FAIL(error, FAILURE_PARAMETER,
                    "%s counts from the start of each process, so it has no rate to compare",
                    query->metric->name);
    struct search search = {.arena = arena};
    const struct fleet *fleet = &search.fleet;
    if (!fleet_read(arena, query, keys, &search.fleet, error))
        return false;
    const char *key_list = text_list(arena, keys);
    *out = (struct outliers){.verdict = OUTLIERS_UNDECIDED,
                             .summary = find_obstacle(arena, fleet, key_list),
                             .member_count = fleet->members->len,
                             .is_per_upload = fleet->lacks_spans && fleet->whole.process_ns == 0,
                             .found = arena_array(arena, sizeof(struct outlier)),
                             .doubtful = arena_array(arena, sizeof(struct outlier)),
                             .stopped = arena_array(arena, sizeof(struct stopped))};
    find_stopped(arena, fleet, out->stopped);
    if (out->summary)
        return true;
    if (!test_members(&search, out, error))
        return false;
    if (out->found->len > 0)
        out->verdict = OUTLIERS_FOUND;
    else if (out->doubtful->len == 0 && out->stopped->len == 0)
        out->verdict = OUTLIERS_ALIKE;
    out->summary = summarise(arena, fleet, out, key_list);
    g_array_set_size(out->doubtful, MIN(out->doubtful->len, MOST_DOUBTFUL));
    return true;
}
