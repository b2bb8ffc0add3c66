#include "compare/value_shifts.h"

#include <inttypes.h>
#include <math.h>

#include "base/query_budget.h"
#include "base/text.h"

/* Of its site: what a value must gain or lose, and so what it must have on one side to be worth a test. */
#define LEAST_SHARE 0.1
/* What a value must have on one side to be listed under its site. */
#define LEAST_LISTED_SHARE 0.01

struct site_key {
    uint32_t text, function, callee, kind;
};

struct site_counts {
    struct site_key key;
    const char *text, *name; /* NULL until they are needed. */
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
    const struct callees *callees;
    struct intern_table *texts, *site_keys;
    GArray *sites;
    struct intern_table *values; /* A site's number, and then a value's key. */
    struct sparse_table counts;  /* By value: the part of its count that is certain. */
    GString *key;
    size_t tests;
    GArray *candidates;
};

struct value_shifts *value_shifts_create(struct comparison *comparison, const struct callees *callees)
{
    struct arena *arena = comparison->arena;
    struct value_shifts *shifts = ARENA_NEW(arena, struct value_shifts, 1);
    *shifts = (struct value_shifts){.comparison = comparison,
                                    .callees = callees,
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

static uint32_t find_site(struct value_shifts *shifts, struct site_key key)
{
    struct comparison *comparison = shifts->comparison;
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
    struct merge *merge = comparison->merge;
    uint32_t path = merge_path(merge, stacks, summary->path), leaf = merge_leaf(merge, path);
    uint32_t function = summary->location
                            ? frames_locate(merge->frames, stacks, summary->location - 1).function
                            : NO_FUNCTION;
    if (!merge_in_focus(merge, path) && function != merge->focus &&
        !callees_include(shifts->callees, summary->location ? function : leaf))
        return;

    uint32_t number = find_site(shifts, (struct site_key){intern_text(shifts->texts, summary->site), function,
                                                          summary_is_argument(summary) ? leaf : NO_FUNCTION,
                                                          summary->kind});
    struct site_counts *site = site_at(shifts, number);
    site->totals[slice] += (double)summary->total;
    site->sums[comparison->reading] += (double)summary->total;
    if (summary->total >= site->busiest_total) {
        site->busiest_total = summary->total;
        site->busiest_leaf = leaf;
    }
    for (size_t i = 0; i < summary->bucket_count; i++) {
        double **bucket = &site->buckets[summary->bucket[i]];
        *bucket = *bucket ? *bucket : ARENA_NEW(comparison->arena, double, comparison->slice_count);
        (*bucket)[slice] += (double)summary->weight[i];
    }
    for (size_t i = 0; i < summary->listed; i++) {
        GString *key =
            g_string_append_len(g_string_truncate(shifts->key, 0), (const char *)&number, sizeof number);
        value_append_key(key, merge, stacks, summary, i);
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

static void name_site(struct value_shifts *shifts, struct site_counts *site)
{
    struct merge *merge = shifts->comparison->merge;
    site->text = text_printable(merge->arena, intern_get(shifts->texts, site->key.text).bytes);
    GString *name = g_string_append(arena_string(merge->arena), site->text);
    if (site->key.callee != NO_FUNCTION)
        g_string_append_printf(name, " of %s", function_short_name(merge->functions, site->key.callee));
    if (site->key.function != NO_FUNCTION)
        g_string_append_printf(name, " in %s", function_short_name(merge->functions, site->key.function));
    site->name = name->str;
}

/* `counts` is by slice. A share that is tested becomes a candidate only if its change is large enough. */
static void add_candidate(struct value_shifts *shifts, uint32_t number, const double *counts,
                          struct value_shift shift, bool is_tested)
{
    struct site_counts *site = site_at(shifts, number);
    if (is_tested) {
        struct sampling sampling = {.quantum = 1, .whole = 1};
        shift.share = difference_over_time(shifts->comparison, counts, site->totals, sampling);
        shifts->tests++;
        if (fabs(difference_size(shift.share)) < LEAST_SHARE)
            return;
    } else {
        for (enum side side = BASE; side < SIDES; side++)
            shift.share.rates[side] = comparison_sum(shifts->comparison, counts, side) / site->sums[side];
    }
    if (!site->name)
        name_site(shifts, site);
    shift.name = site->name;
    shift.site = site->text;
    shift.function = site->key.function != NO_FUNCTION ? site->key.function : site->busiest_leaf;
    g_array_append_vals(shifts->candidates, &(struct candidate){number, shift}, 1);
}

/* One for each edge of its histogram. */
static void add_ranges(struct value_shifts *shifts, uint32_t number, bool is_tested)
{
    SCOPED_ARENA(scratch);
    const struct site_counts *site = site_at(shifts, number);
    struct arena *arena = shifts->comparison->arena;
    double *above = ARENA_NEW(&scratch, double, shifts->comparison->slice_count);
    for (unsigned bucket = SIZE_BUCKETS, lowest = 0; bucket-- > 0;) {
        if (!site->buckets[bucket])
            continue;
        if (lowest) {
            const char *edge = arena_printf(arena, "%" PRIu64, (uint64_t)size_bucket_start(lowest));
            add_candidate(shifts, number, above, (struct value_shift){.value = edge, .is_range = true},
                          is_tested);
        }
        for (size_t slice = 0; slice < shifts->comparison->slice_count; slice++)
            above[slice] += site->buckets[bucket][slice];
        lowest = bucket;
    }
}

static bool is_on_both_sides(const struct site_counts *site)
{
    return site->sums[BASE] > 0 && site->sums[CURRENT] > 0;
}

static uint32_t site_of_value(const struct value_shifts *shifts, uint32_t value)
{
    return INTERN_AS(shifts->values, uint32_t, value);
}

static void add_frequent_values(struct value_shifts *shifts, bool is_tested)
{
    SCOPED_ARENA(scratch);
    struct comparison *comparison = shifts->comparison;
    uint32_t count = intern_count(shifts->values), *rows = ARENA_NEW(&scratch, uint32_t, count),
             row_count = 0;
    double least = is_tested ? LEAST_SHARE : LEAST_LISTED_SHARE;
    double *sums[SIDES] = {ARENA_NEW(&scratch, double, count), ARENA_NEW(&scratch, double, count)};
    for (size_t slice = 0; slice < comparison->slice_count; slice++)
        sparse_table_add_slice_to(&shifts->counts, slice, sums[comparison_side_of(comparison, slice)]);
    for (uint32_t value = 0; value < count; value++) {
        const struct site_counts *site = site_at(shifts, site_of_value(shifts, value));
        bool is_frequent = is_on_both_sides(site) && MAX(sums[BASE][value] / site->sums[BASE],
                                                         sums[CURRENT][value] / site->sums[CURRENT]) >= least;
        bool fits = query_budget_has_room(row_count * comparison->slice_count * sizeof(double));
        rows[value] = is_frequent && fits ? row_count++ : NO_ROW;
    }

    const double *table = sparse_table_gather(&shifts->counts, &scratch, rows, row_count);
    for (uint32_t value = 0; value < count; value++) {
        if (rows[value] == NO_ROW)
            continue;
        uint32_t number = site_of_value(shifts, value);
        struct value_count named = value_name_key(comparison->merge, site_at(shifts, number)->key.kind,
                                                  intern_get(shifts->values, value).bytes + sizeof number);
        if (named.function != NO_FUNCTION)
            named.value = function_display_name(comparison->merge->functions, named.function);
        add_candidate(shifts, number, table + rows[value] * comparison->slice_count,
                      (struct value_shift){.value = named.value}, is_tested);
    }
}

size_t value_shifts_test(struct value_shifts *shifts)
{
    add_frequent_values(shifts, true);
    for (uint32_t number = 0; number < shifts->sites->len && query_budget_has_room(0); number++)
        add_ranges(shifts, number, true);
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

static struct site_shift start_site_shift(struct value_shifts *shifts, struct site_counts *site)
{
    struct arena *arena = shifts->comparison->arena;
    if (!site->name)
        name_site(shifts, site);
    struct site_shift shift = {site->name, site->key.function == NO_FUNCTION ? NULL : site->text,
                               site->key.kind, .values = arena_array(arena, sizeof(struct value_shift))};
    for (enum side side = BASE; side < SIDES; side++) {
        amount *weights = ARENA_NEW(arena, amount, SIZE_BUCKETS);
        for (unsigned i = 0; i < SIZE_BUCKETS; i++)
            weights[i] =
                site->buckets[i] ? (amount)comparison_sum(shifts->comparison, site->buckets[i], side) : 0;
        shift.histograms[side] = (struct histogram){0, SIZE_BUCKETS, weights};
    }
    return shift;
}

GArray *value_shifts_by_site(struct value_shifts *shifts, size_t max_sites, size_t max_values)
{
    SCOPED_ARENA(scratch);
    add_frequent_values(shifts, false);
    for (uint32_t number = 0; number < shifts->sites->len && query_budget_has_room(0); number++) {
        if (!is_on_both_sides(site_at(shifts, number)))
            continue;
        add_ranges(shifts, number, false);
        /* A range that does not change, so that a site with no other candidate is listed too. */
        g_array_append_vals(shifts->candidates, &(struct candidate){number, {.is_range = true}}, 1);
    }
    g_array_sort(shifts->candidates, compare_candidates);

    GArray *list = arena_array(shifts->comparison->arena, sizeof(struct site_shift));
    GArray **values = ARENA_NEW(&scratch, GArray *, shifts->sites->len); /* Of the sites that are listed. */
    for (size_t i = 0; i < shifts->candidates->len; i++) {
        struct candidate candidate = g_array_index(shifts->candidates, struct candidate, i);
        if (!values[candidate.site] && list->len < max_sites) {
            struct site_shift site = start_site_shift(shifts, site_at(shifts, candidate.site));
            values[candidate.site] = site.values;
            g_array_append_val(list, site);
        }
        if (values[candidate.site] && values[candidate.site]->len < max_values && !candidate.shift.is_range)
            g_array_append_val(values[candidate.site], candidate.shift);
    }
    return list;
}
