#include "compare/basis.h"

#include <math.h>
#include <string.h>

#include "base/sizes.h"

/* Past these, whole runs are taken for a service that was restarted. */
#define MOST_RUN_MS HOUR_MS
#define MOST_RUN_UPLOADS 100000
/* Lengths that differ by less are the same. */
#define LENGTH_TOLERANCE 0.02
/* A difference in the length of runs is mentioned from here up. */
#define LEAST_TOLD_MS 1000
/* A process is always busy if it uses a whole number of cores, to within these parts of one. */
#define MOST_IDLE_CORES 0.12
#define MOST_EXTRA_CORES 0.03

struct choice {
    const struct query *queries;
    struct basis_options asked;
    struct arena *arena;
    GArray *caveats;
    struct slices slices[SIDES];
    enum basis basis;
    const char *objection;
    bool has_unlike_runs;
};

static bool find_slices(const struct query *query, struct slices *out, GError **error)
{
    const struct metric_info *calls = service_calls_metric(query->selection.service);
    struct scan_parts parts = {.recorded = query->metric};
    *out = slices_create(query->arena, query->metric->id, calls ? calls->id : 0, INT64_MAX);
    if (!query_scan(query, (struct needs){.current_version = true}, parts, slices_add_profile, out, error))
        return false;
    /* Data that comes in clumps needs a shorter step than its whole span suggests. */
    for (*out = slices_for_span(query->arena, out);;
         *out = slices_create(query->arena, out->metric_id, out->calls_id, out->step_ms)) {
        if (!query_scan(query, (struct needs){.current_version = true, .step_ms = out->step_ms}, parts,
                        slices_add_profile, out, error))
            return false;
        if (!slices_are_too_few(out))
            return true;
    }
}

static bool find_runs(const struct query *query, struct runs **out, GError **error)
{
    *out = runs_create(query->arena, query->metric->id);
    return query_scan(query, (struct needs){.narrower_than_ms = 1},
                      (struct scan_parts){.recorded = query->metric}, runs_add_profile, *out, error);
}

static void add_caveat(struct choice *choice, const char *text)
{
    g_array_append_val(choice->caveats, text);
}

static double mean_run_ms(const struct slices *slices)
{
    return (double)slices->run_ms / (double)slices->run_count;
}

static bool are_alike(double one, double other)
{
    return fabs(one - other) <= LENGTH_TOLERANCE * fmax(one, other);
}

/* It may have been killed for being slow. */
static bool has_long_broken_run(const struct slices *slices)
{
    for (size_t i = 0; i < slices->runs->all->len; i++) {
        const struct run *run = &g_array_index(slices->runs->all, struct run, i);
        if (!run_is_whole(run) && (double)run_length_ms(run) > (1 + USUAL_LEAST_CHANGE) * mean_run_ms(slices))
            return true;
    }
    return false;
}

/* A few runs are cut by time instead, which gives enough slices to measure their noise. */
static void divide_by_runs(struct choice *choice, const struct slices by_run[SIDES])
{
    bool has_broken = false, has_few = false;
    for (enum side side = BASE; side < SIDES; side++) {
        size_t broken = by_run[side].runs->all->len - by_run[side].run_count;
        has_broken |= broken > 0;
        has_few |= by_run[side].run_count < LEAST_SLICES;
        if (broken)
            add_caveat(choice, arena_printf(choice->arena,
                                            "Runs that are not whole in the %s are left out: %zu of %u.",
                                            side_names[side], broken, by_run[side].runs->all->len));
    }
    double base_ms = mean_run_ms(&by_run[BASE]), current_ms = mean_run_ms(&by_run[CURRENT]);
    bool in_time = has_few && !has_broken && choice->basis == BASIS_PROCESS_SECOND &&
                   MIN(by_run[BASE].whole.uploads, by_run[CURRENT].whole.uploads) >= LEAST_SLICES;
    choice->has_unlike_runs = in_time && !are_alike(base_ms, current_ms);
    for (enum side side = BASE; side < SIDES; side++) {
        choice->slices[side].run_count = by_run[side].run_count;
        choice->slices[side] = in_time ? choice->slices[side] : by_run[side];
    }
    choice->basis = BASIS_RUN;
    if (has_long_broken_run(&by_run[CURRENT]))
        choice->objection = "A run that is left out had already lasted longer than the whole ones do. Find "
                            "why it did not end, "
                            "or choose a range without it.";
    if (fabs(current_ms - base_ms) >= fmax(USUAL_LEAST_CHANGE * base_ms, LEAST_TOLD_MS))
        add_caveat(choice,
                   arena_printf(choice->arena,
                                "A run lasted %s in the base, and lasts %s now. If their length is set "
                                "from outside, as a service's is, compare with basis=second.",
                                duration_format(choice->arena, (amount)(base_ms * NS_PER_MS)),
                                duration_format(choice->arena, (amount)(current_ms * NS_PER_MS))));
}

static bool could_be_runs(const struct slices *slices)
{
    return slices->whole.health[HEALTH_RUNS_ENDED] > 0 && slices->whole.uploads <= MOST_RUN_UPLOADS;
}

static bool consider_runs(struct choice *choice, bool is_asked, GError **error)
{
    if (!is_asked && !(could_be_runs(&choice->slices[BASE]) && could_be_runs(&choice->slices[CURRENT])))
        return true;
    struct slices by_run[SIDES];
    double whole_share = 1;
    for (enum side side = BASE; side < SIDES; side++) {
        struct runs *runs;
        if (!find_runs(&choice->queries[side], &runs, error))
            return false;
        by_run[side] = slices_of_runs(choice->arena, &choice->slices[side], runs);
        whole_share =
            fmin(whole_share, mean_run_ms(&by_run[side]) < MOST_RUN_MS ? runs_whole_share(runs) : 0);
        if (is_asked && runs->has_old_agents)
            return FAIL(error, FAILURE_PARAMETER,
                        "basis: the %s has uploads from agents of version 0.1, which do not say where a run "
                        "begins and ends",
                        side_names[side]);
        if (is_asked && runs->all->len > 0 && by_run[side].run_count == 0)
            return FAIL(
                error, FAILURE_PARAMETER,
                "basis: the %s has no whole run: its processes have not exited, were killed, or reach "
                "outside the range",
                side_names[side]);
    }
    if (is_asked || whole_share == 1)
        divide_by_runs(choice, by_run);
    else if (whole_share >= 0.5)
        choice->objection =
            "Most of both sides are whole runs, which cost no more per second when they get slower. But "
            "some have not ended, were cut short, or reach outside the range. Leave those out with "
            "basis=run.";
    return true;
}

static void compare_as_files(struct choice *choice)
{
    amount base_ns = choice->slices[BASE].whole.process_ns,
           current_ns = choice->slices[CURRENT].whole.process_ns;
    choice->basis = BASIS_UPLOAD;
    if (base_ns && current_ns && (double)current_ns < (1 - USUAL_LEAST_CHANGE) * (double)base_ns)
        choice->objection =
            "The base's file covers more time, which can hide a rise. Compare with basis=second.";
    if (base_ns && current_ns && !are_alike((double)base_ns, (double)current_ns))
        add_caveat(choice, arena_printf(choice->arena,
                                        "The base's file covers %s, and the other %s. To allow for that, "
                                        "compare with basis=second.",
                                        duration_format(choice->arena, base_ns),
                                        duration_format(choice->arena, current_ns)));
}

static bool choose(struct choice *choice, GError **error)
{
    const struct query *query = &choice->queries[CURRENT];
    const char *asked = choice->asked.basis;
    bool is_run = g_strcmp0(asked, "run") == 0, is_gauge = query->metric->aggregation != AGGREGATION_SUM;
    if (asked && !is_run && strcmp(asked, "second") != 0)
        return FAIL(error, FAILURE_PARAMETER, "basis: \"%s\" is neither run nor second", asked);
    if (is_run && is_gauge)
        return FAIL(error, FAILURE_PARAMETER, "basis: %s is a gauge, which runs do not add to",
                    query->metric->name);

    bool has_spans = true, is_per_call = choice->asked.per;
    for (enum side side = BASE; side < SIDES; side++)
        has_spans &= choice->slices[side].whole.process_ns > 0 || choice->slices[side].whole.uploads == 0;
    choice->basis = !has_spans ? BASIS_UPLOAD : is_gauge ? BASIS_PROCESS : BASIS_PROCESS_SECOND;
    if (is_gauge || is_per_call || (asked && !is_run))
        return true;
    if (!sides_are_two_files(choice->slices))
        return consider_runs(choice, is_run, error);
    compare_as_files(choice);
    return true;
}

struct cpu_sum {
    int64_t metric_id;
    double cpu_ns, process_ns;
};

static void add_cpu(void *context, const struct profile *profile)
{
    struct cpu_sum *sum = context;
    sum->process_ns +=
        profile_records(profile, sum->metric_id) ? (double)profile_extent(profile).process_ns : 0;
    for (size_t i = 0; i < profile->series_count; i++) {
        const struct metric *cpu = series_find_metric(&profile->series[i], "cpu");
        sum->cpu_ns += cpu ? (double)cpu->total / (double)amount_power_of_ten(cpu->decimals) : 0;
    }
}

static bool find_always_busy(const struct query queries[SIDES], bool *out, GError **error)
{
    *out = strcmp(queries[CURRENT].metric->unit, "ns") == 0;
    for (enum side side = BASE; side < SIDES && *out; side++) {
        const struct metric_info *cpu = service_default_metric(queries[side].selection.service);
        struct cpu_sum sum = {.metric_id = cpu->id};
        if (strcmp(cpu->name, "cpu") == 0 &&
            !query_scan(&queries[side], (struct needs){.current_version = true},
                        (struct scan_parts){.metrics = {cpu}, .recorded = cpu}, add_cpu, &sum, error))
            return false;
        double cores = sum.cpu_ns / sum.process_ns, whole = round(cores);
        *out = whole >= 1 && cores >= whole - MOST_IDLE_CORES && cores <= whole + MOST_EXTRA_CORES;
    }
    return true;
}

bool basis_start_comparison(const struct query queries[SIDES], struct basis_options asked,
                            struct merge *merge, GArray *caveats, struct comparison **out, GError **error)
{
    const struct query *current = &queries[CURRENT];
    struct choice choice = {queries, asked, current->arena, .caveats = caveats};
    if (!find_slices(&queries[BASE], &choice.slices[BASE], error) ||
        !find_slices(current, &choice.slices[CURRENT], error) || !choose(&choice, error))
        return false;
    struct comparison *comparison = *out = comparison_create(merge, choice.slices, choice.basis,
                                                             current->metric->aggregation != AGGREGATION_SUM);
    comparison->has_unlike_runs = choice.has_unlike_runs;
    comparison->objection = choice.objection;
    bool is_by_time = (choice.basis == BASIS_PROCESS_SECOND && !asked.per) ||
                      (choice.basis == BASIS_RUN && comparison_is_in_time(comparison));
    return !is_by_time || find_always_busy(queries, &comparison->is_always_busy, error);
}
