/* A comparison, as tables. */
#include <math.h>
#include <string.h>

#include "http/estimates.h"
#include "http/table.h"
#include "http/verdict.h"

static const char *cell_rate(const struct view *view, double rate)
{
    if (strcmp(view->metric->unit, "ns") == 0 && fabs(rate) >= 1)
        return cell_duration(view->arena, (amount)round(rate));
    if (strcmp(view->metric->unit, "bytes") == 0 && fabs(rate) >= 1)
        return cell_size(view->arena, (amount)round(rate));
    return arena_printf(view->arena, fabs(rate) >= 100 ? "%.0f" : "%.3g", rate);
}

static const char *cell_change(struct arena *arena, double base, double current)
{
    return base == 0 ? "-" : arena_printf(arena, "%+.0f%%", 100 * (current - base) / fabs(base));
}

static const char *cell_name(struct arena *arena, struct functions *functions, const struct finding *finding)
{
    const char *name = function_short_name(functions, finding->change->function);
    if (finding->leads && finding->origin != finding->change)
        return arena_printf(arena, "%s, from %s", name,
                            function_short_name(functions, finding->origin->function));
    return arena_printf(arena, "%s%s", finding->leads ? "" : "  ", name);
}

static void add_finding(struct table *table, const struct view *view, struct functions *functions,
                        const struct finding *finding)
{
    const struct change *change = finding->change;
    const double *cost = change->cost.rates, *calls = change->calls;
    struct arena *arena = view->arena;
    TABLE_ADD(table, cell_rate(view, cost[BASE]), cell_rate(view, cost[CURRENT]),
              cell_change(arena, cost[BASE], cost[CURRENT]),
              change->is_split ? cell_change(arena, calls[BASE], calls[CURRENT]) : "-",
              change->is_split ? cell_change(arena, cost[BASE] / calls[BASE], cost[CURRENT] / calls[CURRENT])
                               : "-",
              cause_names[change->cause], cell_name(arena, functions, finding));
}

static void write_findings(const struct verdict *verdict, bool are_significant, const char *heading)
{
    const struct view *view = &verdict->sides->views[CURRENT];
    struct table table = table_create(view->arena, "rrrrrll");
    TABLE_ADD(&table, "BASE", "CURRENT", "CHANGE", "CALLS", "PER CALL", "CAUSE", heading);
    size_t heading_cells = table.cells->len;
    for (size_t i = 0; i < verdict->findings->len; i++)
        if (g_array_index(verdict->findings, struct finding, i).is_significant == are_significant)
            add_finding(&table, view, verdict->sides->comparison->merge->functions,
                        &g_array_index(verdict->findings, struct finding, i));
    if (table.cells->len > heading_cells)
        table_write(&table, g_string_append_c(view->request->reply, '\n'));
}

static const char *cell_percentiles(struct arena *arena, const struct latency_shift *shift, unsigned percent)
{
    return arena_printf(arena, "%s -> %s",
                        cell_duration(arena, latency_percentile_ns(&shift->sides[BASE], percent)),
                        cell_duration(arena, latency_percentile_ns(&shift->sides[CURRENT], percent)));
}

static void write_latencies(const struct verdict *verdict, struct arena *arena, GString *out)
{
    struct table table = table_create(arena, "rlll");
    TABLE_ADD(&table, "MEAN", "P50", "P99", "LATENCY OF");
    for (size_t i = 0; i < verdict->latencies->len; i++) {
        const struct latency_shift *shift =
            g_array_index(verdict->latencies, const struct latency_shift *, i);
        TABLE_ADD(&table, cell_change(arena, 1, 1 + shift->change), cell_percentiles(arena, shift, 50),
                  cell_percentiles(arena, shift, 99),
                  function_short_name(verdict->sides->comparison->merge->functions, shift->function));
    }
    if (verdict->latencies->len > 0)
        table_write(&table, g_string_append_c(out, '\n'));
}

static void write_values(const struct verdict *verdict, struct arena *arena, GString *out)
{
    struct table table = table_create(arena, "rrll");
    TABLE_ADD(&table, "BASE", "CURRENT", "VALUE", "SITE");
    for (size_t i = 0; i < verdict->values->len; i++) {
        const struct value_shift *shift = &g_array_index(verdict->values, struct value_shift, i);
        TABLE_ADD(&table, arena_printf(arena, "%.1f%%", 100 * shift->share.rates[BASE]),
                  arena_printf(arena, "%.1f%%", 100 * shift->share.rates[CURRENT]),
                  arena_printf(arena, "%s%s", shift->is_range ? ">= " : "", shift->value), shift->name);
    }
    if (verdict->values->len > 0)
        table_write(&table, g_string_append_c(out, '\n'));
}

static void write_losses(GString *out, const char *side, const struct extent *extent)
{
    const amount *health = extent->health;
    if (health[HEALTH_TRUNCATED_CALLS] || health[HEALTH_LOST_TIMINGS] || health[HEALTH_LOST_VALUES] ||
        health[HEALTH_LOST_UPLOADS])
        g_string_append_printf(out, "\nAgents report losses in the %s; the list of services has them.\n",
                               side);
}

void verdict_write_text(const struct verdict *verdict)
{
    const struct view *view = &verdict->sides->views[CURRENT];
    const struct comparison *comparison = verdict->sides->comparison;
    GString *out = view->request->reply;
    double base = comparison->totals[BASE][0], current = comparison->totals[CURRENT][0];
    g_string_append_printf(out, "%s: %s %s", view->selection.service->name, view->metric->name,
                           sides_describe_basis(verdict->sides));
    if (comparison_has_both(comparison))
        g_string_append_printf(out, ": %s -> %s (%s)", cell_rate(view, base), cell_rate(view, current),
                               cell_change(view->arena, base, current));
    g_string_append_c(out, '\n');
    write_losses(out, "base", &comparison->sides[BASE].whole);
    write_losses(out, "current selection", &comparison->sides[CURRENT].whole);
    if (view_is_partial(view) || view_is_partial(&verdict->sides->views[BASE]))
        g_string_append(out, PARTIAL_NOTE);
    if (view_is_estimated(view))
        g_string_append(out, "\nThese figures are estimated from samples.\n");
    if (verdict->shortage)
        g_string_append_printf(out, "\n%s\n", verdict->shortage);
    else if (verdict->significant_count == 0)
        g_string_append(out, "\nNo function's cost has changed significantly.\n");

    write_findings(verdict, true, "SIGNIFICANT");
    if (verdict->significant_count > verdict->findings->len)
        g_string_append_printf(out, "\n%u of %zu; raise limit to see more.\n", verdict->findings->len,
                               verdict->significant_count);
    write_latencies(verdict, view->arena, out);
    write_values(verdict, view->arena, out);
    if (verdict->significant_count == 0)
        write_findings(verdict, false, "MAY BE NOISE");
    /* Last, where emberline-query looks for it. */
    if (verdict->outcome != OUTCOME_NONE)
        g_string_append_printf(out, "\nverdict: %s\n", outcome_names[verdict->outcome]);
}
