/* GET /values. */
#include "base/json.h"
#include "base/text.h"
#include "http/api.h"
#include "http/selection.h"
#include "http/table.h"
#include "query/values.h"

#define DEFAULT_VALUES 20

static const char *const kind_names[] = {
    [VALUE_INTEGER] = "integer", [VALUE_TARGET] = "target", [VALUE_TEXT] = "text"};

/* Where a bucket starts, as text; NULL at either end of the integers. */
static const char *bucket_edge(struct arena *arena, unsigned bucket)
{
    return bucket == 0 || bucket == SIZE_BUCKETS ? NULL : cell_integer(arena, size_bucket_start(bucket));
}

static void json_top(GString *out, const struct site *site, struct functions *functions)
{
    json_open_array(out, "top");
    for (size_t i = 0; i < site->top->len; i++) {
        const struct value_count *value = &g_array_index(site->top, struct value_count, i);
        json_open_object(out, NULL);
        json_string(out, "value", value->value);
        if (site->kind == VALUE_TARGET)
            json_string(out, "short_name", function_short_name(functions, value->function));
        json_integer(out, "count", value->count);
        json_integer(out, "error", value->error);
        json_close_object(out);
    }
    json_close_array(out);
}

static void json_buckets(GString *out, const struct site *site, struct arena *arena)
{
    json_open_array(out, "buckets");
    for (unsigned bucket = 0; bucket < SIZE_BUCKETS; bucket++) {
        if (site->buckets[bucket] == 0)
            continue;
        json_open_object(out, NULL);
        json_string(out, "from", bucket_edge(arena, bucket));
        json_string(out, "until", bucket_edge(arena, bucket + 1));
        json_integer(out, "count", site->buckets[bucket]);
        json_close_object(out);
    }
    json_close_array(out);
}

static void json_site(GString *out, const struct site *site, const struct merge *merge)
{
    json_open_object(out, NULL);
    json_string(out, "name", site->name);
    json_string(out, "kind", kind_names[site->kind]);
    json_integer(out, "count", site->count);
    json_integer(out, "floor", site->floor);
    json_top(out, site, merge->functions);
    json_buckets(out, site, merge->arena);
    json_open_array(out, "functions");
    for (size_t i = 0; i < site->functions->len; i++) {
        const struct function_count *function = &g_array_index(site->functions, struct function_count, i);
        json_open_object(out, NULL);
        json_function_names(out, merge->functions, function->function);
        json_integer(out, "count", function->count);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

static void text_buckets(GString *out, const struct site *site, struct arena *arena)
{
    struct table table = table_create(arena, "rrrrl");
    TABLE_ADD(&table, "FROM", "UNTIL", "COUNT", "SHARE", "");
    for (unsigned bucket = 0; bucket < SIZE_BUCKETS; bucket++) {
        amount count = site->buckets[bucket];
        if (count == 0)
            continue;
        const char *from = bucket_edge(arena, bucket), *until = bucket_edge(arena, bucket + 1);
        TABLE_ADD(&table, from ? from : "-", until ? until : "-", cell_integer(arena, count),
                  cell_percent(arena, count, site->count), cell_bar(count, site->count));
    }
    table_write(&table, g_string_append_c(out, '\n'));
}

static void text_site(GString *out, const struct site *site, const struct merge *merge)
{
    struct arena *arena = merge->arena;
    g_string_append_printf(out, "%s%s: %s %s values\n\n", out->len ? "\n" : "", site->name,
                           cell_integer(arena, site->count), kind_names[site->kind]);
    struct table table = table_create(arena, "rrrl");
    TABLE_ADD(&table, "COUNT", "SHARE", "ERROR", "VALUE");
    for (size_t i = 0; i < site->top->len; i++) {
        const struct value_count *value = &g_array_index(site->top, struct value_count, i);
        TABLE_ADD(&table, cell_integer(arena, value->count), cell_percent(arena, value->count, site->count),
                  cell_integer(arena, value->error),
                  site->kind == VALUE_TARGET ? function_short_name(merge->functions, value->function)
                                             : value->value);
    }
    if (site->floor > 0)
        TABLE_ADD(&table, arena_printf(arena, "<=%s", cell_integer(arena, site->floor)), "", "",
                  "(any other)");
    table_write(&table, out);
    if (site->kind == VALUE_INTEGER)
        text_buckets(out, site, arena);
}

static void write_sites(struct request *request, const GArray *sites, const struct merge *merge)
{
    GString *out = request->reply;
    if (request->as_text) {
        for (size_t i = 0; i < sites->len; i++)
            text_site(out, &g_array_index(sites, struct site, i), merge);
        if (sites->len == 0)
            g_string_append(out, "No values were recorded in this selection.\n");
        return;
    }
    json_open_object(out, NULL);
    json_open_array(out, "sites");
    for (size_t i = 0; i < sites->len; i++)
        json_site(out, &g_array_index(sites, struct site, i), merge);
    json_close_array(out);
    json_close_object(out);
}

/* Where no site recorded anything there is no telling a wrong name from a quiet site. */
static bool check_site(struct arena *arena, const char *site, GArray *names, GError **error)
{
    return !site || names->len == 0 || g_array_binary_search(names, &site, text_compare, NULL) ||
           FAIL(error, FAILURE_NOT_FOUND, "there is no site \"%s\" in this selection; there are: %s", site,
                text_list(arena, names));
}

bool api_values(struct request *request, struct arena *arena, GError **error)
{
    const char *site = request_text(request, "site");
    size_t limit = DEFAULT_VALUES;
    struct view view;
    struct merge *merge;
    if (!request_count(request, "limit", &limit, error) || !view_open(&view, request, arena, error) ||
        !view_start_merge(&view, request_text(request, "function"), &merge, error))
        return false;

    struct values_builder *builder = values_builder_create(merge, site);
    if (!view_scan(&view, (struct needs){0}, (struct scan_parts){.values = true}, values_add_profile, builder,
                   error) ||
        !check_site(arena, site, values_site_names(builder), error))
        return false;
    write_sites(request, values_finish(builder, limit), merge);
    return true;
}
