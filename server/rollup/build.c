#include "rollup/build.h"

#include "base/limits.h"
#include "base/query_budget.h"
#include "merge/shares.h"
#include "rollup/inputs.h"
#include "rollup/named_stacks.h"
#include "rollup/plan.h"
#include "rollup/sums.h"
#include "store/levels.h"

/* A rollup is worth its space if it stands for this many dictionaries or rollups, or for its level's least
 * series. */
#define WORTHY_PIECES 3
/* One with all labels must also have this many times fewer series than went into it. */
#define WORTHY_RATIO 8
/* And one by name, no more than this share of the paths that went into it. Otherwise each level would be a
 * copy. */
#define WORTHY_PERCENT 60
#define FEW_PATHS 100 /* Beyond that share. */

struct build {
    const struct builder *builder;
    struct snapshot *snapshot;
    struct arena *arena;
    struct draft *draft;
    const struct level *level;
    struct selection selection;

    struct inputs *inputs;
    struct naming *naming;            /* NULL unless the level is by name. */
    struct gauge_spans **gauge_spans; /* By metric; NULL for a sum. */
    struct metric_sum metric;
    struct latency_sum latencies;
    struct value_sum values;
};

/* An input's vector of one metric; or with the id 0, its latencies and values. */
struct term {
    int64_t metric_id;
    const struct input *input;
};

/* The terms that become one vector, and where that is in the draft. */
struct group {
    const struct term *first, *end;
    int64_t stacks_id;
    uint32_t position;
};

/* An input, as it is being added. */
struct addend {
    struct profile profile;
    struct series series;
    struct renumbering numbers;
};

/* An upload from before its gap is there only for its gauges. Of anything else it then reads nothing. */
static bool read_addend(struct build *build, struct arena *arena, const struct input *input,
                        struct scan_parts parts, struct addend *out, GError **error)
{
    /* Paths that stay as they are will be checked by the query that loads their dictionary. */
    static const struct renaming unchanged = {
        .bounds = {.frame_count = UINT32_MAX, .path_count = 2 * MAX_PATHS}};
    const struct source *source = input_source(build->inputs, input);
    const struct renaming *renaming =
        build->naming ? naming_find(build->naming, source->stacks_id) : &unchanged;
    *out = (struct addend){.profile = {.service = build->selection.service->name,
                                       .start_ms = source->start_ms,
                                       .duration_ns = source->duration_ns,
                                       .series_count = 1,
                                       .series = &out->series,
                                       .process = source->process,
                                       .within = source->within},
                           .numbers = renaming->numbers};
    bool is_gauge = parts.metrics[0] && parts.metrics[0]->aggregation == AGGREGATION_AVERAGE;
    if (source->origin > 0 && source->start_ms < source->within.from_ms && !is_gauge)
        return true;
    return query_budget_check(0, error) &&
           snapshot_read(build->snapshot, arena, input_key(build->inputs, input), parts, &renaming->bounds,
                         &out->series, error);
}

static bool roll_metric(struct build *build, struct group group, size_t index, GError **error)
{
    SCOPED_ARENA(arena);
    const struct metric_info *info = &build->selection.service->metrics[index];
    struct shares shares = {.gauge_spans = build->gauge_spans[index], .coverage = coverage_create(&arena)};
    for (const struct term *term = group.first; term < group.end; term++) {
        SCOPED_ARENA(scratch);
        struct addend addend;
        if (!read_addend(build, &scratch, term->input, (struct scan_parts){.metrics = {info}, .rows = true},
                         &addend, error))
            return false;
        const struct metric *metric = addend.series.metric_count > 0 ? addend.series.metrics : NULL;
        int64_t weight =
            metric ? shares_add(&shares, &addend.profile, metric, shares_held(&shares, &addend.profile)) : 0;
        if (weight != 0)
            metric_sum_add(&build->metric, metric, addend.numbers, weight);
    }
    coverage_join(&shares.coverage);
    const GArray *held = shares.coverage.spans;
    struct metric sum = {.decimals = info->decimals,
                         .times =
                             &(struct metric_times){shares.period, held->len, (struct span *)held->data}};
    metric_sum_take(&build->metric, &arena, &sum);
    struct series series = {.metric_count = shares.has_period, .metrics = &sum};
    return draft_add(build->draft, group.stacks_id, group.position, info, &series, error);
}

static bool roll_latencies_and_values(struct build *build, struct group group, GError **error)
{
    for (const struct term *term = group.first; term < group.end; term++) {
        SCOPED_ARENA(scratch);
        struct addend addend;
        if (!read_addend(build, &scratch, term->input, (struct scan_parts){.latencies = true, .values = true},
                         &addend, error))
            return false;
        latency_sum_add(&build->latencies, addend.series.latencies, addend.numbers);
        value_sum_add(&build->values, &addend.series, addend.numbers);
    }
    SCOPED_ARENA(arena);
    struct series series = {0};
    if (!latency_sum_take(&build->latencies, &arena, &series.latencies) ||
        !value_sum_take(&build->values, &arena, &series))
        return FAIL(error, FAILURE_TOO_COSTLY, "a count in it passes 2^64");
    return draft_add(build->draft, group.stacks_id, group.position, NULL, &series, error);
}

static int64_t stacks_in_draft(const struct build *build, const struct input *input)
{
    return build->naming ? 0 : input_source(build->inputs, input)->stacks_id;
}

static bool list_terms(struct build *build, const struct input *first, const struct input *end, GArray *terms,
                       GError **error)
{
    SCOPED_ARENA(arena);
    GArray *ids = arena_array(&arena, sizeof(int64_t));
    for (const struct input *input = first; input < end; input++) {
        if (!snapshot_list_contents(build->snapshot, input_key(build->inputs, input),
                                    g_array_set_size(ids, 0), error))
            return false;
        for (size_t i = 0; i < ids->len; i++)
            g_array_append_vals(terms, &(struct term){g_array_index(ids, int64_t, i), input}, 1);
    }
    return true;
}

static int compare_terms(const void *left, const void *right)
{
    return amount_descending(((const struct term *)right)->metric_id, ((const struct term *)left)->metric_id);
}

static size_t find_metric(const struct service *service, int64_t id)
{
    size_t index = 0;
    while (index < service->metric_count && service->metrics[index].id != id)
        index++;
    return index;
}

/* These inputs become one series over one set of stacks. */
static bool roll_series(struct build *build, const struct input *first, const struct input *end,
                        GError **error)
{
    SCOPED_ARENA(arena);
    GArray *terms = arena_array(&arena, sizeof(struct term));
    if (!list_terms(build, first, end, terms, error))
        return false;
    g_array_sort(terms, compare_terms);
    const struct service *service = build->selection.service;
    const struct term *all = (const struct term *)terms->data;
    for (size_t from = 0, until = 0; from < terms->len; from = until) {
        int64_t id = all[from].metric_id;
        while (until < terms->len && all[until].metric_id == id)
            until++;
        size_t metric = find_metric(service, id);
        struct group group = {all + from, all + until, stacks_in_draft(build, first), first->series};
        bool is_rolled = metric < service->metric_count && metric_is_rolled_up(&service->metrics[metric]);
        if (id == 0 ? !roll_latencies_and_values(build, group, error)
                    : is_rolled && !roll_metric(build, group, metric, error))
            return false;
    }
    return true;
}

static bool roll_all_series(struct build *build, GError **error)
{
    const struct input *all = (const struct input *)build->inputs->all->data;
    GArray *keys =
        g_array_set_size(arena_array(build->arena, sizeof(struct series_key)), build->inputs->all->len);
    for (size_t i = 0; i < keys->len; i++)
        g_array_index(keys, struct series_key, i) = input_key(build->inputs, &all[i]);
    snapshot_expect(build->snapshot, keys);
    for (size_t from = 0, until = 0; from < build->inputs->all->len; from = until) {
        while (until < build->inputs->all->len && all[until].series == all[from].series &&
               stacks_in_draft(build, &all[until]) == stacks_in_draft(build, &all[from]))
            until++;
        if (!roll_series(build, all + from, all + until, error))
            return false;
    }
    return true;
}

static bool is_rolled_gauge(const struct metric_info *metric)
{
    return metric->aggregation == AGGREGATION_AVERAGE && metric_is_rolled_up(metric);
}

static bool survey_gauges(struct build *build, GError **error)
{
    const struct service *service = build->selection.service;
    for (size_t i = 0; i < service->metric_count; i++) {
        const struct metric_info *metric = &service->metrics[i];
        if (!is_rolled_gauge(metric))
            continue;
        build->gauge_spans[i] = gauge_spans_create(build->arena, metric->name, metric->aggregation);
        if (!plan_survey(build->snapshot, &build->selection, metric, build->gauge_spans[i], error))
            return false;
    }
    return true;
}

static bool name_stacks(struct build *build, GError **error)
{
    struct resolver *resolver = resolver_create(build->arena, build->builder->debug_files, build->snapshot);
    build->naming = naming_create(build->arena, resolver);
    return snapshot_scan_stacks(build->snapshot, &build->selection, naming_add_stacks, build->naming,
                                error) &&
           resolver_check(resolver, error);
}

static bool find_inputs(struct build *build, GError **error)
{
    struct selection *selection = &build->selection;
    for (size_t i = 0; i < selection->service->metric_count; i++)
        if (is_rolled_gauge(&selection->service->metrics[i]))
            selection->reach_ms = MAX(selection->reach_ms, selection->service->metrics[i].longest_span_ms);
    struct needs needs = {.all_labels = build->level->all_labels,
                          .addresses = !build->level->by_name,
                          .none_outdated = true,
                          .narrower_than_ms = build->level->width_ms};
    return plan_rollups(build->snapshot, build->arena, needs, selection, error) &&
           snapshot_scan(build->snapshot, selection, (struct scan_parts){.keys = true}, inputs_add_profile,
                         build->inputs, error) &&
           inputs_group(build->inputs, build->level->all_labels, error);
}

static bool is_worth_having(const struct build *build)
{
    const struct inputs *inputs = build->inputs;
    /* Finding the neighbours of uploads with no span would read 45 minutes for each one. */
    if (build->level == levels)
        return inputs->all->len >= levels->least_series && build->selection.reach_ms < MAX_SNAPSHOT_SPAN_MS;
    if (build->level->all_labels && inputs->all->len < WORTHY_RATIO * inputs->roster.series->len)
        return false;
    return build->level->by_name ? inputs->stacks_count >= WORTHY_PIECES
                                 : build->selection.rollup_count >= WORTHY_PIECES ||
                                       inputs->all->len >= build->level->least_series;
}

static bool count_cohorts(struct build *build, GError **error)
{
    struct selection selection = build->selection;
    selection.reach_ms = 0;
    /* No metric has the id 0, so the search for it lists them all. */
    return snapshot_scan(build->snapshot, &selection,
                         (struct scan_parts){.recorded = &(struct metric_info){0}}, inputs_add_cohort,
                         build->inputs, error);
}

bool build_rollup(const struct builder *builder, struct snapshot *snapshot, struct arena *arena,
                  const struct stale *stale, struct draft *draft, const struct roster **out, GError **error)
{
    GArray *services;
    if (!snapshot_list_services(snapshot, arena, stale->service, &services, error))
        return false;
    const struct service *service = &g_array_index(services, struct service, 0);
    struct build *build = ARENA_NEW(arena, struct build, 1);
    *build = (struct build){.builder = builder,
                            .snapshot = snapshot,
                            .arena = arena,
                            .draft = draft,
                            .level = &levels[stale->level],
                            .selection = {service, stale->span.from_ms, .until_ms = stale->span.until_ms},
                            .inputs = inputs_create(arena, stale->span.until_ms),
                            .gauge_spans = ARENA_NEW(arena, struct gauge_spans *, service->metric_count),
                            .metric = metric_sum_create(arena),
                            .latencies = latency_sum_create(arena)};
    arena_own(arena, &build->values.arena, (GDestroyNotify)arena_clear);

    *out = NULL;
    if (!find_inputs(build, error))
        return false;
    if (!is_worth_having(build))
        return true;
    if (build->level->by_name) {
        if (!name_stacks(build, error))
            return false;
        struct stacks stacks = naming_stacks(build->naming);
        if (100 * (stacks.path_count - 1) >
            WORTHY_PERCENT * naming_paths_added(build->naming) + 100 * FEW_PATHS)
            return true;
        draft_set_stacks(draft, &stacks, naming_builds(build->naming));
    }
    inputs_sort(build->inputs, !build->level->by_name);
    *out = &build->inputs->roster;
    return count_cohorts(build, error) && survey_gauges(build, error) && roll_all_series(build, error);
}
