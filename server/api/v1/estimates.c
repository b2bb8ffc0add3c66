#include "api/v1/estimates.h"

#include "base/json.h"
#include "merge/interval.h"
#include "profile/units.h"

bool query_is_estimated(const struct query *query)
{
    return names_an_estimate(query->metric->name);
}

void json_interval(const struct query *query, const char *key, amount value, double variance)
{
    GString *out = query->request->reply;
    struct interval interval;
    if (!query_is_estimated(query))
        return;
    if (!interval_find(value, query->decimals, variance, query->usual_weight, &interval)) {
        json_string(out, key, NULL);
        return;
    }
    json_open_array(out, key);
    json_decimal(out, NULL, interval.low, query->decimals);
    json_decimal(out, NULL, interval.high, query->decimals);
    json_close_array(out);
}

const char *interval_heading(const struct query *query)
{
    return query_is_estimated(query) ? "95% INTERVAL" : "";
}

/* NULL if there is none. */
static const char *interval_text(const struct query *query, amount value, double variance)
{
    struct interval interval;
    if (!interval_find(value, query->decimals, variance, query->usual_weight, &interval))
        return NULL;
    return arena_printf(query->arena, "%s to %s", query_cell(query, interval.low),
                        query_cell(query, interval.high));
}

const char *cell_interval(const struct query *query, amount value, double variance)
{
    const char *text = query_is_estimated(query) ? interval_text(query, value, variance) : "";
    return text ? text : "-";
}

const char *describe_estimate(const struct query *query, amount value, double variance)
{
    if (!query_is_estimated(query))
        return "";
    const char *text = interval_text(query, value, variance);
    return text ? arena_printf(query->arena, " (estimated; 95%% interval %s)", text) : " (estimated)";
}
