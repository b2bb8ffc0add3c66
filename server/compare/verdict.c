#include "compare/verdict.h"

#include <math.h>

#include "compare/verdict.h"

static const char *why_incomparable(const struct comparison *comparison)
{
    for (enum side side = BASE; side < SIDES; side++) {
        if (comparison_exposure(comparison, side) == 0 && !comparison->sides[side].has_others)
            return arena_printf(comparison->arena, "The %s has no data.", side_names[side]);
        /* A base that recorded the metric may just have been idle. */
        if (comparison->totals[side][0] == 0 && (side == CURRENT || comparison->sides[side].has_others))
            return arena_printf(comparison->arena, "The %s has no %s.", side_names[side],
                                comparison->merge->metric);
    }
    if (comparison->lacks_spans && comparison->basis == BASIS_PROCESS_SECOND)
        return "Some uploads have no span, so these rates per second are too high. Leave them out, or send "
               "them with one.";
    return NULL;
}

/* The member of the first group that is new, and accounts for most of it; or NULL. */
static const struct finding *find_new_callee(const struct verdict *verdict)
{
    const struct finding *findings = (const struct finding *)verdict->findings->data;
    for (size_t i = 1; i < verdict->significant_count && !findings[i].leads; i++)
        if (findings[i].change->cause == CAUSE_NEW && findings[i].explained > findings[0].explained / 2)
            return &findings[i];
    return NULL;
}

static const char *phrase_for(const struct finding *finding)
{
    static const char *const phrases[][2] = {
        [MEASURE_COST] = {"costs less", "costs more"},
        [MEASURE_PER_CALL] = {"is faster per call", "is slower per call"},
        [MEASURE_SELF] = {"costs less in its own code", "costs more in its own code"}};
    if (finding->change->cause == CAUSE_NEW || finding->change->cause == CAUSE_GONE)
        return finding->change->cause == CAUSE_NEW ? "is new" : "has gone";
    return finding_difference(finding)->is_trend && finding->explained > 0
               ? "grows steadily"
               : phrases[finding->measure][finding->explained > 0];
}

static const char *summarize_change(const struct verdict *verdict, const struct comparison *comparison)
{
    struct functions *functions = comparison->merge->functions;
    GString *text = arena_string(comparison->arena);
    if (verdict->total_is_significant && verdict->total.rates[BASE] == 0)
        g_string_printf(text, "The total has risen from nothing.");
    else if (verdict->total_is_significant)
        g_string_printf(text, "The total has changed by %+.0f%%.", 100 * difference_share(verdict->total));
    if (verdict->significant_count == 0)
        return text->len                     ? text->str
               : verdict->latencies->len > 0 ? "Latencies have moved."
                                             : "Values have moved.";

    const struct finding *first = &g_array_index(verdict->findings, struct finding, 0),
                         *callee = first->change->cause == CAUSE_NEW ? NULL : find_new_callee(verdict);
    g_string_append_printf(text, "%s%s %s", text->len ? " " : "",
                           function_display_name(functions, first->change->function), phrase_for(first));
    if (callee)
        g_string_append_printf(text, ": it now calls %s",
                               function_display_name(functions, callee->change->function));
    return g_string_append_c(text, '.')->str;
}

static const char *summarize_all_clear(const struct verdict *verdict, const struct changes *changes)
{
    double resolution = all_clear_resolution(changes);
    GString *text = arena_string(changes->comparison->arena);
    g_string_printf(text, "No change: the total is %s %g%% %s the base. ",
                    verdict->gate == GATE_NONE ? "within" : "less than", 100 * verdict->limit,
                    verdict->gate == GATE_NONE ? "of" : "above");
    if (resolution > verdict->limit && !comparison_is_in_time(changes->comparison))
        g_string_append(text, "The runs have too few samples to say as much of each function.");
    else
        g_string_append_printf(text,
                               "In one function, a change of under %.0f%% of the total could go unseen.",
                               floor(100 * resolution) + 1);
    return text->str;
}

static void find_significant(struct verdict *verdict, struct changes *changes)
{
    const struct difference *total = &verdict->total;
    verdict->total_is_significant = (total->is_large && total->p_value < FAMILY_P_VALUE) ||
                                    fabs(difference_size(*total)) - total->margin >
                                        fmax(verdict->limit, USUAL_LEAST_CHANGE) * fabs(total->rates[BASE]);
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
    bool fails = has_gate && ((verdict.total_is_significant && gate_rise(&verdict.total) > verdict.limit) ||
                              gate_fails(&changes, (const struct finding *)verdict.findings->data,
                                         verdict.significant_count, verdict.limit, is_answered));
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
