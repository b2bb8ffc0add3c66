#include "compare/value_shifts.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/query_budget.h"
#include "base/text.h"
#include "merge/values.h"

/* Of its site: what a value must gain or lose, and so what it must have on one side to be worth a test. */
#define LEAST_SHARE 0.1

struct site_key {
    uint32_t text, function, kind;
};

struct site_counts {
    struct site_key key;
    uint32_t busiest_leaf;
    uint64_t busiest_total;
    double *totals; /* By slice. */
    double sums[SIDES];
    double *buckets[SIZE_BUCKETS]; /* By slice, or NULL. */
};

struct candidate {
    uint32_t site;
    struct value_shift shift;
};

struct value_shifts {
    struct comparison *comparison;
    struct intern_table *texts, *site_keys;
    GArray *sites;
    struct intern_table *values; /* A site's number, and then a value's key. */
    struct sparse_table counts;  /* By value: the part of its count that is certain. */
    GString *key;
    size_t tests;
    GArray *candidates; /* One for each test that found a large enough change. */
};

struct value_shifts *value_shifts_create(struct comparison *comparison)
{
    struct arena *arena = comparison->arena;
    struct value_shifts *shifts = ARENA_NEW(arena, struct value_shifts, 1);
    *shifts = (struct value_shifts){.comparison = comparison,
                                    .texts = intern_table_create(arena),
                                    .site_keys = intern_table_create(arena),
                                    .sites = arena_array(arena, sizeof(struct site_counts)),
                                    .values = intern_table_create(arena),
                                    .counts = sparse_table_create(arena, comparison->slice_count),
                                    .key = arena_string(arena),
                                    .candidates = arena_array(arena, sizeof(struct candidate))};
    return shifts;
}

static struct site_counts *site_at(const struct value_shifts *shifts, uint32_t number)
{
    return &g_array_index(shifts->sites, struct site_counts, number);
}

static uint32_t find_site(struct value_shifts *shifts, const struct stacks *stacks,
                          const struct value_summary *summary)
{
    struct comparison *comparison = shifts->comparison;
    struct site_key key = {intern_text(shifts->texts, summary->site), NO_FUNCTION, summary->kind};
    if (summary->location)
        key.function = frames_locate(comparison->merge->frames, stacks, summary->location - 1).function;
    uint32_t number = intern(shifts->site_keys, &key, sizeof key);
    if (number == shifts->sites->len) {
        struct site_counts site = {key,
                                   .totals = ARENA_NEW(comparison->arena, double, comparison->slice_count)};
        g_array_append_val(shifts->sites, site);
    }
    return number;
}

static void add_summary(struct value_shifts *shifts, uint32_t slice, const struct stacks *stacks,
                        const struct value_summary *summary)
{
    struct comparison *comparison = shifts->comparison;
    uint32_t number = find_site(shifts, stacks, summary);
    struct site_counts *site = site_at(shifts, number);
    site->totals[slice] += (double)summary->total;
    site->sums[comparison->reading] += (double)summary->total;
    if (summary->total >= site->busiest_total) {
        site->busiest_total = summary->total;
        site->busiest_leaf =
            merge_leaf(comparison->merge, merge_path(comparison->merge, stacks, summary->path));
    }
    for (size_t i = 0; i < summary->bucket_count; i++) {
        double **bucket = &site->buckets[summary->bucket[i]];
        *bucket = *bucket ? *bucket : ARENA_NEW(comparison->arena, double, comparison->slice_count);
        (*bucket)[slice] += (double)summary->weight[i];
    }
    for (size_t i = 0; i < summary->listed; i++) {
        GString *key =
            g_string_append_len(g_string_truncate(shifts->key, 0), (const char *)&number, sizeof number);
        value_append_key(key, comparison->merge, stacks, summary, i);
        sparse_table_add(&shifts->counts, intern(shifts->values, key->str, key->len), slice,
                         (double)(summary->count[i] - summary->error[i]));
    }
}

void value_shifts_add(struct value_shifts *shifts, const struct profile *profile)
{
    uint32_t slice = comparison_slice(shifts->comparison, profile);
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++)
        for (size_t i = 0; i < series->value_count && query_budget_has_room(0); i++)
            add_summary(shifts, slice, profile->stacks, &series->values[i]);
}

static void test_share(struct value_shifts *shifts, uint32_t number, const double *counts, const char *value,
                       bool is_range)
{
    const struct site_counts *site = site_at(shifts, number);
    struct sampling sampling = {.quantum = 1, .whole = 1};
    struct difference share = difference_over_time(shifts->comparison, counts, site->totals, sampling);
    if (fabs(difference_size(share)) < LEAST_SHARE)
        return;
    struct arena *arena = shifts->comparison->arena;
    const char *text = text_printable(arena, intern_get(shifts->texts, site->key.text).bytes);
    struct value_shift shift = {text, text, site->busiest_leaf, value, is_range, share};
    if (site->key.function != NO_FUNCTION) {
        shift.function = site->key.function;
        shift.name = arena_printf(arena, "%s in %s", text,
                                  function_short_name(shifts->comparison->merge->functions, shift.function));
    }
    g_array_append_vals(shifts->candidates, &(struct candidate){number, shift}, 1);
}

/* At each edge of its histogram. */
static size_t test_ranges(struct value_shifts *shifts, uint32_t number)
{
    SCOPED_ARENA(scratch);
    const struct site_counts *site = site_at(shifts, number);
    struct arena *arena = shifts->comparison->arena;
    double *above = ARENA_NEW(&scratch, double, shifts->comparison->slice_count);
    size_t tests = 0;
    for (unsigned bucket = SIZE_BUCKETS, lowest = 0; bucket-- > 0;) {
        if (!site->buckets[bucket])
            continue;
        if (lowest) {
            test_share(shifts, number, above,
                       arena_printf(arena, "%" PRIu64, (uint64_t)size_bucket_start(lowest)), true);
            tests++;
        }
        for (size_t slice = 0; slice < shifts->comparison->slice_count; slice++)
            above[slice] += site->buckets[bucket][slice];
        lowest = bucket;
    }
    return tests;
}

static uint32_t site_of_value(const struct value_shifts *shifts, uint32_t value)
{
    uint32_t number;
    memcpy(&number, intern_get(shifts->values, value).bytes, sizeof number);
    return number;
}

static size_t test_frequent_values(struct value_shifts *shifts)
{
    SCOPED_ARENA(scratch);
    struct comparison *comparison = shifts->comparison;
    uint32_t count = intern_count(shifts->values), *rows = ARENA_NEW(&scratch, uint32_t, count), tests = 0;
    double *sums[SIDES] = {ARENA_NEW(&scratch, double, count), ARENA_NEW(&scratch, double, count)};
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        sparse_table_add_slice_to(&shifts->counts, slice, sums[comparison_side_of(comparison, slice)]);
    for (uint32_t value = 0; value < count; value++) {
        const double *whole = site_at(shifts, site_of_value(shifts, value))->sums;
        bool is_frequent =
            whole[BASE] > 0 && whole[CURRENT] > 0 &&
            MAX(sums[BASE][value] / whole[BASE], sums[CURRENT][value] / whole[CURRENT]) >= LEAST_SHARE;
        bool fits = query_budget_has_room(tests * comparison->slice_count * sizeof(double));
        rows[value] = is_frequent && fits ? tests++ : NO_ROW;
    }

    const double *table = sparse_table_gather(&shifts->counts, &scratch, rows, tests);
    for (uint32_t value = 0; value < count; value++) {
        if (rows[value] == NO_ROW)
            continue;
        uint32_t number = site_of_value(shifts, value);
        struct value_count named = value_name_key(comparison->merge, site_at(shifts, number)->key.kind,
                                                  intern_get(shifts->values, value).bytes + sizeof number);
        test_share(shifts, number, table + rows[value] * comparison->slice_count,
                   named.function == NO_FUNCTION
                       ? named.value
                       : function_short_name(comparison->merge->functions, named.function),
                   false);
    }
    return tests;
}

size_t value_shifts_test(struct value_shifts *shifts)
{
    shifts->tests = test_frequent_values(shifts);
    for (uint32_t number = 0; number < shifts->sites->len && query_budget_has_room(0); number++)
        shifts->tests += test_ranges(shifts, number);
    return shifts->tests;
}

/* Of changes that are much alike, one value says more than a range, and a gain more than a loss. */
static double interest(const struct value_shift *shift)
{
    return fabs(difference_size(shift->share)) + (shift->is_range ? 0 : 0.02) +
           (difference_size(shift->share) > 0 ? 0.01 : 0);
}

static int compare_candidates(const void *left, const void *right)
{
    double a = interest(&((const struct candidate *)left)->shift),
           b = interest(&((const struct candidate *)right)->shift);
    return (a < b) - (a > b);
}

GArray *value_shifts_list(const struct value_shifts *shifts)
{
    SCOPED_ARENA(scratch);
    GArray *list = arena_array(shifts->comparison->arena, sizeof(struct value_shift));
    bool *is_listed = ARENA_NEW(&scratch, bool, shifts->sites->len);
    g_array_sort(shifts->candidates, compare_candidates);
    for (size_t i = 0; i < shifts->candidates->len; i++) {
        struct candidate candidate = g_array_index(shifts->candidates, struct candidate, i);
        candidate.shift.share.p_value *= (double)shifts->tests;
        if (candidate.shift.share.p_value < FAMILY_P_VALUE && !is_listed[candidate.site]) {
            is_listed[candidate.site] = true;
            g_array_append_val(list, candidate.shift);
        }
    }
    return list;
}
