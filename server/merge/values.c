#include "merge/values.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/query_budget.h"
#include "base/text.h"
#include "merge/bounded_count.h"

/* To see more of one caller's, a query can focus on it. */
#define VALUES_PER_CALLER 5

/* Which of a site's summaries a spread is of. */
struct part {
    uint32_t site;
    enum {
        PART_ALL,
        PART_FUNCTION,
        PART_CALLER
    } kind;
    uint32_t function;
};

struct site_sums {
    bool is_wanted, has_other_callers;
};

struct values_builder {
    struct merge *merge;
    const struct callees *callees;
    const char *wanted;
    struct sites *sites;
    GArray *sums; /* By site. */
    struct intern_table *parts;
    GArray *spreads; /* By part. */
    /* A part's number, and then a value's key. */
    struct intern_table *values;
    GArray *counters; /* By value. */
    uint64_t summaries;
    GString *key;
};

struct values_builder *values_builder_create(struct merge *merge, const struct callees *callees,
                                             const char *wanted)
{
    struct arena *arena = merge->arena;
    struct values_builder *builder = ARENA_NEW(arena, struct values_builder, 1);
    *builder = (struct values_builder){.merge = merge,
                                       .callees = callees,
                                       .wanted = wanted,
                                       .sites = sites_create(arena, merge->frames),
                                       .sums = arena_array(arena, sizeof(struct site_sums)),
                                       .parts = intern_table_create(arena),
                                       .spreads = arena_array(arena, sizeof(struct spread)),
                                       .values = intern_table_create(arena),
                                       .counters = arena_array(arena, sizeof(struct bounded_count)),
                                       .key = arena_string(arena)};
    return builder;
}

void value_append_key(GString *key, struct merge *merge, const struct stacks *stacks,
                      const struct value_summary *summary, size_t row)
{
    if (summary->kind == VALUE_TEXT) {
        g_string_append(key, summary->text[row]);
        return;
    }
    int64_t number = summary->number[row];
    number = summary->kind == VALUE_TARGET ? merge_function(merge, stacks, number) : number;
    g_string_append_len(key, (const char *)&number, sizeof number);
}

static struct bounded_count *find_counter(struct values_builder *builder, uint32_t part,
                                          const struct stacks *stacks, const struct value_summary *summary,
                                          size_t row)
{
    GString *key = g_string_append_len(g_string_truncate(builder->key, 0), (const char *)&part, sizeof part);
    value_append_key(key, builder->merge, stacks, summary, row);
    uint32_t value = intern(builder->values, key->str, key->len);
    if (value == builder->counters->len)
        g_array_set_size(builder->counters, value + 1);
    return &g_array_index(builder->counters, struct bounded_count, value);
}

static void add_to_histogram(struct arena *arena, struct histogram *histogram, unsigned bucket, amount weight)
{
    if (histogram->count == 0)
        *histogram = (struct histogram){bucket, 1, ARENA_NEW(arena, amount, 1)};
    if (bucket < histogram->first || bucket >= histogram->first + histogram->count) {
        /* With room to spare, since the arena keeps the old array. */
        unsigned first = MIN(histogram->first, bucket - MIN(bucket, histogram->count));
        unsigned end = MIN(SIZE_BUCKETS, MAX(histogram->first, bucket + 1) + histogram->count);
        amount *weights = ARENA_NEW(arena, amount, end - first);
        memcpy(weights + (histogram->first - first), histogram->weights, histogram->count * sizeof *weights);
        *histogram = (struct histogram){first, end - first, weights};
    }
    histogram->weights[bucket - histogram->first] += weight;
}

static void add_to_part(struct values_builder *builder, struct part part, const struct stacks *stacks,
                        const struct value_summary *summary)
{
    if (part.kind != PART_ALL && part.function == NO_FUNCTION)
        return;
    uint32_t number = intern(builder->parts, &part, sizeof part);
    if (number == builder->spreads->len)
        g_array_set_size(builder->spreads, number + 1);
    struct spread *spread = &g_array_index(builder->spreads, struct spread, number);
    spread->count += summary->total;
    spread->floor += summary->floor;
    if (part.kind == PART_FUNCTION)
        return;
    for (size_t i = 0; i < summary->bucket_count; i++)
        add_to_histogram(builder->merge->arena, &spread->histogram, summary->bucket[i], summary->weight[i]);
    for (size_t i = 0; i < summary->listed; i++)
        bounded_count_add(find_counter(builder, number, stacks, summary, i), summary, i, builder->summaries);
}

/* A site with a location may be in a function that is not counted, and so is not on its path. */
static uint32_t caller_of(const struct merge *merge, uint32_t path, struct location location)
{
    bool is_in_leaf = location.function == NO_FUNCTION || location.function == merge_leaf(merge, path);
    return merge_leaf(merge, is_in_leaf ? merge->paths->paths[path].parent : path);
}

static void add_summary(struct values_builder *builder, const struct stacks *stacks,
                        const struct value_summary *summary)
{
    struct merge *merge = builder->merge;
    uint32_t path = merge_path(merge, stacks, summary->path), leaf = merge_leaf(merge, path);
    uint32_t site = sites_add(builder->sites, stacks, summary, leaf);
    if (site == builder->sums->len)
        g_array_append_vals(
            builder->sums,
            &(struct site_sums){.is_wanted =
                                    !builder->wanted || sites_match(builder->sites, site, builder->wanted)},
            1);
    struct site_sums *sums = &g_array_index(builder->sums, struct site_sums, site);
    struct site_name name = sites_get(builder->sites, site);
    bool is_in_focus = merge_in_focus(merge, path) || name.location.function == merge->focus;
    if (!sums->is_wanted ||
        !(is_in_focus || callees_include(builder->callees, name.operation ? name.location.function : leaf)))
        return;

    sums->has_other_callers |= !is_in_focus;
    builder->summaries++;
    uint32_t own_path = name.is_argument ? merge->paths->paths[path].parent : path;
    add_to_part(builder, (struct part){site, PART_ALL, NO_FUNCTION}, stacks, summary);
    add_to_part(builder, (struct part){site, PART_FUNCTION, leaf}, stacks, summary);
    add_to_part(builder, (struct part){site, PART_CALLER, caller_of(merge, own_path, name.location)}, stacks,
                summary);
}

void values_add_profile(void *builder, const struct profile *profile)
{
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++)
        for (size_t i = 0; i < series->value_count && query_budget_has_room(0); i++)
            add_summary(builder, profile->stacks, &series->values[i]);
}

bool values_check_wanted(const struct values_builder *builder, GError **error)
{
    return !builder->wanted || sites_check(builder->sites, builder->wanted, error);
}

struct value_count value_name_key(struct merge *merge, enum value_kind kind, const char *bytes)
{
    if (kind == VALUE_TEXT)
        return (struct value_count){.value = text_printable(merge->arena, bytes), .function = NO_FUNCTION};
    int64_t number;
    memcpy(&number, bytes, sizeof number);
    if (kind == VALUE_TARGET)
        return (struct value_count){.value = function_name(merge->functions, number), .function = number};
    return (struct value_count){.value = arena_printf(merge->arena, "%" PRId64, number),
                                .function = NO_FUNCTION};
}

static int compare_values(const void *left, const void *right)
{
    const struct value_count *a = left, *b = right;
    int order = amount_descending(a->count, b->count);
    order = order ? order : amount_descending(b->error, a->error);
    return order ? order : strverscmp(a->value, b->value);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_spread *a = left, *b = right;
    int order = amount_descending(a->spread.count, b->spread.count);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    int order = !b->is.operation - !a->is.operation;
    order = order || !a->is.operation ? order : amount_descending(a->spread.count, b->spread.count);
    order = order ? order : strcmp(a->is.name, b->is.name);
    return order ? order : (int)a->is.kind - (int)b->is.kind;
}

static struct part part_at(const struct values_builder *builder, uint32_t number)
{
    return INTERN_AS(builder->parts, struct part, number);
}

/* Sorted, with empty lists. */
static GArray *list_sites(const struct values_builder *builder)
{
    GArray *sites = arena_array(builder->merge->arena, sizeof(struct site));
    for (uint32_t i = 0; i < builder->spreads->len; i++) {
        struct part part = part_at(builder, i);
        struct site site = {.number = part.site,
                            .is = sites_get(builder->sites, part.site),
                            .spread = g_array_index(builder->spreads, struct spread, i),
                            .has_other_callers =
                                g_array_index(builder->sums, struct site_sums, part.site).has_other_callers};
        if (part.kind == PART_ALL)
            g_array_append_val(sites, site);
    }
    g_array_sort(sites, compare_sites);
    return sites;
}

/* `kept` is by site's number, and NULL for one that is left out. */
static void list_values(const struct values_builder *builder, struct site *const *kept)
{
    for (uint32_t i = 0; i < builder->counters->len && query_budget_has_room(0); i++) {
        const char *key = intern_get(builder->values, i).bytes;
        uint32_t part;
        memcpy(&part, key, sizeof part);
        const struct site *site = kept[part_at(builder, part).site];
        if (!site)
            continue;
        struct spread *spread = &g_array_index(builder->spreads, struct spread, part);
        const struct bounded_count *counter = &g_array_index(builder->counters, struct bounded_count, i);
        struct value_count value = value_name_key(builder->merge, site->is.kind, key + sizeof part);
        value.count = bounded_count_most(counter, spread->floor, spread->count);
        value.error = value.count - counter->certain;
        g_array_append_val(spread->top, value);
    }
}

static struct spread shortened(struct spread spread, size_t limit)
{
    g_array_sort(spread.top, compare_values);
    if (spread.top->len > limit) {
        spread.floor = MAX(spread.floor, g_array_index(spread.top, struct value_count, limit).count);
        g_array_set_size(spread.top, limit);
    }
    return spread;
}

static void fill_sites(const struct values_builder *builder, struct site *const *kept, size_t limit)
{
    struct merge *merge = builder->merge;
    struct spread *spreads = (struct spread *)builder->spreads->data;
    for (uint32_t i = 0; i < builder->spreads->len; i++)
        if (kept[part_at(builder, i).site])
            spreads[i].top = arena_array(merge->arena, sizeof(struct value_count));
    list_values(builder, kept);

    for (uint32_t i = 0; i < builder->spreads->len; i++) {
        struct part part = part_at(builder, i);
        struct site *site = kept[part.site];
        if (site && part.kind == PART_ALL)
            site->spread = shortened(spreads[i], limit);
        else if (site)
            g_array_append_vals(
                part.kind == PART_CALLER ? site->callers : site->functions,
                &(struct function_spread){function_name(merge->functions, part.function), part.function,
                                          shortened(spreads[i], MIN(limit, VALUES_PER_CALLER))},
                1);
    }
}

struct values values_finish(struct values_builder *builder, size_t max_sites, size_t limit)
{
    struct arena *arena = builder->merge->arena;
    GArray *sites = list_sites(builder);
    struct values values = {sites, sites->len, builder->wanted ? 0 : builder->sums->len - sites->len};
    struct site **kept = ARENA_NEW(arena, struct site *, builder->sums->len);
    size_t count = 0;
    for (size_t located = 0; count < sites->len; count++) {
        struct site *site = &g_array_index(sites, struct site, count);
        if (site->is.operation && located++ == max_sites)
            break;
        site->functions = arena_array(arena, sizeof(struct function_spread));
        site->callers = arena_array(arena, sizeof(struct function_spread));
        kept[site->number] = site;
    }
    fill_sites(builder, kept, limit);

    g_array_set_size(sites, count);
    for (size_t i = 0; i < count; i++) {
        struct site *site = &g_array_index(sites, struct site, i);
        g_array_sort(site->functions, compare_functions);
        g_array_sort(site->callers, compare_functions);
        g_array_set_size(site->callers, MIN(site->callers->len, limit));
    }
    return values;
}
