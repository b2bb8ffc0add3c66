#include "http/estimates.h"

#include "base/json.h"
#include "profile/units.h"
#include "query/interval.h"

bool view_is_estimated(const struct view *view)
{
    return names_an_estimate(view->metric->name);
}

void json_interval(const struct view *view, const char *key, amount value, double variance)
{
    GString *out = view->request->reply;
    struct interval interval;
    if (!view_is_estimated(view))
        return;
    if (!interval_find(value, view->decimals, variance, view->usual_weight, &interval)) {
        json_string(out, key, NULL);
        return;
    }
    json_open_array(out, key);
    json_decimal(out, NULL, interval.low, view->decimals);
    json_decimal(out, NULL, interval.high, view->decimals);
    json_close_array(out);
}

const char *interval_heading(const struct view *view)
{
    return view_is_estimated(view) ? "95% INTERVAL" : "";
}

/* NULL if there is none. */
static const char *interval_text(const struct view *view, amount value, double variance)
{
    struct interval interval;
    if (!interval_find(value, view->decimals, variance, view->usual_weight, &interval))
        return NULL;
    return arena_printf(view->arena, "%s to %s", view_cell(view, interval.low),
                        view_cell(view, interval.high));
}

const char *cell_interval(const struct view *view, amount value, double variance)
{
    const char *text = view_is_estimated(view) ? interval_text(view, value, variance) : "";
    return text ? text : "-";
}

const char *describe_estimate(const struct view *view, amount value, double variance)
{
    if (!view_is_estimated(view))
        return "";
    const char *text = interval_text(view, value, variance);
    return text ? arena_printf(view->arena, " (estimated; 95%% interval %s)", text) : " (estimated)";
}
