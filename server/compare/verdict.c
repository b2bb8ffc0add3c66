#include "compare/verdict.h"

#include <math.h>

/* That the rest fell is believed at this. */
#define MOVED_P_VALUE 0.05

static const char *why_incomparable(const struct comparison *comparison)
{
    for (enum side side = BASE; side < SIDES; side++) {
        if (comparison_exposure(comparison, side) == 0 && !comparison->sides[side].has_others)
            return arena_printf(comparison->arena, "The %s has no data.", side_names[side]);
        if (comparison->totals[side][0] == 0)
            return arena_printf(comparison->arena, "The %s has no %s.", side_names[side],
                                comparison->merge->metric);
    }
    if (comparison->lacks_spans && comparison->basis == BASIS_PROCESS_SECOND)
        return "Some uploads have no span, so these rates per second are too high. Leave them out, or send "
               "them with one.";
    return NULL;
}

/* As a share: of the mean, or of a spike if that is more. */
static double rise_of(const struct difference *difference)
{
    double mean = difference_share(*difference);
    return difference_has_spike(difference) && difference->spike.side == CURRENT
               ? fmax(mean, difference->spike.rate / difference->rates[BASE] - 1)
               : mean;
}

static bool makes_up_for(struct difference other, double rise)
{
    return difference_size(other) <= -rise / 2 && other.p_value < MOVED_P_VALUE;
}

/* Whether the work was there before under another name, as when a call is inlined or no longer is. */
static bool has_only_moved(const struct comparison *comparison, const struct changes *changes,
                           const struct finding *finding)
{
    const struct change *change = finding->change, *whole = change;
    const double *part = change->selves;
    double rise = difference_size(*finding_difference(finding));
    if (finding->measure != MEASURE_SELF) {
        uint32_t caller = changes_row_of(changes, comparison->merge->paths->paths[finding->path].parent);
        if (change->cause != CAUSE_NEW || caller == NO_ROW)
            return false;
        whole = &changes->items[caller];
        part = change->costs;
        if (makes_up_for(whole->self, rise))
            return true;
    }
    SCOPED_ARENA(scratch);
    double *rest = ARENA_NEW(&scratch, double, comparison->slice_count);
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        rest[slice] = whole->costs[slice] - part[slice];
    return makes_up_for(difference_of_cost(comparison, rest), rise);
}

/* Marks in `is_answered`, by row, the changes that need no more showing to be harmless. */
static bool fails_gate(const struct verdict *verdict, const struct changes *changes, bool *is_answered)
{
    bool fails = verdict->total_is_significant && rise_of(&verdict->total) > verdict->limit;
    for (size_t i = 0; i < verdict->significant_count; i++) {
        const struct finding *finding = &g_array_index(verdict->findings, struct finding, i);
        const struct change *change = finding->change;
        bool is_over = rise_of(finding_difference(finding)) > verdict->limit;
        if (!finding->leads || (is_over && has_only_moved(changes->comparison, changes, finding)))
            is_answered[change - changes->items] = true;
        else if (finding->measure != MEASURE_PER_CALL || !change_is_significant(change, MEASURE_COST))
            fails |= is_over;
    }
    return fails;
}

static const char *summarize_change(const struct verdict *verdict, const struct comparison *comparison)
{
    static const char *const phrases[][2] = {
        [MEASURE_COST] = {"costs less", "costs more"},
        [MEASURE_PER_CALL] = {"is faster per call", "is slower per call"},
        [MEASURE_SELF] = {"costs less in its own code", "costs more in its own code"}};
    GString *text = arena_string(comparison->arena);
    if (verdict->total_is_significant)
        g_string_printf(text, "The total has changed by %+.0f%%.", 100 * difference_share(verdict->total));
    if (verdict->significant_count > 0) {
        const struct finding *first = &g_array_index(verdict->findings, struct finding, 0);
        enum cause cause = first->change->cause;
        g_string_append_printf(text, "%s%s %s.", text->len ? " " : "",
                               function_short_name(comparison->merge->functions, first->change->function),
                               cause == CAUSE_NEW    ? "is new"
                               : cause == CAUSE_GONE ? "has gone"
                                                     : phrases[first->measure][first->explained > 0]);
    }
    return text->len                     ? text->str
           : verdict->latencies->len > 0 ? "Latencies have moved."
                                         : "Values have moved.";
}

static const char *summarize_all_clear(const struct verdict *verdict, const struct changes *changes)
{
    return arena_printf(changes->comparison->arena,
                        "No change: the total is %s %g%% %s the base. In one function, a change of under "
                        "%.0f%% of the total could go unseen.",
                        verdict->gate == GATE_NONE ? "within" : "less than", 100 * verdict->limit,
                        verdict->gate == GATE_NONE ? "of" : "above",
                        ceil(100 * all_clear_resolution(changes)));
}

static void find_significant(struct verdict *verdict, struct changes *changes)
{
    verdict->total_is_significant = verdict->total.is_large && verdict->total.p_value < FAMILY_P_VALUE;
    verdict->findings = ranking_list(changes);
    for (size_t i = 0; i < verdict->findings->len; i++)
        verdict->significant_count += g_array_index(verdict->findings, struct finding, i).is_significant;
}

struct verdict verdict_reach(struct comparison *comparison, struct latency_shifts *latencies,
                             struct value_shifts *values, double fail_above)
{
    bool has_gate = !isnan(fail_above);
    comparison->least_change = fmin(fail_above, USUAL_LEAST_CHANGE);
    GArray *none = arena_array(comparison->arena, 1);
    struct verdict verdict = {OUTCOME_UNDECIDED,
                              has_gate ? GATE_UNDECIDED : GATE_NONE,
                              has_gate ? fail_above : USUAL_LEAST_CHANGE,
                              "It cannot be told whether anything has changed.",
                              why_incomparable(comparison),
                              difference_of_cost(comparison, comparison->wholes),
                              .findings = none,
                              .latencies = none,
                              .values = none};
    if (verdict.note)
        return verdict;

    struct changes changes = changes_find(comparison);
    verdict.tests = changes.tests + latency_shifts_test(latencies) + value_shifts_test(values);
    verdict.latencies = latency_shifts_list(latencies);
    verdict.values = value_shifts_list(values);
    find_significant(&verdict, &changes);
    bool has_changed = verdict.total_is_significant || verdict.significant_count > 0 ||
                       verdict.latencies->len > 0 || verdict.values->len > 0;

    bool *is_answered = ARENA_NEW(comparison->arena, bool, changes.count);
    bool fails = has_gate && fails_gate(&verdict, &changes, is_answered);
    if (has_gate ? !fails : !has_changed)
        verdict.note = all_clear_objection(
            &changes, &verdict.total,
            (struct all_clear){verdict.limit, .rises_only = has_gate, .is_answered = is_answered});
    if (has_gate && !verdict.note)
        verdict.gate = fails ? GATE_FAIL : GATE_PASS;
    if (has_changed || !verdict.note) {
        verdict.outcome = has_changed ? OUTCOME_CHANGED : OUTCOME_UNCHANGED;
        verdict.summary =
            has_changed ? summarize_change(&verdict, comparison) : summarize_all_clear(&verdict, &changes);
    }
    return verdict;
}
