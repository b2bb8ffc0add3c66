#include "merge/gauge_spans.h"

#include <string.h>

#include "base/intern.h"
#include "base/sort.h"

/* A gap that is about this many times the one before means that the process was away. */
#define MISSED_UPLOADS 3

struct gauge_key {
    uint32_t source; /* A process of a service. */
    int64_t start_ms;
    int64_t span_ms; /* 0 if it depends on the neighbours. */
    /* Of two counts from one instant the larger is the later. For gauges these are zero, and both count. */
    amount total;
    uint8_t id[PROFILE_ID_BYTES];
};

struct gauge_spans {
    const char *metric;
    enum aggregation aggregation;
    struct intern_table *sources;
    GString *buffer;
    GArray *keys; /* struct gauge_key. */
};

struct gauge_spans *gauge_spans_create(struct arena *arena, const char *metric, enum aggregation aggregation)
{
    struct gauge_spans *gauge_spans = ARENA_NEW(arena, struct gauge_spans, 1);
    *gauge_spans = (struct gauge_spans){.metric = metric,
                                        .aggregation = aggregation,
                                        .sources = intern_table_create(arena),
                                        .buffer = arena_string(arena),
                                        .keys = arena_array(arena, sizeof(struct gauge_key))};
    return gauge_spans;
}

enum aggregation gauge_spans_aggregation(const struct gauge_spans *gauge_spans)
{
    return gauge_spans->aggregation;
}

/* False if no selected series has the metric. */
static bool find_key(struct gauge_spans *gauge_spans, const struct profile *profile, struct gauge_key *out)
{
    GString *source = g_string_assign(gauge_spans->buffer, profile->service);
    g_string_append_len(source, (const char *)&profile->process, sizeof profile->process);
    *out = (struct gauge_key){intern(gauge_spans->sources, source->str, source->len),
                              .start_ms = profile->start_ms};
    bool is_gauge = gauge_spans->aggregation == AGGREGATION_AVERAGE, has_metric = false;
    for (size_t i = 0; i < profile->series_count; i++) {
        const struct metric *metric = series_find_metric(&profile->series[i], gauge_spans->metric);
        has_metric |= metric != NULL;
        out->total += metric && !is_gauge ? metric->total : 0;
    }
    if (!is_gauge)
        memcpy(out->id, profile->id, sizeof out->id);
    else if (profile->duration_ns > 0)
        out->span_ms = profile_gauge_span_ms(profile);
    return has_metric;
}

void gauge_spans_add_profile(void *gauge_spans, const struct profile *profile)
{
    struct gauge_key key;
    if (find_key(gauge_spans, profile, &key))
        g_array_append_val(((struct gauge_spans *)gauge_spans)->keys, key);
}

static int compare_keys(const void *left, const void *right)
{
    const struct gauge_key *a = left, *b = right;
    int order = amount_descending(b->source, a->source);
    order = order ? order : amount_descending(b->start_ms, a->start_ms);
    order = order ? order : amount_descending(b->total, a->total);
    return order ? order : memcmp(a->id, b->id, sizeof a->id);
}

/* The time between the key and the one at `index`; TIME_MAX_MS if that is not of the same source. */
static int64_t gap_ms(const GArray *keys, const struct gauge_key *key, size_t index)
{
    const struct gauge_key *other = index < keys->len ? &g_array_index(keys, struct gauge_key, index) : NULL;
    return other && other->source == key->source ? ABS(other->start_ms - key->start_ms) : TIME_MAX_MS;
}

static int64_t held_ms(const struct gauge_spans *gauge_spans, const struct gauge_key *key)
{
    if (key->span_ms > 0)
        return key->span_ms;
    GArray *keys = gauge_spans->keys;
    int64_t after_ms = gap_ms(keys, key, count_up_to(keys, key, compare_keys));
    if (gauge_spans->aggregation == AGGREGATION_LATEST)
        return after_ms;
    struct gauge_key earlier = {.source = key->source, .start_ms = key->start_ms - 1};
    int64_t before_ms = gap_ms(keys, key, count_up_to(keys, &earlier, compare_keys) - 1);
    if (before_ms > MAX_GAUGE_HOLD_MS)
        return after_ms <= MAX_GAUGE_HOLD_MS ? after_ms : LONE_GAUGE_HOLD_MS;
    return after_ms <= MIN(MISSED_UPLOADS * before_ms + LONE_GAUGE_HOLD_MS, MAX_GAUGE_HOLD_MS) ? after_ms
                                                                                               : before_ms;
}

void gauge_spans_sort(struct gauge_spans *gauge_spans)
{
    g_array_sort(gauge_spans->keys, compare_keys);
}

struct span gauge_spans_span(struct gauge_spans *gauge_spans, const struct profile *profile)
{
    struct gauge_key key;
    if (profile->rolled || !find_key(gauge_spans, profile, &key))
        return (struct span){0};
    int64_t from_ms = MAX(key.start_ms, profile->within.from_ms);
    int64_t until_ms =
        key.start_ms + MIN(held_ms(gauge_spans, &key), profile->within.until_ms - key.start_ms);
    return (struct span){from_ms, MAX(from_ms, until_ms)};
}

amount division_apply(struct division *division, amount value)
{
    if (value == 0)
        return 0;
    amount scale = amount_power_of_ten(AVERAGE_DECIMALS), divisor = division->divisor;
    amount rest = value % divisor * scale + division->carried;
    amount rounded = (rest + (rest < 0 ? -(divisor - 1) / 2 : divisor / 2)) / divisor;
    division->carried = rest - rounded * divisor;
    return value / divisor * scale + rounded;
}
