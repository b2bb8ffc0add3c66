#include "rollup/build.h"

#include "base/limits.h"
#include "base/query_budget.h"
#include "base/sort.h"
#include "merge/shares.h"
#include "rollup/inputs.h"
#include "rollup/named_stacks.h"
#include "rollup/plan.h"
#include "rollup/sums.h"
#include "store/levels.h"

/* A rollup is worth its space if it replaces this many dictionaries or rollups, or its level's min_series. */
#define MIN_PIECES 3
/* One with all labels must also have this many times fewer series than its inputs. */
#define MIN_SERIES_RATIO 8
/* One by name may have this share of its inputs' paths, plus a few. With more it would be nearly a copy. */
#define MAX_PATH_PERCENT 60
#define EXTRA_PATHS 100

struct build {
    struct debug_files *debug_files;
    struct snapshot *snapshot;
    struct arena *arena;
    struct rollup_writer *writer;
    const struct level *level;
    struct selection selection;

    struct inputs *inputs;
    struct named_stacks *named;       /* NULL unless the level is by name. */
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

/* The terms that are added up into one vector, and where that goes in the rollup. */
struct term_range {
    const struct term *first, *end;
    int64_t stacks_id;
    uint32_t position;
};

/* An input, as it is being added. */
struct loaded_input {
    struct profile profile;
    struct series series;
    struct renumbering numbers;
};

/* An upload that starts before its gap is an input only for its gauges, so nothing else of it is read. */
static bool load_input(struct build *build, struct arena *arena, const struct input *input,
                       struct scan_parts parts, struct loaded_input *out, GError **error)
{
    /* Paths that stay as they are will be checked by the query that loads their dictionary. */
    static const struct stacks_mapping unchanged = {
        .bounds = {.frame_count = UINT32_MAX, .path_count = 2 * MAX_PATHS}};
    const struct input_source *source = input_source(build->inputs, input);
    const struct stacks_mapping *mapping =
        build->named ? named_stacks_find(build->named, source->stacks_id) : &unchanged;
    *out = (struct loaded_input){.profile = {.service = build->selection.service->name,
                                             .start_ms = source->start_ms,
                                             .duration_ns = source->duration_ns,
                                             .series_count = 1,
                                             .series = &out->series,
                                             .process = source->process,
                                             .within = source->within},
                                 .numbers = mapping->numbers};
    bool is_gauge = parts.metrics[0] && parts.metrics[0]->aggregation == AGGREGATION_AVERAGE;
    if (source->origin > 0 && source->start_ms < source->within.from_ms && !is_gauge)
        return true;
    return query_budget_check(0, error) &&
           snapshot_read(build->snapshot, arena, input_key(build->inputs, input), parts, &mapping->bounds,
                         &out->series, error);
}

static bool roll_metric(struct build *build, struct term_range range, size_t index, GError **error)
{
    SCOPED_ARENA(arena);
    const struct metric_info *info = &build->selection.service->metrics[index];
    struct shares shares = {.gauge_spans = build->gauge_spans[index], .coverage = coverage_create(&arena)};
    for (const struct term *term = range.first; term < range.end; term++) {
        SCOPED_ARENA(scratch);
        struct loaded_input loaded;
        if (!load_input(build, &scratch, term->input, (struct scan_parts){.metrics = {info}, .rows = true},
                        &loaded, error))
            return false;
        const struct metric *metric = loaded.series.metric_count > 0 ? loaded.series.metrics : NULL;
        int64_t weight =
            metric ? shares_add(&shares, &loaded.profile, metric, shares_held(&shares, &loaded.profile)) : 0;
        if (weight != 0)
            metric_sum_add(&build->metric, metric, loaded.numbers, weight);
    }
    coverage_join(&shares.coverage);
    const GArray *held = shares.coverage.spans;
    struct metric sum = {.decimals = info->decimals,
                         .times =
                             &(struct metric_times){shares.period, held->len, (struct span *)held->data}};
    metric_sum_take(&build->metric, &arena, &sum);
    struct series series = {.metric_count = shares.has_period, .metrics = &sum};
    return rollup_writer_add(build->writer, range.stacks_id, range.position, info, &series, error);
}

static bool roll_latencies_and_values(struct build *build, struct term_range range, GError **error)
{
    for (const struct term *term = range.first; term < range.end; term++) {
        SCOPED_ARENA(scratch);
        struct loaded_input loaded;
        if (!load_input(build, &scratch, term->input, (struct scan_parts){.latencies = true, .values = true},
                        &loaded, error))
            return false;
        latency_sum_add(&build->latencies, loaded.series.latencies, loaded.numbers);
        value_sum_add(&build->values, &loaded.series, loaded.numbers);
    }
    SCOPED_ARENA(arena);
    struct series series = {0};
    if (!latency_sum_take(&build->latencies, &arena, &series.latencies) ||
        !value_sum_take(&build->values, &arena, &series))
        return FAIL(error, FAILURE_TOO_COSTLY, "a count in it passes 2^64");
    return rollup_writer_add(build->writer, range.stacks_id, range.position, NULL, &series, error);
}

static int64_t stacks_in_rollup(const struct build *build, const struct input *input)
{
    return build->named ? 0 : input_source(build->inputs, input)->stacks_id;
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

static size_t find_metric(const struct service *service, int64_t id)
{
    size_t index = 0;
    while (index < service->metric_count && service->metrics[index].id != id)
        index++;
    return index;
}

/* Adds up the inputs that become one series and refer to one dictionary. */
static bool roll_series(struct build *build, const struct input *first, const struct input *end,
                        GError **error)
{
    SCOPED_ARENA(arena);
    GArray *terms = arena_array(&arena, sizeof(struct term));
    if (!list_terms(build, first, end, terms, error))
        return false;
    g_array_sort(terms, compare_int64);
    const struct service *service = build->selection.service;
    const struct term *all = (const struct term *)terms->data;
    for (size_t from = 0, until = 0; from < terms->len; from = until) {
        int64_t id = all[from].metric_id;
        while (until < terms->len && all[until].metric_id == id)
            until++;
        size_t metric = find_metric(service, id);
        struct term_range range = {all + from, all + until, stacks_in_rollup(build, first), first->series};
        bool is_rolled = metric < service->metric_count && metric_is_rolled_up(&service->metrics[metric]);
        if (id == 0 ? !roll_latencies_and_values(build, range, error)
                    : is_rolled && !roll_metric(build, range, metric, error))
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
    snapshot_prefetch(build->snapshot, keys);
    for (size_t from = 0, until = 0; from < build->inputs->all->len; from = until) {
        while (until < build->inputs->all->len && all[until].series == all[from].series &&
               stacks_in_rollup(build, &all[until]) == stacks_in_rollup(build, &all[from]))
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

static bool find_gauge_spans(struct build *build, GError **error)
{
    const struct service *service = build->selection.service;
    for (size_t i = 0; i < service->metric_count; i++) {
        const struct metric_info *metric = &service->metrics[i];
        if (!is_rolled_gauge(metric))
            continue;
        build->gauge_spans[i] = gauge_spans_create(build->arena, metric->name, metric->aggregation);
        if (!plan_gauge_spans(build->snapshot, &build->selection, metric, build->gauge_spans[i], error))
            return false;
    }
    return true;
}

static bool name_stacks(struct build *build, GError **error)
{
    struct resolver *resolver = resolver_create(build->arena, build->debug_files, build->snapshot);
    build->named = named_stacks_create(build->arena, resolver);
    return snapshot_scan_stacks(build->snapshot, &build->selection, named_stacks_add, build->named, error) &&
           resolver_check(resolver, error);
}

static bool find_inputs(struct build *build, GError **error)
{
    struct selection *selection = &build->selection;
    for (size_t i = 0; i < selection->service->metric_count; i++)
        if (is_rolled_gauge(&selection->service->metrics[i]))
            selection->lookback_ms =
                MAX(selection->lookback_ms, selection->service->metrics[i].longest_span_ms);
    struct needs needs = {.all_labels = build->level->all_labels,
                          .addresses = !build->level->by_name,
                          .current_version = true,
                          .narrower_than_ms = build->level->width_ms};
    return plan_rollups(build->snapshot, build->arena, needs, selection, error) &&
           snapshot_scan(build->snapshot, selection, (struct scan_parts){.keys = true}, inputs_add_profile,
                         build->inputs, error) &&
           inputs_assign_series(build->inputs, build->level->all_labels, error);
}

static bool is_worth_having(const struct build *build)
{
    const struct inputs *inputs = build->inputs;
    /* For gauges with no span, each one-minute rollup would have to read the 45 minutes around it. */
    if (build->level == levels)
        return inputs->all->len >= levels->min_series && build->selection.lookback_ms < MAX_GAUGE_HOLD_MS;
    if (build->level->all_labels && inputs->all->len < MIN_SERIES_RATIO * inputs->index.series->len)
        return false;
    return build->level->by_name
               ? inputs->stacks_count >= MIN_PIECES
               : build->selection.rollup_count >= MIN_PIECES || inputs->all->len >= build->level->min_series;
}

static bool count_upload_groups(struct build *build, GError **error)
{
    struct selection selection = build->selection;
    selection.lookback_ms = 0;
    /* No metric has the id 0, so the search for it lists them all. */
    return snapshot_scan(build->snapshot, &selection,
                         (struct scan_parts){.recorded = &(struct metric_info){0}}, inputs_count_upload,
                         build->inputs, error);
}

bool build_rollup(struct debug_files *debug_files, struct snapshot *snapshot, struct arena *arena,
                  const struct stale_rollup *stale, struct rollup_writer *writer,
                  const struct rollup_index **out, GError **error)
{
    GArray *services;
    if (!snapshot_list_services(snapshot, arena, stale->service, &services, error))
        return false;
    const struct service *service = &g_array_index(services, struct service, 0);
    struct build *build = ARENA_NEW(arena, struct build, 1);
    *build = (struct build){.debug_files = debug_files,
                            .snapshot = snapshot,
                            .arena = arena,
                            .writer = writer,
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
        struct stacks stacks = named_stacks_get(build->named);
        if (100 * (stacks.path_count - 1) >
            MAX_PATH_PERCENT * named_stacks_paths_added(build->named) + 100 * EXTRA_PATHS)
            return true;
        rollup_writer_set_stacks(writer, &stacks, named_stacks_builds(build->named));
    }
    inputs_sort(build->inputs, !build->level->by_name);
    *out = &build->inputs->index;
    return count_upload_groups(build, error) && find_gauge_spans(build, error) &&
           roll_all_series(build, error);
}
