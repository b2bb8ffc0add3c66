#include "api/v1/reply.h"

#include <math.h>
#include <string.h>

#include "merge/interval.h"
#include "profile/units.h"

void json_interval(const struct reply *reply, const char *key, amount value, double variance)
{
    GString *out = reply->out;
    struct interval interval;
    if (!query_is_estimated(&reply->query))
        return;
    if (!interval_find(value, reply->query.decimals, variance, reply->usual_weight, &interval)) {
        json_string(out, key, NULL);
        return;
    }
    json_open_array(out, key);
    json_decimal(out, NULL, interval.low, reply->query.decimals);
    json_decimal(out, NULL, interval.high, reply->query.decimals);
    json_close_array(out);
}

const char *interval_heading(const struct reply *reply)
{
    return query_is_estimated(&reply->query) ? "95% INTERVAL" : "";
}

/* NULL if there is none. */
static const char *interval_text(const struct reply *reply, amount value, double variance)
{
    struct interval interval;
    if (!interval_find(value, reply->query.decimals, variance, reply->usual_weight, &interval))
        return NULL;
    return arena_printf(reply->arena, "%s to %s", cell_amount(reply, interval.low),
                        cell_amount(reply, interval.high));
}

const char *cell_interval(const struct reply *reply, amount value, double variance)
{
    const char *text = query_is_estimated(&reply->query) ? interval_text(reply, value, variance) : "";
    return text ? text : "-";
}

/* For the end of a line, such as " (estimated; 95% interval 1.2MiB to 1.5MiB)". */
static const char *describe_estimate(const struct reply *reply, amount value, double variance)
{
    if (!query_is_estimated(&reply->query))
        return "";
    const char *text = interval_text(reply, value, variance);
    return text ? arena_printf(reply->arena, " (estimated; 95%% interval %s)", text) : " (estimated)";
}

const char *reply_describe_total(const struct reply *reply, amount total, double variance)
{
    static const char *const meanings[] = {[AGGREGATION_SUM] = "in all",
                                           [AGGREGATION_AVERAGE] = "on average",
                                           [AGGREGATION_LATEST] = "since process start"};
    bool skips_callers = names_a_count(reply->query.metric->name) && query_has_patched(&reply->query);
    return arena_printf(reply->arena, "%s %s %s%s%s", cell_amount(reply, total), reply->query.metric->name,
                        meanings[reply->query.metric->aggregation],
                        skips_callers ? ", on paths of only the counted functions" : "",
                        query_is_partial(&reply->query)
                            ? " (partial: some functions went uncounted for a while)"
                            : describe_estimate(reply, total, variance));
}

void reply_write_header(struct reply *reply, amount total, double variance)
{
    GString *out = reply->out;
    reply->usual_weight = interval_mean_weight(total, reply->query.decimals, variance);
    if (reply->request->as_text) {
        g_string_append_printf(out, "%s: %s\n\n", reply->query.selection.service->name,
                               reply_describe_total(reply, total, variance));
        return;
    }
    json_open_object(out, NULL);
    json_string(out, "service", reply->query.selection.service->name);
    json_string(out, "metric", reply->query.metric->name);
    json_string(out, "unit", reply->query.metric->unit);
    json_string(out, "aggregation", aggregation_names[reply->query.metric->aggregation]);
    json_decimal(out, "total", total, reply->query.decimals);
    json_bool(out, "estimated", query_is_estimated(&reply->query));
    json_interval(reply, "total_interval", total, variance);
    json_bool(out, "partial", query_is_partial(&reply->query));
    json_bool(out, "has_uncounted", reply->query.uncounted->has_any);
    json_bool(out, "patched", query_has_patched(&reply->query));
}

const char *cell_amount(const struct reply *reply, amount value)
{
    if (strcmp(reply->query.metric->unit, "ns") == 0)
        return duration_format(reply->arena, value / amount_power_of_ten(reply->query.decimals));
    if (strcmp(reply->query.metric->unit, "bytes") == 0)
        return size_format(reply->arena, value / amount_power_of_ten(reply->query.decimals));
    return cell_decimal(reply->arena, value, reply->query.decimals);
}

const char *cell_function(struct arena *arena, struct functions *functions, uint32_t function, bool inlined)
{
    const char *name = function_display_name(functions, function);
    return inlined ? arena_printf(arena, "%s (inlined)", name) : name;
}

void json_short_names(GString *out, struct functions *functions, uint32_t function)
{
    json_string(out, "short_name", function_short_name(functions, function));
    const char *display_name = function_distinct_name(functions, function);
    if (display_name)
        json_string(out, "display_name", display_name);
}

void json_function_names(GString *out, struct functions *functions, uint32_t function)
{
    json_string(out, "name", function_name(functions, function));
    json_short_names(out, functions, function);
}

const char *cell_rate(const struct reply *reply, double rate)
{
    if (strcmp(reply->query.metric->unit, "ns") == 0 && fabs(rate) >= 1)
        return duration_format(reply->arena, (amount)round(rate));
    if (strcmp(reply->query.metric->unit, "bytes") == 0 && fabs(rate) >= 1)
        return size_format(reply->arena, (amount)round(rate));
    return arena_printf(reply->arena, fabs(rate) >= 100 ? "%.0f" : "%.3g", rate);
}

const char *cell_change(struct arena *arena, double base, double current)
{
    return base == 0 ? "-" : arena_printf(arena, "%+.0f%%", 100 * (current - base) / fabs(base));
}

void json_group(GString *out, const GArray *keys, const char *const *values)
{
    json_open_object(out, "labels");
    for (size_t i = 0; i < keys->len; i++)
        json_string(out, g_array_index(keys, const char *, i), values[i]);
    json_close_object(out);
}

void request_write_deleted(struct request *request, const char *name)
{
    if (request->as_text) {
        g_string_printf(request->reply, "deleted %s\n", name);
        return;
    }
    json_open_object(request->reply, NULL);
    json_string(request->reply, "deleted", name);
    json_close_object(request->reply);
}
