#include "query/deploys/history.h"

#include "base/query_budget.h"
#include "base/sort.h"

#define DEFAULT_INTERVAL_MS (10 * SECOND_MS)
/* Uploads are read for so long around a release's first, to see what its host ran before. */
#define ARRIVAL_MARGIN_MS (2 * MINUTE_MS)
/* A rollup is read again through those that are over this many times narrower. */
#define NARROWING 4
/* A release whose share of the process time moves by less has only been scaled. */
#define LEAST_SHIFT 0.1

/* A rollup, or the uploads between two. */
struct part {
    struct span span;
    bool is_rollup;
    GArray *totals; /* struct observation: one for each release. */
};

struct history {
    struct arena *arena;
    const struct query *query;
    struct intern_table *names, *hosts;
    GString *name;
    GArray *releases;
    GArray *places;  /* guint, by release: where it was last put in some part's totals. */
    GArray *parts;   /* In order of time, and none empty. */
    GArray *uploads; /* struct observation, of the parts that are not rollups. */
};

static struct span span_union(struct span a, struct span b)
{
    return (struct span){MIN(a.from_ms, b.from_ms), MAX(a.until_ms, b.until_ms)};
}

static uint32_t note_release(struct history *history, struct labels labels, struct span span)
{
    const char *version = labels_get(labels, "version"), *build = labels_get(labels, "build");
    g_string_append(g_string_append_c(g_string_assign(history->name, version), '\n'), build);
    uint32_t number = intern_text(history->names, history->name->str);
    if (number == history->releases->len) {
        struct release first = {arena_text(history->arena, version), arena_text(history->arena, build), span};
        g_array_append_val(history->releases, first);
        g_array_set_size(history->places, number + 1);
    }
    struct release *release = &g_array_index(history->releases, struct release, number);
    release->seen = span_union(release->seen, span);
    return number;
}

static void add_to_totals(struct history *history, GArray *totals, struct observation observation)
{
    guint *place = &g_array_index(history->places, guint, observation.release);
    if (*place >= totals->len ||
        g_array_index(totals, struct observation, *place).release != observation.release) {
        *place = totals->len;
        g_array_append_val(totals, observation);
        return;
    }
    struct observation *total = &g_array_index(totals, struct observation, *place);
    total->span = span_union(total->span, observation.span);
    total->process_ms += observation.process_ms;
    total->interval_ms = MAX(total->interval_ms, observation.interval_ms);
}

struct reading {
    struct history *history;
    GArray *parts;
    guint first; /* Of those that it has added. */
};

/* A scan gives all of one part before any of the next. */
static struct part *part_for(struct reading *reading, const struct profile *profile)
{
    GArray *parts = reading->parts;
    if (parts->len == reading->first ||
        g_array_index(parts, struct part, parts->len - 1).span.from_ms != profile->within.from_ms) {
        GArray *totals = arena_array(reading->history->arena, sizeof(struct observation));
        g_array_append_vals(parts, &(struct part){profile->within, profile->rolled != NULL, totals}, 1);
    }
    return &g_array_index(parts, struct part, parts->len - 1);
}

static void add_profile(void *context, const struct profile *profile)
{
    struct reading *reading = context;
    struct history *history = reading->history;
    struct extent extent = profile_extent(profile);
    if (extent.uploads == 0)
        return;
    struct span span = {extent.from_ms, extent.until_ms};
    const char *host = profile->rolled ? "" : labels_get(profile->series[0].labels, "host");
    struct observation observation = {
        .release = note_release(history, profile->series[0].labels, span),
        .host = *host ? intern_text(history->hosts, host) : NO_HOST,
        .span = span,
        /* A file with no span is taken to last a millisecond. */
        .process_ms = MAX((double)extent.process_ns / NS_PER_MS, (double)extent.uploads),
        .interval_ms = MAX(extent.usual_ns / NS_PER_MS, DEFAULT_INTERVAL_MS),
    };
    add_to_totals(history, part_for(reading, profile)->totals, observation);
    if (!profile->rolled)
        g_array_append_val(history->uploads, observation);
}

/* Appends to `parts`, in any order. */
static bool read_span(struct history *history, struct span span, int64_t narrower_than_ms, GArray *parts,
                      GError **error)
{
    SCOPED_ARENA(arena);
    struct needs needs = {.narrower_than_ms = narrower_than_ms};
    needs.keys = g_array_append_vals(arena_array(&arena, sizeof(const char *)),
                                     (const char *[]){"build", "version"}, 2);
    struct query query = *history->query;
    query.selection.from_ms = span.from_ms;
    query.selection.until_ms = span.until_ms;
    struct reading reading = {history, parts, parts->len};
    return query_scan(&query, needs, (struct scan_parts){0}, add_profile, &reading, error);
}

bool history_read(struct arena *arena, const struct query *query, struct history **out, GError **error)
{
    struct history *history = *out = ARENA_NEW(arena, struct history, 1);
    *history = (struct history){.arena = arena,
                                .query = query,
                                .names = intern_table_create(arena),
                                .hosts = intern_table_create(arena),
                                .name = arena_string(arena),
                                .releases = arena_array(arena, sizeof(struct release)),
                                .places = arena_array(arena, sizeof(guint)),
                                .parts = arena_array(arena, sizeof(struct part)),
                                .uploads = arena_array(arena, sizeof(struct observation))};
    if (!read_span(history, (struct span){TIME_MIN_MS, query->selection.until_ms}, 0, history->parts, error))
        return false;
    g_array_sort(history->parts, compare_int64);
    return true;
}

const GArray *history_releases(const struct history *history)
{
    return history->releases;
}

static const struct observation *total_at(const struct part *part, size_t index)
{
    return &g_array_index(part->totals, struct observation, index);
}

static const struct observation *largest_total(const struct part *part)
{
    const struct observation *largest = total_at(part, 0);
    for (size_t i = 1; i < part->totals->len; i++)
        if (total_at(part, i)->process_ms > largest->process_ms)
            largest = total_at(part, i);
    return largest;
}

static double share_of(const struct part *part, uint32_t release)
{
    double own = 0, all = 0;
    for (const struct observation *total = total_at(part, 0); total < total_at(part, part->totals->len);
         total++) {
        own += total->release == release ? total->process_ms : 0;
        all += total->process_ms;
    }
    return own / all;
}

static bool shares_differ(const struct part *part, const struct part *neighbour)
{
    uint32_t release = largest_total(part)->release;
    return fabs(share_of(part, release) - share_of(neighbour, release)) > LEAST_SHIFT;
}

static double mean_processes(const struct observation *total)
{
    return total->process_ms / (double)(total->span.until_ms - total->span.from_ms);
}

/* Whether a release that is large enough to have been the stable one was there for only some of the time. */
static bool has_passing_release(const struct part *part)
{
    double large = mean_processes(largest_total(part)) / 2;
    for (const struct observation *total = total_at(part, 0); total < total_at(part, part->totals->len);
         total++)
        if (mean_processes(total) >= large &&
            (total->span.from_ms > part->span.from_ms + observation_window_ms(total) ||
             total->span.until_ms < part->span.until_ms - observation_window_ms(total)))
            return true;
    return false;
}

static bool is_near_an_arrival(const struct history *history, struct span span, int64_t since_ms)
{
    for (size_t i = 0; i < history->releases->len; i++) {
        int64_t first_ms = g_array_index(history->releases, struct release, i).seen.from_ms;
        if (first_ms >= since_ms && span.from_ms < first_ms + ARRIVAL_MARGIN_MS &&
            span.until_ms > first_ms - ARRIVAL_MARGIN_MS)
            return true;
    }
    return false;
}

static bool needs_refining(const struct history *history, size_t index, int64_t since_ms)
{
    const struct part *part = &g_array_index(history->parts, struct part, index);
    if (!part->is_rollup || part->span.until_ms + ARRIVAL_MARGIN_MS <= since_ms)
        return false;
    if (is_near_an_arrival(history, part->span, since_ms))
        return true;
    return part->totals->len > 1 &&
           (has_passing_release(part) || (index > 0 && shares_differ(part, part - 1)) ||
            (index + 1 < history->parts->len && shares_differ(part, part + 1)));
}

static int64_t part_width_ms(const struct part *part)
{
    return part->span.until_ms - part->span.from_ms;
}

/* One level further down. Neighbours of one width are read together, since the database may be far away. */
static bool refine_once(struct history *history, int64_t since_ms, bool *refined, GError **error)
{
    const struct part *all = (const struct part *)history->parts->data;
    GArray *parts = arena_array(history->arena, sizeof(struct part));
    *refined = false;
    for (size_t first = 0, end = 1; first < history->parts->len; first = end++) {
        if (!query_budget_check(0, error))
            return false;
        if (!needs_refining(history, first, since_ms)) {
            g_array_append_val(parts, all[first]);
            continue;
        }
        int64_t width_ms = part_width_ms(&all[first]);
        while (end < history->parts->len && needs_refining(history, end, since_ms) &&
               all[end].span.from_ms == all[end - 1].span.until_ms && part_width_ms(&all[end]) == width_ms)
            end++;
        struct span span = {all[first].span.from_ms, all[end - 1].span.until_ms};
        if (!read_span(history, span, width_ms / NARROWING, parts, error))
            return false;
        *refined = true;
    }
    g_array_sort(parts, compare_int64);
    history->parts = parts;
    return true;
}

bool history_refine(struct history *history, int64_t since_ms, GError **error)
{
    for (bool refined = history->releases->len > 1; refined;)
        if (!refine_once(history, since_ms, &refined, error))
            return false;
    return true;
}

size_t history_count_observations(const struct history *history)
{
    size_t count = history->uploads->len;
    for (size_t i = 0; i < history->parts->len; i++) {
        const struct part *part = &g_array_index(history->parts, struct part, i);
        count += part->is_rollup ? part->totals->len : 0;
    }
    return count;
}

static int compare_observations(const void *left, const void *right)
{
    return amount_descending(((const struct observation *)right)->span.from_ms,
                             ((const struct observation *)left)->span.from_ms);
}

GArray *history_observations(const struct history *history, struct arena *arena)
{
    GArray *observations = arena_array(arena, sizeof(struct observation));
    g_array_append_vals(observations, history->uploads->data, history->uploads->len);
    for (size_t i = 0; i < history->parts->len; i++) {
        const struct part *part = &g_array_index(history->parts, struct part, i);
        if (part->is_rollup)
            g_array_append_vals(observations, part->totals->data, part->totals->len);
    }
    g_array_sort(observations, compare_observations);
    return observations;
}
