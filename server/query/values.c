#include "query/values.h"

#include <inttypes.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "query/tally.h"

struct site_builder {
    struct site site;
    struct intern_table *values; /* An integer's or a function's 8 bytes, or a text's own. */
    GArray *tallies;
    struct intern_table *functions;
};

struct values_builder {
    struct merge *merge;
    const char *wanted;
    struct intern_table *names;
    struct intern_table *site_keys; /* A name's number and a kind: two sites may share a name. */
    GArray *sites;
    uint64_t summaries;
    GString *buffer;
};

amount size_bucket_start(unsigned bucket)
{
    return bucket == 1 ? 0 : (amount)1 << (bucket - 2);
}

struct values_builder *values_builder_create(struct merge *merge, const char *site)
{
    struct values_builder *builder = ARENA_NEW(merge->arena, struct values_builder, 1);
    *builder = (struct values_builder){.merge = merge,
                                       .wanted = site,
                                       .names = intern_table_create(merge->arena),
                                       .site_keys = intern_table_create(merge->arena),
                                       .sites = arena_array(merge->arena, sizeof(struct site_builder)),
                                       .buffer = arena_string(merge->arena)};
    return builder;
}

static struct site_builder *find_site(struct values_builder *builder, uint32_t name, enum value_kind kind)
{
    struct arena *arena = builder->merge->arena;
    const uint32_t key[] = {name, kind};
    uint32_t number = intern(builder->site_keys, key, sizeof key);
    if (number == builder->sites->len) {
        struct site_builder added = {.site = {.name = intern_get(builder->names, name).bytes,
                                              .kind = kind,
                                              .functions = arena_array(arena, sizeof(struct function_count))},
                                     .values = intern_table_create(arena),
                                     .tallies = arena_array(arena, sizeof(struct tally)),
                                     .functions = intern_table_create(arena)};
        g_array_append_val(builder->sites, added);
    }
    return &g_array_index(builder->sites, struct site_builder, number);
}

static struct tally *find_tally(struct merge *merge, struct site_builder *site, const struct stacks *stacks,
                                const struct value_summary *summary, size_t row)
{
    uint32_t number;
    if (summary->kind == VALUE_TEXT) {
        number = intern_text(site->values, summary->text[row]);
    } else {
        int64_t key = summary->number[row];
        key = summary->kind == VALUE_TARGET ? merge_function(merge, stacks, key) : key;
        number = intern(site->values, &key, sizeof key);
    }
    if (number == site->tallies->len)
        g_array_set_size(site->tallies, number + 1);
    return &g_array_index(site->tallies, struct tally, number);
}

static void count_function(struct merge *merge, struct site_builder *site, uint32_t function, uint64_t count)
{
    GArray *counts = site->site.functions;
    uint32_t number = intern(site->functions, &function, sizeof function);
    if (number == counts->len)
        g_array_append_vals(
            counts, &(struct function_count){function_name(merge->functions, function), function, 0}, 1);
    g_array_index(counts, struct function_count, number).count += count;
}

static void add_summary(struct values_builder *builder, const struct stacks *stacks,
                        const struct value_summary *summary)
{
    struct merge *merge = builder->merge;
    text_append_printable(g_string_truncate(builder->buffer, 0), summary->site, strlen(summary->site));
    uint32_t name = intern_text(builder->names, builder->buffer->str);
    uint32_t path = merge_path(merge, stacks, summary->path);
    if ((builder->wanted && strcmp(builder->wanted, builder->buffer->str) != 0) ||
        !merge_in_focus(merge, path))
        return;

    struct site_builder *site = find_site(builder, name, summary->kind);
    site->site.count += summary->total;
    site->site.floor += summary->floor;
    for (size_t i = 0; i < summary->bucket_count; i++)
        site->site.buckets[summary->bucket[i]] += summary->weight[i];
    if (path != 0)
        count_function(merge, site, merge_leaf(merge, path), summary->total);

    builder->summaries++;
    for (size_t i = 0; i < summary->listed; i++)
        tally_add(find_tally(merge, site, stacks, summary, i), summary, i, builder->summaries);
}

void values_add_profile(void *builder, const struct profile *profile)
{
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++)
        for (size_t i = 0; i < series->value_count; i++)
            add_summary(builder, profile->stacks, &series->values[i]);
}

static struct value_count name_value(struct merge *merge, enum value_kind kind, struct interned key)
{
    if (kind == VALUE_TEXT)
        return (struct value_count){.value = text_printable(merge->arena, key.bytes),
                                    .function = NO_FUNCTION};
    int64_t number;
    memcpy(&number, key.bytes, sizeof number);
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
    const struct function_count *a = left, *b = right;
    int order = amount_descending(a->count, b->count);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (int)a->kind - (int)b->kind;
}

static struct site finish_site(struct merge *merge, const struct site_builder *builder, size_t limit)
{
    struct site site = builder->site;
    site.top = arena_array(merge->arena, sizeof(struct value_count));
    for (uint32_t i = 0; i < builder->tallies->len; i++) {
        const struct tally *tally = &g_array_index(builder->tallies, struct tally, i);
        struct value_count value = name_value(merge, site.kind, intern_get(builder->values, i));
        value.count = tally_count(tally, site.floor, site.count);
        value.error = value.count - tally->certain;
        g_array_append_val(site.top, value);
    }
    g_array_sort(site.top, compare_values);
    if (site.top->len > limit) {
        site.floor = MAX(site.floor, g_array_index(site.top, struct value_count, limit).count);
        g_array_set_size(site.top, limit);
    }
    g_array_sort(site.functions, compare_functions);
    return site;
}

GArray *values_finish(struct values_builder *builder, size_t limit)
{
    GArray *sites = arena_array(builder->merge->arena, sizeof(struct site));
    for (size_t i = 0; i < builder->sites->len; i++) {
        struct site site =
            finish_site(builder->merge, &g_array_index(builder->sites, struct site_builder, i), limit);
        g_array_append_val(sites, site);
    }
    g_array_sort(sites, compare_sites);
    return sites;
}

GArray *values_site_names(const struct values_builder *builder)
{
    return intern_sorted_texts(builder->names, builder->merge->arena);
}
