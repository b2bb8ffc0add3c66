#include "query/counting.h"

#include "profile/units.h"
#include "query/results.h"

#define USUAL_SAMPLE_NS 1e7

static void uncounted_add_profile(void *context, const struct profile *profile)
{
    struct uncounted *uncounted = context;
    struct frames *frames = uncounted->counts->tallies.frames;
    const struct stacks *stacks = profile->stacks;
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++) {
        uncounted->is_governed |= series->metric_count > 0;
        for (size_t i = 0; series->metric_count > 0 && i < series->metrics->count; i++) {
            uint32_t step = frames_expand(frames, stacks, stacks->paths[series->metrics->path[i]].frame);
            function_mark_partial(frames->functions, frames_step(frames, step).function);
            counts_mark_uncounted(uncounted->counts, frames_step(frames, step).function);
            uncounted->has_any = true;
        }
    }
}

bool query_start_counts(const struct query *query, struct frames *frames, GError **error)
{
    *query->uncounted = (struct uncounted){.counts = counts_create(query->arena, frames)};
    struct query whole = *query;
    if (query->selection.matchers)
        whole.selection.matchers = matchers_for_process(query->arena, query->selection.matchers);
    for (size_t i = 0; i < query->sources->len; i++) {
        whole.selection.service = g_array_index(query->sources, struct query_source, i).service;
        const struct metric_info *metric = service_sum_metric(whole.selection.service, UNCOUNTED_METRIC);
        if (metric &&
            !query_scan(&whole, (struct needs){0}, (struct scan_parts){.metrics = {metric}, .rows = true},
                        uncounted_add_profile, query->uncounted, error))
            return false;
    }
    return true;
}

/* It takes the first place that is free, unless it has one. */
static void add_part(struct scan_parts *parts, const struct metric_info *metric)
{
    size_t place = 0;
    while (metric && parts->metrics[place] && parts->metrics[place]->id != metric->id)
        place++;
    if (!parts->metrics[place])
        parts->metrics[place] = metric;
}

bool service_may_patch(const struct service *service)
{
    return service_sum_metric(service, MISSED_CALLS_METRIC);
}

bool service_add_count_parts(const struct service *service, struct scan_parts *parts)
{
    if (!service_may_patch(service))
        return false;
    add_part(parts, service_calls_metric(service));
    add_part(parts, service_sum_metric(service, MISSED_CALLS_METRIC));
    for (enum tally_clock clock = 0; clock < TALLY_CLOCKS; clock++)
        add_part(parts, service_sum_metric(service, tally_clock_names[clock]));
    parts->rows = true;
    return true;
}

void counting_visit(void *context, const struct profile *profile)
{
    const struct counting_visitor *visitor = context;
    tallies_add_profile(&visitor->counts->tallies, profile);
    if (visitor->visit)
        visitor->visit(visitor->context, profile);
}

/* Agents count the samples of a whole process, and labels may select a part of one. So this is the service's.
 */
static bool find_sample_ns(struct query query, double *sample_ns, GError **error)
{
    const struct metric_info *cpu = service_sum_metric(query.selection.service, "cpu");
    struct extent extent;
    amount cpu_ns;
    query.selection.matchers = NULL;
    if (!query_extent(&query, &extent, error) || !query_total(&query, cpu, &cpu_ns, error))
        return false;
    if (extent.health[HEALTH_CPU_SAMPLES] > 0 && cpu_ns > 0)
        *sample_ns = (double)cpu_ns / (double)extent.health[HEALTH_CPU_SAMPLES];
    return true;
}

bool query_finish_counts(const struct query *query, GError **error)
{
    struct counts *counts = query->uncounted->counts;
    double sample_ns = USUAL_SAMPLE_NS;
    counts_finish(counts);
    if (counts_need_samples(counts) && !find_sample_ns(*query, &sample_ns, error))
        return false;
    counts_estimate(counts, sample_ns);
    return true;
}

bool query_scan_counting(const struct query *query, struct scan_parts parts, profile_visitor *visit,
                         void *context, GError **error)
{
    if (!service_add_count_parts(query->selection.service, &parts))
        return !visit || query_scan(query, (struct needs){0}, parts, visit, context, error);
    struct counting_visitor visitor = {query->uncounted->counts, visit, context};
    return query_scan(query, (struct needs){0}, parts, counting_visit, &visitor, error) &&
           query_finish_counts(query, error);
}
