/* GET /values and /compare/values. */
#include "api/v1/calls.h"
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"
#include "api/v1/sides.h"
#include "query/results.h"

#define DEFAULT_VALUES 20
#define DEFAULT_SITES 100
#define DEFAULT_TEXT_SITES 10

static const char *const kind_names[] = {
    [VALUE_INTEGER] = "integer", [VALUE_TARGET] = "target", [VALUE_TEXT] = "text"};

/* Where a bucket starts, as text; NULL at either end of the integers. */
static const char *bucket_edge(struct arena *arena, unsigned bucket)
{
    return bucket == 0 || bucket == SIZE_BUCKETS ? NULL : cell_integer(arena, size_bucket_start(bucket));
}

static void json_buckets(GString *out, const char *key, struct histogram histogram)
{
    SCOPED_ARENA(arena);
    json_open_array(out, key);
    for (unsigned i = 0; i < histogram.count; i++) {
        if (histogram.weights[i] == 0)
            continue;
        json_open_object(out, NULL);
        json_string(out, "from", bucket_edge(&arena, histogram.first + i));
        json_string(out, "until", bucket_edge(&arena, histogram.first + i + 1));
        json_integer(out, "count", histogram.weights[i]);
        json_close_object(out);
    }
    json_close_array(out);
}

static void json_spread(GString *out, const struct spread *spread, struct functions *functions)
{
    json_buckets(out, "buckets", spread->histogram);
    json_integer(out, "count", spread->count);
    json_integer(out, "floor", spread->floor);
    JSON_COLUMN (out, "top", i, spread->top->len) {
        const struct value_count *value = &g_array_index(spread->top, struct value_count, i);
        json_open_object(out, NULL);
        json_string(out, "value", value->value);
        if (value->function != NO_FUNCTION)
            json_short_names(out, functions, value->function);
        json_integer(out, "count", value->count);
        json_integer(out, "error", value->error);
        json_close_object(out);
    }
}

static void json_location(GString *out, struct location location, const struct merge *merge)
{
    if (location.function == NO_FUNCTION)
        return json_string(out, "location", NULL);
    struct source_line at =
        location.line ? frames_line(merge->frames, location.line) : (struct source_line){0};
    json_open_object(out, "location");
    json_function_names(out, merge->functions, location.function);
    json_string(out, "file", at.file);
    json_integer_or_null(out, "line", at.line, at.file);
    json_close_object(out);
}

static void json_functions(GString *out, const char *key, const GArray *rows, struct functions *functions,
                           bool with_values)
{
    JSON_COLUMN (out, key, i, rows->len) {
        const struct function_spread *row = &g_array_index(rows, struct function_spread, i);
        json_open_object(out, NULL);
        json_function_names(out, functions, row->function);
        if (with_values)
            json_spread(out, &row->spread, functions);
        else
            json_integer(out, "count", row->spread.count);
        json_bool(out, "partial", function_is_partial(functions, row->function));
        json_close_object(out);
    }
}

static void json_site(GString *out, const struct site *site, const struct merge *merge)
{
    json_open_object(out, NULL);
    json_string(out, "name", site->is.name);
    json_string(out, "kind", kind_names[site->is.kind]);
    json_string(out, "operation", site->is.operation);
    json_location(out, site->is.location, merge);
    json_spread(out, &site->spread, merge->functions);
    json_bool(out, "has_other_callers", site->has_other_callers);
    json_functions(out, "functions", site->functions, merge->functions, false);
    json_functions(out, "callers", site->callers, merge->functions, true);
    json_close_object(out);
}

static void text_buckets(GString *out, const struct site *site, struct arena *arena)
{
    struct table table = table_create(arena, "rrrrl");
    TABLE_ADD(&table, "FROM", "UNTIL", "COUNT", "SHARE", "");
    struct histogram histogram = site->spread.histogram;
    for (unsigned bucket = histogram.first; bucket < histogram.first + histogram.count; bucket++) {
        amount count = histogram.weights[bucket - histogram.first];
        if (count == 0)
            continue;
        const char *from = bucket_edge(arena, bucket), *until = bucket_edge(arena, bucket + 1);
        TABLE_ADD(&table, from ? from : "-", until ? until : "-", cell_integer(arena, count),
                  cell_percent(arena, count, site->spread.count), cell_bar(count, site->spread.count));
    }
    table_write(&table, g_string_append_c(out, '\n'));
}

static const char *cell_value(struct functions *functions, const struct value_count *value)
{
    return value->function == NO_FUNCTION ? value->value : function_display_name(functions, value->function);
}

static void text_callers(GString *out, const struct site *site, const struct merge *merge,
                         struct call_notes *notes)
{
    struct arena *arena = merge->arena;
    struct table table = table_create(arena, "rrll");
    TABLE_ADD(&table, "COUNT", "SHARE", "CALLER", "ITS MOST FREQUENT");
    for (size_t i = 0; i < site->callers->len; i++) {
        const struct function_spread *caller = &g_array_index(site->callers, struct function_spread, i);
        GString *values = arena_string(arena);
        for (size_t k = 0; k < caller->spread.top->len; k++) {
            const struct value_count *value = &g_array_index(caller->spread.top, struct value_count, k);
            g_string_append_printf(values, "%s%s (%s%s)", k ? ", " : "", cell_value(merge->functions, value),
                                   value->error ? "<=" : "",
                                   cell_percent(arena, value->count, caller->spread.count));
        }
        struct calls calls = {caller->spread.count, true,
                              function_is_partial(merge->functions, caller->function)};
        TABLE_ADD(&table, cell_calls(arena, calls, notes),
                  cell_percent(arena, calls.count, site->spread.count),
                  function_display_name(merge->functions, caller->function), values->str);
    }
    table_write(&table, g_string_append_c(out, '\n'));
}

static void text_values(GString *out, const struct site *site, const struct merge *merge)
{
    struct arena *arena = merge->arena;
    const struct spread *spread = &site->spread;
    struct table table = table_create(arena, "rrrl");
    TABLE_ADD(&table, "COUNT", "SHARE", "ERROR", "VALUE");
    for (size_t i = 0; i < spread->top->len; i++) {
        const struct value_count *value = &g_array_index(spread->top, struct value_count, i);
        TABLE_ADD(&table, cell_integer(arena, value->count), cell_percent(arena, value->count, spread->count),
                  cell_integer(arena, value->error), cell_value(merge->functions, value));
    }
    if (spread->floor > 0)
        TABLE_ADD(&table, arena_printf(arena, "<=%s", cell_integer(arena, spread->floor)), "", "",
                  "(any other)");
    table_write(&table, out);
}

static void text_sites(GString *out, struct values values, const struct merge *merge, bool has_uncounted,
                       amount lost)
{
    bool is_partial = function_is_partial(merge->functions, merge->focus);
    struct call_notes notes = {.has_partial = is_partial};
    for (size_t i = 0; i < values.sites->len; i++) {
        const struct site *site = &g_array_index(values.sites, struct site, i);
        g_string_append_printf(
            out, "%s%s: %s %s values%s\n\n", i ? "\n" : "", site->is.name,
            cell_calls(merge->arena, (struct calls){site->spread.count, true, is_partial}, &notes),
            kind_names[site->is.kind], site->has_other_callers ? ", from all its callers" : "");
        text_values(out, site, merge);
        if (site->is.kind == VALUE_INTEGER)
            text_buckets(out, site, merge->arena);
        if (site->callers->len > 1)
            text_callers(out, site, merge, &notes);
    }
    if (values.sites->len == 0)
        g_string_append(
            out,
            values.sites_elsewhere > 0
                ? "No values can be traced to this function or its callees; leave it out to see the others.\n"
                : "No values were recorded in this selection.\n");
    if (lost > 0)
        g_string_append_printf(out,
                               "\nAgents lost %s values for lack of memory, so any count may be too low.\n",
                               cell_integer(merge->arena, lost));
    call_notes_write(notes, out);
    if (has_uncounted && values.sites->len > 0)
        g_string_append(out, INHERITED_NOTE);
    if (values.site_count > values.sites->len)
        g_string_append_printf(out, "\n%u of %zu sites; raise max_sites to see more.\n", values.sites->len,
                               values.site_count);
}

static void json_sites(GString *out, struct values values, const struct merge *merge, bool has_uncounted,
                       amount lost)
{
    json_open_object(out, NULL);
    JSON_COLUMN (out, "sites", i, values.sites->len)
        json_site(out, &g_array_index(values.sites, struct site, i), merge);
    json_integer(out, "site_count", values.site_count);
    json_integer(out, "sites_elsewhere", values.sites_elsewhere);
    json_bool(out, "partial", function_is_partial(merge->functions, merge->focus));
    json_bool(out, "has_uncounted", has_uncounted);
    json_integer(out, "lost_values", lost);
    json_close_object(out);
}

bool api_values(struct request *request, struct arena *arena, GError **error)
{
    struct values_options options = {request_text(request, "function"), request_text(request, "site"),
                                     request->as_text ? DEFAULT_TEXT_SITES : DEFAULT_SITES, DEFAULT_VALUES};
    struct reply reply;
    struct values_result result;
    struct extent extent;
    if (!request_count(request, "limit", &options.limit, error) ||
        !request_count(request, "max_sites", &options.max_sites, error) ||
        !request_open_reply(request, arena, &reply, error) ||
        !query_values(&reply.query, options, &result, error) || !query_extent(&reply.query, &extent, error))
        return false;
    (request->as_text ? text_sites : json_sites)(
        reply.out, result.values, result.merge,
        reply.query.uncounted->has_any || query_has_patched(&reply.query), extent.health[HEALTH_LOST_VALUES]);
    return true;
}

static void json_site_shift(GString *out, const struct site_shift *site)
{
    json_open_object(out, NULL);
    json_string(out, "name", site->name);
    json_string(out, "kind", kind_names[site->kind]);
    json_string(out, "operation", site->operation);
    JSON_COLUMN (out, "values", i, site->values->len) {
        const struct value_shift *shift = &g_array_index(site->values, struct value_shift, i);
        json_open_object(out, NULL);
        json_string(out, "value", shift->value);
        json_pair(out, "share", shift->share.rates[BASE], shift->share.rates[CURRENT]);
        json_close_object(out);
    }
    json_buckets(out, "base_buckets", site->histograms[BASE]);
    json_buckets(out, "buckets", site->histograms[CURRENT]);
    json_close_object(out);
}

bool api_compare_values(struct request *request, struct arena *arena, GError **error)
{
    size_t limit = DEFAULT_VALUES, max_sites = DEFAULT_SITES;
    struct reply reply;
    struct sides sides;
    if (!request_count(request, "limit", &limit, error) ||
        !request_count(request, "max_sites", &max_sites, error) ||
        !request_open_sides(request, arena, &reply, &sides, error) ||
        !sides_read_values(&sides, request_text(request, "function"), error))
        return false;
    const GArray *sites = value_shifts_by_site(sides.values, max_sites, limit);
    json_open_object(request->reply, NULL);
    JSON_COLUMN (request->reply, "sites", i, sites->len)
        json_site_shift(request->reply, &g_array_index(sites, struct site_shift, i));
    json_close_object(request->reply);
    return true;
}
