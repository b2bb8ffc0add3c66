/* SelectMergeStacktraces and SelectSeries. */
#include <string.h>

#include "api/pyroscope/levels.h"
#include "api/pyroscope/querier.h"
#include "base/intern.h"
#include "base/limits.h"
#include "base/query_budget.h"
#include "base/times.h"
#include "merge/timeline.h"
#include "query/results.h"
#include <math.h>

#define DEFAULT_NODES 8192
#define FORMAT_FLAME_GRAPH 1
/* On series of counts that may be too low. Grafana shows it in the legend. */
#define PARTIAL_LABEL "__partial__"

static bool add_source(struct call *call, struct selector selector, const struct service *service,
                       const struct metric_info *metric, GError **error)
{
    struct query *query = &call->query;
    struct profile_type type = profile_type_of(query->arena, metric->name, metric->unit);
    bool matches;
    if (!matchers_test(selector.source, source_labels(query->arena, service->name, type), &matches, error))
        return false;
    if (matches && query->metric && query->metric->aggregation != metric->aggregation)
        return FAIL(error, FAILURE_PARAMETER,
                    "%s cannot be added up: its aggregation is \"%s\" in %s and \"%s\" in %s; choose with "
                    "{" SERVICE_LABEL "=\"%s\"}",
                    metric->name, aggregation_names[query->metric->aggregation],
                    query->selection.service->name, aggregation_names[metric->aggregation], service->name,
                    service->name);
    if (matches)
        query_add_source(query, service, metric);
    return true;
}

/* A type that no selected service has leaves the query with no metric: a dashboard may be older than its
 * data.
 */
static bool select_sources(struct call *call, const char *type_id, const char *text, GError **error)
{
    const char *name, *unit;
    struct selector selector;
    if (!profile_type_parse(call->query.arena, type_id, &name, &unit, error) ||
        !selector_parse(call->query.arena, text, &selector, error))
        return false;
    call->query.selection.matchers = selector.series;
    for (size_t i = 0; i < call->services->len; i++) {
        const struct service *service = &g_array_index(call->services, struct service, i);
        for (size_t k = 0; k < service->metric_count; k++) {
            const struct metric_info *metric = &service->metrics[k];
            if (strcmp(metric->name, name) == 0 && strcmp(metric->unit, unit) == 0 &&
                !add_source(call, selector, service, metric, error))
                return false;
        }
    }
    return true;
}

static bool refuse_if(bool asked, const char *what, GError **error)
{
    return !asked || FAIL(error, FAILURE_UNSUPPORTED, "this server cannot %s", what);
}

/* Then a negative sum comes from a restart that Alloy missed, and that was stored before pushes were cleared
 * of those. What is left without it is a lower bound. */
static bool is_never_negative(const struct query *query)
{
    return profile_type_is_usual(query->metric->name);
}

bool call_stacks(struct call *call, const void *message, GError **error)
{
    const Pyro__StacksRequest *request = message;
    size_t id_count = request->n_profile_ids + request->n_trace_ids + request->n_span_ids;
    if (!refuse_if(request->format > FORMAT_FLAME_GRAPH, "answer in a format other than a flame graph",
                   error) ||
        !refuse_if(request->call_site.len > 0, "select by call site", error) ||
        !refuse_if(id_count > 0, "select by profile, trace or span id", error) ||
        !call_set_range(call, request->start, request->end, error) ||
        !select_sources(call, request->type_id, request->selector, error))
        return false;
    if (!call->query.metric)
        return true;

    /* A negative number becomes more than any tree has. */
    size_t max_nodes = request->max_nodes ? (size_t)request->max_nodes : DEFAULT_NODES;
    Pyro__StacksReply reply = PYRO__STACKS_REPLY__INIT;
    struct merge *merge;
    if (!query_start_merge(&call->query, NULL, &merge, error) ||
        !query_fill_merge(&call->query, merge, false, error))
        return false;
    struct tree tree = tree_build(merge, call->query.decimals, max_nodes);
    bool is_partial = query_is_partial(&call->query);
    if (tree.has_negatives && is_never_negative(&call->query)) {
        merge_drop_negatives(merge);
        tree = tree_build(merge, tree.decimals, max_nodes);
        is_partial = true;
    }
    if (!query_budget_check(0, error) ||
        !levels_build(call->query.arena, &tree, max_nodes, is_partial, &reply.graph, error))
        return false;
    call_send(call, &reply.base);
    return true;
}

static bool read_step(double step_s, int64_t *step_ms, GError **error)
{
    if (!(step_s >= 0 && step_s < (double)(INT64_MAX / NS_PER_MS / 1000)))
        return FAIL(error, FAILURE_PARAMETER, "the step, %g, is not a number of seconds", step_s);
    *step_ms = MAX((int64_t)(step_s * 1000 + 0.5), step_s > 0);
    return true;
}

static bool read_keys(struct arena *arena, const Pyro__SeriesRequest *request, GArray **out, GError **error)
{
    if (request->n_group_by > MAX_LABELS)
        return FAIL(error, FAILURE_TOO_LARGE, "there are more labels to group by than the limit of %d",
                    MAX_LABELS);
    struct intern_table *keys = intern_table_create(arena);
    for (size_t i = 0; i < request->n_group_by; i++)
        if (*request->group_by[i])
            intern_text(keys, strcmp(request->group_by[i], SERVICE_LABEL) == 0 ? GROUP_BY_SERVICE
                                                                               : request->group_by[i]);
    *out = intern_sorted_texts(keys, arena);
    return true;
}

static bool has_values(const Pyro__Series *series)
{
    for (size_t i = 0; i < series->n_points; i++)
        if (series->points[i]->value != 0)
            return true;
    return false;
}

static void add_label(struct arena *arena, Pyro__Series *message, const char *key, const char *value)
{
    Pyro__Label *label = message->labels[message->n_labels++] = ARENA_NEW(arena, Pyro__Label, 1);
    pyro__label__init(label);
    label->name = (char *)key;
    label->value = (char *)value;
}

/* A label that the series lacks is left out. */
static void add_labels(const struct query *query, Pyro__Series *message, const GArray *keys,
                       const char *const *values, bool is_partial)
{
    message->labels = ARENA_NEW(query->arena, Pyro__Label *, keys->len + 1);
    if (is_partial)
        add_label(query->arena, message, PARTIAL_LABEL, "true");
    for (size_t i = 0; i < keys->len; i++) {
        const char *key = g_array_index(keys, const char *, i);
        if (*values[i] != '\0')
            add_label(query->arena, message, strcmp(key, GROUP_BY_SERVICE) == 0 ? SERVICE_LABEL : key,
                      values[i]);
    }
}

struct ranked_series {
    amount sum;
    Pyro__Series *message;
};

#define MOST_SCALING 0.05

static int64_t time_at(const GArray *points, size_t index)
{
    return index < points->len ? g_array_index(points, struct point, index).time_ms : TIME_MAX_MS;
}

static GArray *add_missing(struct arena *arena, const struct timeline_series *series, int64_t until_ms)
{
    GArray *whole = arena_array(arena, sizeof(struct point));
    for (size_t i = 0, k = 0; MIN(time_at(series->points, i), time_at(series->missing, k)) < until_ms;)
        points_append(whole, time_at(series->points, i) <= time_at(series->missing, k)
                                 ? g_array_index(series->points, struct point, i++)
                                 : g_array_index(series->missing, struct point, k++));
    return whole;
}

/* Rounds the running sum and not each point, so that they gain exactly `more`. */
static void share_out(GArray *points, amount sum, amount more)
{
    amount passed = 0, given = 0;
    for (size_t i = 0; i < points->len; i++) {
        struct point *point = &g_array_index(points, struct point, i);
        passed += point->value;
        amount due = passed == sum ? more : (amount)round((double)passed / (double)sum * (double)more);
        point->value += due - given;
        given = due;
    }
}

/* Grafana cannot be told that a step is cut short by the range or by the present, and would draw it as a dip.
 *
 * The series' points within the range, each with what it is missing. A sum's are then scaled to add up as
 * they did before; but if that would change them by over 5%, they are the series' own points. */
static const GArray *steps_make_whole(struct arena *arena, const struct timeline *timeline,
                                      const struct timeline_series *series, enum aggregation aggregation)
{
    GArray *whole = add_missing(arena, series, timeline->with_strays.until_ms);
    if (aggregation != AGGREGATION_SUM)
        return whole;
    amount sum = points_sum(whole).value, more = points_sum(series->points).value - sum;
    if (fabs((double)more) > MOST_SCALING * fabs((double)sum))
        return series->points;
    share_out(whole, sum, more);
    return whole;
}

static struct ranked_series series_message(const struct query *query, const struct timeline *timeline,
                                           const struct timeline_series *series, const GArray *keys)
{
    SCOPED_ARENA(scratch);
    const GArray *points = steps_make_whole(&scratch, timeline, series, query->metric->aggregation);
    struct ranked_series ranked = {0, ARENA_NEW(query->arena, Pyro__Series, 1)};
    Pyro__Series *message = ranked.message;
    pyro__series__init(message);
    bool is_partial = query_is_partial(query);
    message->n_points = points->len;
    message->points = ARENA_NEW(query->arena, Pyro__Point *, message->n_points);
    for (size_t i = 0; i < message->n_points; i++) {
        struct point point = g_array_index(points, struct point, i);
        if (point.value < 0 && is_never_negative(query)) {
            point.value = 0;
            is_partial = true;
        }
        pyro__point__init(message->points[i] = ARENA_NEW(query->arena, Pyro__Point, 1));
        message->points[i]->time = point.time_ms;
        message->points[i]->value = (double)point.value / (double)amount_power_of_ten(query->decimals);
        ranked.sum += point.value;
    }
    add_labels(query, message, keys, series->values, is_partial);
    return ranked;
}

static int compare_ranks(const void *left, const void *right)
{
    return amount_descending(((const struct ranked_series *)left)->sum,
                             ((const struct ranked_series *)right)->sum);
}

static void send_series(const struct call *call, const struct timeline *timeline, const GArray *keys,
                        int64_t limit)
{
    GArray *all = arena_array(call->query.arena, sizeof(struct ranked_series));
    for (size_t i = 0; i < timeline->series->len; i++) {
        const struct timeline_series *series = &g_array_index(timeline->series, struct timeline_series, i);
        if (!query_budget_has_room(series->points->len * (sizeof(Pyro__Point *) + sizeof(Pyro__Point))))
            return;
        struct ranked_series ranked = series_message(&call->query, timeline, series, keys);
        /* A series of another metric would be a line of zeros. */
        if (has_values(ranked.message))
            g_array_append_val(all, ranked);
    }
    if (limit > 0)
        g_array_sort(all, compare_ranks);

    Pyro__SeriesReply reply = PYRO__SERIES_REPLY__INIT;
    reply.n_series = limit > 0 ? MIN(all->len, (size_t)limit) : all->len;
    reply.series = ARENA_NEW(call->query.arena, Pyro__Series *, reply.n_series);
    for (size_t i = 0; i < reply.n_series; i++)
        reply.series[i] = g_array_index(all, struct ranked_series, i).message;
    call_send(call, &reply.base);
}

bool call_series(struct call *call, const void *message, GError **error)
{
    const Pyro__SeriesRequest *request = message;
    int64_t step_ms;
    GArray *keys;
    if (!refuse_if(request->call_site.len > 0, "select by call site", error) ||
        !read_step(request->step_s, &step_ms, error) ||
        !read_keys(call->query.arena, request, &keys, error) ||
        !call_set_range(call, request->start, request->end, error) ||
        !select_sources(call, request->type_id, request->selector, error))
        return false;
    if (!call->query.metric)
        return true;

    struct timeline timeline;
    if (!refuse_if(request->aggregation != 0 && call->query.metric->aggregation != AGGREGATION_AVERAGE,
                   "average a metric that is not a gauge", error) ||
        !query_timeline(&call->query, NULL, keys, step_ms, request->start, &timeline, error))
        return false;
    send_series(call, &timeline, keys, request->limit);
    return true;
}
