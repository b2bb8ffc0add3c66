/* GET /latency. */
#include "api/v1/calls.h"
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"
#include "query/results.h"

static const struct {
    unsigned percent;
    const char *key;
} percentiles[] = {{50, "p50_ns"}, {90, "p90_ns"}, {99, "p99_ns"}};

static void json_latency(const struct reply *reply, const struct latency *latency, amount lost)
{
    GString *out = reply->out;
    struct calls calls = latency_calls(latency);
    bool any = latency->weight > 0;
    json_open_object(out, NULL);
    json_function_names(out, latency->merge->functions, latency->merge->focus);
    json_function_calls(reply, latency->merge->focus, calls);
    json_integer(out, "timed", latency->timed);
    json_integer(out, "lost_timings", lost);
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++)
        json_integer_or_null(out, percentiles[i].key,
                             any ? latency_percentile_ns(latency, percentiles[i].percent) : 0, any);
    json_integer_or_null(out, "max_ns", latency->max_ns, any || latency->timed > 0);
    json_open_array(out, "buckets");
    for (unsigned bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        if (latency->weights[bucket] == 0)
            continue;
        json_open_object(out, NULL);
        json_integer(out, "from_ns", latency_bucket_start_ns(bucket));
        json_integer(out, "until_ns", latency_bucket_start_ns(bucket + 1));
        json_integer(out, "count", latency->weights[bucket]);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_object(out);
}

/* A row for each doubling, since one for each bucket would not fit a screen. */
static void text_histogram(const struct reply *reply, const struct latency *latency)
{
    struct arena *arena = reply->arena;
    struct table table = table_create(arena, "rrrrl");
    TABLE_ADD(&table, "FROM", "UNTIL", "CALLS", "SHARE", "");
    for (unsigned first = 0; first < LATENCY_BUCKETS; first += 8) {
        amount weight = 0;
        for (unsigned bucket = first; bucket < first + 8; bucket++)
            weight += latency->weights[bucket];
        if (weight > 0)
            TABLE_ADD(&table, duration_format(arena, latency_bucket_start_ns(first)),
                      duration_format(arena, latency_bucket_start_ns(first + 8)), cell_integer(arena, weight),
                      cell_percent(arena, weight, latency->weight), cell_bar(weight, latency->weight));
    }
    table_write(&table, g_string_append_c(reply->out, '\n'));
}

static void text_latency(const struct reply *reply, const struct latency *latency, amount lost)
{
    struct arena *arena = reply->arena;
    struct calls calls = latency_calls(latency);
    bool any = latency->weight > 0;
    uint32_t function = latency->merge->focus;
    struct call_notes notes = {.has_unknown = !calls.known};
    struct table table = table_create(arena, "rrrrrrl");
    TABLE_ADD(&table, "CALLS", "TIMED", "P50", "P90", "P99", "MAX", "FUNCTION");
    TABLE_ADD(&table, cell_function_calls(reply, function, calls, &notes),
              cell_integer(arena, latency->timed));
    for (size_t i = 0; i < G_N_ELEMENTS(percentiles); i++)
        TABLE_ADD(&table,
                  any ? duration_format(arena, latency_percentile_ns(latency, percentiles[i].percent)) : "-");
    TABLE_ADD(&table, any ? duration_format(arena, latency->max_ns) : "-",
              function_display_name(latency->merge->functions, function));
    table_write(&table, reply->out);
    reply_write_estimate(reply, function);
    if (any)
        text_histogram(reply, latency);
    if (lost > 0)
        g_string_append_printf(
            reply->out,
            "\nAgents lost %s timings for lack of memory, some of which may be this function's.\n",
            cell_integer(arena, lost));
    call_notes_write(notes, reply->out);
}

bool api_latency(struct request *request, struct arena *arena, GError **error)
{
    const char *function;
    struct reply reply;
    struct latency *latency;
    struct extent extent;
    if (!request_required(request, "function", &function, error) ||
        !request_open_reply(request, arena, &reply, error) ||
        !query_latency(&reply.query, function, &latency, error) ||
        !query_extent(&reply.query, &extent, error))
        return false;
    (request->as_text ? text_latency : json_latency)(&reply, latency, extent.health[HEALTH_LOST_TIMINGS]);
    return true;
}
