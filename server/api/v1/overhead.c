/* GET /overhead. */
#include "query/overhead.h"
#include "api/v1/endpoints.h"
#include "api/v1/parameters.h"

#define LISTED_FUNCTIONS 20

static amount saving_ns(const struct overhead *overhead, const struct advice *advice)
{
    return (amount)((double)overhead->least_ns * (double)advice->calls / (double)overhead->calls);
}

static void json_advice(GString *out, const struct overhead *overhead, const struct advice *advice)
{
    json_open_object(out, NULL);
    json_string(out, "flag", advice->flag);
    json_integer(out, "calls", advice->calls);
    json_integer(out, "saving_ns", saving_ns(overhead, advice));
    json_integer(out, "function_count", advice->functions->len);
    JSON_COLUMN (out, "functions", i, MIN(advice->functions->len, LISTED_FUNCTIONS)) {
        const struct function_sums *row = &g_array_index(advice->functions, struct function_sums, i);
        json_open_object(out, NULL);
        json_function_names(out, overhead->functions, row->function);
        json_integer(out, "calls", row->calls.count);
        json_close_object(out);
    }
    json_close_object(out);
}

static void json_overhead(const struct reply *reply, const struct overhead *overhead)
{
    GString *out = reply->out;
    json_open_object(out, NULL);
    json_string(out, "service", reply->query.selection.service->name);
    json_integer(out, "cpu_ns", overhead->cpu_ns);
    json_integer(out, "overhead_ns", overhead->overhead_ns);
    json_integer(out, "collector_ns", overhead->collector_ns);
    json_integer(out, "calls", overhead->calls);
    json_bool(out, "governed", reply->query.uncounted->is_governed);
    json_bool(out, "partial", reply->query.uncounted->has_any);
    json_bool(out, "patched", query_has_patched(&reply->query));
    json_bool(out, "costly_hooks", overhead->has_costly_hooks);
    JSON_COLUMN (out, "advice", i, overhead->advice->len)
        json_advice(out, overhead, &g_array_index(overhead->advice, struct advice, i));
    json_close_object(out);
}

static void text_advice(const struct reply *reply, const struct overhead *overhead)
{
    struct arena *arena = reply->arena;
    g_string_append(
        reply->out,
        "\nTo count within a budget, build without -finstrument-functions, and give emberline run "
        "or attach --count auto.\n");
    struct table table = table_create(arena, "rrl");
    TABLE_ADD(&table, "SAVES", "FUNCTIONS", "FLAG FOR GCC");
    for (size_t i = 0; i < overhead->advice->len; i++) {
        const struct advice *advice = &g_array_index(overhead->advice, struct advice, i);
        TABLE_ADD(&table, cell_percent(arena, saving_ns(overhead, advice), overhead_own_ns(overhead)),
                  cell_integer(arena, advice->functions->len), advice->flag);
    }
    if (overhead->advice->len > 0)
        table_write(&table, g_string_append(reply->out,
                                            "Or keep the hooks, and leave the busiest functions out:\n\n"));
}

static void text_overhead(const struct reply *reply, const struct overhead *overhead)
{
    struct arena *arena = reply->arena;
    GString *out = reply->out;
    amount own_ns = overhead_own_ns(overhead);
    g_string_append_printf(out,
                           "%s: counting %s calls adds an estimated %s to the CPU time (%s on top of %s).\n",
                           reply->query.selection.service->name, cell_integer(arena, overhead->calls),
                           cell_percent(arena, overhead->overhead_ns, own_ns),
                           duration_format(arena, overhead->overhead_ns), duration_format(arena, own_ns));
    if (overhead->collector_ns > 0)
        g_string_append_printf(out, "Collecting and sending the profile adds %s (%s).\n",
                               cell_percent(arena, overhead->collector_ns, own_ns),
                               duration_format(arena, overhead->collector_ns));
    if (reply->query.uncounted->has_any)
        g_string_append(
            out, "To keep to its budget, the agent counted some functions for only a part of the time. "
                 "top --metric " UNCOUNTED_METRIC " lists them.\n");
    if (overhead->calls == 0)
        g_string_append(out, "To count calls, give emberline run or attach --count NAME, or --count auto.\n");
    if (overhead->has_costly_hooks)
        text_advice(reply, overhead);
}

bool api_overhead(struct request *request, struct arena *arena, GError **error)
{
    struct reply reply;
    struct overhead overhead;
    if (!request_open_reply(request, arena, &reply, error) || !query_overhead(&reply.query, &overhead, error))
        return false;
    (request->as_text ? text_overhead : json_overhead)(&reply, &overhead);
    return true;
}
