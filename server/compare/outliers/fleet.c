#include "compare/outliers/fleet.h"

#include <string.h>

#include "base/query_budget.h"
#include "compare/outliers/extremes.h"

/* From an hour up, each is a whole number of some level of the rollups that keep all labels. */
static const int64_t steps_ms[] = {SECOND_MS,     10 * SECOND_MS, 30 * SECOND_MS, MINUTE_MS,
                                   3 * MINUTE_MS, 10 * MINUTE_MS, HOUR_MS,        2 * HOUR_MS,
                                   12 * HOUR_MS,  2 * DAY_MS,     8 * DAY_MS};

static bool is_gauge(const struct fleet *fleet)
{
    return fleet->query->metric->aggregation == AGGREGATION_AVERAGE;
}

static bool scan(const struct fleet *fleet, struct needs needs, struct scan_parts parts,
                 profile_visitor *visit, void *context, GError **error)
{
    needs.current_version = true;
    return query_scan(fleet->query, needs, parts, visit, context, error);
}

/* A rollup weighs a gauge by the time that it held within it, which is not its uploads' process time. */
static struct needs needs_of_cells(const struct fleet *fleet)
{
    return (struct needs){
        .keys = fleet->keys, .step_ms = fleet->step_ms, .narrower_than_ms = is_gauge(fleet)};
}

bool fleet_scan(const struct fleet *fleet, bool rows, profile_visitor *visit, void *context, GError **error)
{
    struct scan_parts parts = {.metrics = {fleet->query->metric}, .rows = rows};
    return scan(fleet, needs_of_cells(fleet), parts, visit, context, error);
}

static bool records_metric(const struct fleet *fleet, const struct profile *profile)
{
    return profile_extent(profile).uploads > 0 && profile_records(profile, fleet->query->metric->id);
}

static void add_extent(void *context, const struct profile *profile)
{
    struct fleet *fleet = context;
    struct extent extent = profile_extent(profile);
    if (!records_metric(fleet, profile))
        return;
    extent_add(&fleet->whole, &extent);
    fleet->lacks_spans |= extent.process_ns == 0;
}

/* A slice is no shorter than an upload, or members that upload in turn would never meet in one. */
static void cut_slices(struct fleet *fleet)
{
    int64_t usual_ms = fleet->whole.usual_ns / NS_PER_MS;
    size_t next = 0;
    do {
        fleet->step_ms = next < G_N_ELEMENTS(steps_ms) ? steps_ms[next++] : 2 * fleet->step_ms;
        fleet->from_ms = span_around(fleet->whole.from_ms, fleet->step_ms).from_ms;
        fleet->slice_count = (fleet->whole.until_ms - 1 - fleet->from_ms) / fleet->step_ms + 1;
    } while (fleet->slice_count > MOST_SLICES || fleet->step_ms < usual_ms - usual_ms / 20);
}

/* One that has arrived since they were cut goes to the nearest. */
static size_t slice_of(const struct fleet *fleet, const struct extent *extent)
{
    return CLAMP((extent->from_ms - fleet->from_ms) / fleet->step_ms, 0, (int64_t)fleet->slice_count - 1);
}

static double exposure_of(const struct fleet *fleet, const struct extent *extent)
{
    return fleet->whole.process_ns > 0 ? (double)extent->process_ns / NS_PER_S : (double)extent->uploads;
}

static bool has_any_key(const struct fleet *fleet, struct labels labels)
{
    for (size_t i = 0; i < fleet->keys->len; i++)
        if (*labels_get(labels, g_array_index(fleet->keys, const char *, i)))
            return true;
    return false;
}

struct exposure_scan {
    struct fleet *fleet;
    uint64_t visit;
    GArray *last_visits; /* By member. An upload counts once for it, however many of its series it has. */
};

static void add_exposure(void *context, const struct profile *profile)
{
    struct exposure_scan *scan = context;
    struct fleet *fleet = scan->fleet;
    if (!records_metric(fleet, profile))
        return;
    struct extent extent = profile_extent(profile);
    scan->visit++;
    for (size_t i = 0; i < profile->series_count && query_budget_has_room(0); i++) {
        if (!has_any_key(fleet, profile->series[i].labels))
            continue;
        uint32_t number = groups_add(&fleet->groups, profile->service, profile->series[i].labels);
        if (number == fleet->members->len) {
            g_array_set_size(fleet->members, number + 1);
            g_array_set_size(scan->last_visits, number + 1);
        }
        uint64_t *last_visit = &g_array_index(scan->last_visits, uint64_t, number);
        if (*last_visit == scan->visit)
            continue;
        *last_visit = scan->visit;
        struct member *member = fleet_member(fleet, number);
        extent_add(&member->extent, &extent);
        member->cells[slice_of(fleet, &extent)].exposure += exposure_of(fleet, &extent);
    }
}

bool fleet_place(struct fleet *fleet, const struct profile *profile, const struct series *series,
                 struct placement *out)
{
    const struct metric *metric = series_find_metric(series, fleet->query->metric->name);
    if (!metric)
        return false;
    struct extent extent = profile_extent(profile);
    *out = (struct placement){
        groups_add(&fleet->groups, profile->service, series->labels), slice_of(fleet, &extent), metric,
        (is_gauge(fleet) ? exposure_of(fleet, &extent) : 1) / (double)amount_power_of_ten(metric->decimals)};
    return out->member < fleet->members->len &&
           fleet_member(fleet, out->member)->cells[out->slice].exposure > 0;
}

static void add_totals(void *context, const struct profile *profile)
{
    struct fleet *fleet = context;
    struct placement at;
    for (size_t i = 0; i < profile->series_count; i++)
        if (fleet_place(fleet, profile, &profile->series[i], &at))
            fleet_member(fleet, at.member)->cells[at.slice].value += (double)at.metric->total * at.weight;
}

struct cell member_sum(const struct member *member, struct window window)
{
    struct cell sum = {0};
    for (const struct cell *cell = member->cells + window.first; cell < member->cells + window.end; cell++)
        sum = (struct cell){sum.exposure + cell->exposure, sum.value + cell->value,
                            sum.expected + cell->expected};
    return sum;
}

/* `otherwise` if too few members were there. */
static double median_rate(const struct fleet *fleet, struct window window, double otherwise)
{
    SCOPED_ARENA(scratch);
    double *rates = ARENA_NEW(&scratch, double, fleet->members->len);
    size_t count = 0;
    for (size_t i = 0; i < fleet->members->len; i++) {
        struct cell sum = member_sum(fleet_member(fleet, i), window);
        if (sum.exposure > 0)
            rates[count++] = sum.value / sum.exposure;
    }
    return count >= LEAST_MEASURES ? median_of(rates, count) : otherwise;
}

/* Slice by slice, so that a host which ran only at the busiest time is not taken for a hot one. */
static void set_expectations(struct fleet *fleet)
{
    double usual = median_rate(fleet, fleet_all_slices(fleet), 0);
    for (size_t slice = 0; slice < fleet->slice_count; slice++) {
        double rate = median_rate(fleet, (struct window){slice, slice + 1}, usual);
        for (size_t i = 0; i < fleet->members->len; i++) {
            struct cell *cell = &fleet_member(fleet, i)->cells[slice];
            cell->expected = rate * cell->exposure;
        }
    }
}

/* Agents say how many CPU samples they took, though not of which series. Otherwise it is what is usual. */
static double find_quantum(const struct fleet *fleet)
{
    const struct metric_info *metric = fleet->query->metric;
    double usual = strcmp(metric->unit, "ns") == 0      ? 10.0 * NS_PER_MS
                   : strcmp(metric->unit, "bytes") == 0 ? 512.0 * 1024
                                                        : 1;
    double total = 0, samples = (double)fleet->whole.health[HEALTH_CPU_SAMPLES];
    for (size_t i = 0; i < fleet->members->len; i++)
        total += member_sum(fleet_member(fleet, i), fleet_all_slices(fleet)).value;
    bool is_known = strcmp(metric->name, "cpu") == 0 && samples > 0 && total > 0;
    return is_known ? total / samples : usual;
}

/* A gauge's samples last, so more time does not make more of them. */
double fleet_quantum(const struct fleet *fleet, struct cell cell)
{
    return fleet->quantum * (is_gauge(fleet) && cell.exposure > 0 ? cell.exposure : 1);
}

bool fleet_read(struct arena *arena, const struct query *query, const GArray *keys, struct fleet *out,
                GError **error)
{
    *out = (struct fleet){query, keys, groups_create(arena, keys),
                          .members = arena_array(arena, sizeof(struct member))};
    struct scan_parts extents = {.recorded = query->metric};
    if (!scan(out, (struct needs){0}, extents, add_extent, out, error))
        return false;
    if (out->whole.uploads == 0)
        return true;
    cut_slices(out);
    struct exposure_scan exposures = {out, .last_visits = arena_array(arena, sizeof(uint64_t))};
    if (!scan(out, needs_of_cells(out), extents, add_exposure, &exposures, error) ||
        !fleet_scan(out, false, add_totals, out, error))
        return false;
    set_expectations(out);
    out->quantum = find_quantum(out);
    return true;
}
