#include "api/v1/calls.h"
#include "api/v1/sides.h"

static const char *cell_name(struct arena *arena, struct functions *functions, const struct finding *finding)
{
    GString *cell = arena_string(arena);
    g_string_printf(cell, "%s%s", finding->leads ? "" : "  ",
                    function_display_name(functions, finding->change->function));
    if (finding->measure == MEASURE_SELF)
        g_string_append(cell, ", its own code");
    if (finding->change->replaces != NO_FUNCTION)
        g_string_append_printf(cell, ", in place of %s",
                               function_display_name(functions, finding->change->replaces));
    if (finding->leads && finding->origin != finding->change)
        g_string_append_printf(cell, ", from %s",
                               function_display_name(functions, finding->origin->function));
    return cell->str;
}

static const char *cell_split(struct arena *arena, const struct change *change, double base, double current)
{
    return arena_printf(arena, "%s%s", change->doubt > 0 ? "≈" : "", cell_change(arena, base, current));
}

static void add_finding(struct table *table, const struct reply *reply, struct functions *functions,
                        const struct finding *finding)
{
    const struct change *change = finding->change;
    bool is_self = finding->measure == MEASURE_SELF, is_split = change->is_split && !is_self;
    const double *cost = is_self ? change->self.rates : change->cost.rates, *calls = change->calls;
    struct arena *arena = reply->arena;
    TABLE_ADD(table, cell_rate(reply, cost[BASE]), cell_rate(reply, cost[CURRENT]),
              cell_change(arena, cost[BASE], cost[CURRENT]),
              is_split ? cell_split(arena, change, calls[BASE], calls[CURRENT]) : "-",
              is_split ? cell_split(arena, change, cost[BASE] / calls[BASE], cost[CURRENT] / calls[CURRENT])
                       : "-",
              cause_names[finding_cause(finding)], cell_name(arena, functions, finding));
}

static void write_findings(const struct reply *reply, const struct sides *sides, const GArray *findings,
                           bool are_significant, const char *heading)
{
    struct table table = table_create(reply->arena, "rrrrrll");
    TABLE_ADD(&table, "BASE", "CURRENT", "CHANGE", "CALLS", "PER CALL", "CAUSE", heading);
    size_t heading_cells = table.cells->len;
    for (size_t i = 0; i < findings->len; i++)
        if (g_array_index(findings, struct finding, i).is_significant == are_significant)
            add_finding(&table, reply, sides->comparison->merge->functions,
                        &g_array_index(findings, struct finding, i));
    if (table.cells->len > heading_cells)
        table_write(&table, g_string_append_c(reply->out, '\n'));
}

static void write_count_notes(const struct reply *reply, const struct verdict *verdict)
{
    bool has_estimate = false, has_unknown = false;
    for (size_t i = 0; i < verdict->findings->len; i++) {
        const struct finding *finding = &g_array_index(verdict->findings, struct finding, i);
        const struct change *change = finding->change;
        has_estimate |= finding->is_significant && change->is_split && change->doubt > 0;
        has_unknown |= finding->is_significant && finding->leads && change->cause == CAUSE_UNKNOWN;
    }
    if (has_estimate)
        g_string_append(reply->out, "\n≈ These come from estimated counts.\n");
    if (has_unknown && tally_clock_of(reply->query.metric->name) != TALLY_CLOCKS)
        g_string_append(reply->out,
                        "\nTo tell more calls from slower ones, count them on both sides: give emberline run "
                        "or attach --count NAME.\n");
}

static void write_shapes_in_time(const struct reply *reply, const struct sides *sides, const GArray *findings)
{
    const char *gap = "\n";
    for (size_t i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        const struct difference *difference = finding_difference(finding);
        const char *name =
            function_display_name(sides->comparison->merge->functions, finding->change->function);
        if (!finding->is_significant || !finding->leads)
            continue;
        if (difference->is_trend)
            g_string_append_printf(reply->out, "%s%s %s steadily through both sides.\n", gap, name,
                                   difference_size(*difference) > 0 ? "grows" : "falls");
        else if (difference_has_spike(difference))
            g_string_append_printf(reply->out, "%s%s was at %s from %s to %s.\n", gap, name,
                                   cell_rate(reply, difference->spike.rate),
                                   time_format(reply->arena, difference->spike.span.from_ms),
                                   time_format(reply->arena, difference->spike.span.until_ms));
        else
            continue;
        gap = "";
    }
}

static const char *cell_percentiles(struct arena *arena, const struct latency_shift *shift, unsigned percent)
{
    return arena_printf(arena, "%s -> %s",
                        duration_format(arena, latency_percentile_ns(&shift->sides[BASE], percent)),
                        duration_format(arena, latency_percentile_ns(&shift->sides[CURRENT], percent)));
}

static void write_latencies(const struct verdict *verdict, struct functions *functions, struct arena *arena,
                            GString *out)
{
    struct table table = table_create(arena, "rlll");
    TABLE_ADD(&table, "MEAN", "P50", "P99", "LATENCY OF");
    for (size_t i = 0; i < verdict->latencies->len; i++) {
        const struct latency_shift *shift =
            g_array_index(verdict->latencies, const struct latency_shift *, i);
        TABLE_ADD(&table, cell_change(arena, 1, 1 + shift->change), cell_percentiles(arena, shift, 50),
                  cell_percentiles(arena, shift, 99), function_display_name(functions, shift->function));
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

void compare_write_text(const struct reply *reply, const struct sides *sides, const struct verdict *verdict)
{
    const struct comparison *comparison = sides->comparison;
    GString *out = reply->out;
    double base = comparison->totals[BASE][0], current = comparison->totals[CURRENT][0];
    g_string_append_printf(out, "%s: %s %s", reply->query.selection.service->name, reply->query.metric->name,
                           sides_describe_basis(sides));
    if (comparison_has_both(comparison))
        g_string_append_printf(out, ": %s -> %s (%s)", cell_rate(reply, base), cell_rate(reply, current),
                               cell_change(reply->arena, base, current));
    g_string_append_c(out, '\n');
    write_losses(out, "base", &comparison->sides[BASE].whole);
    write_losses(out, "current selection", &comparison->sides[CURRENT].whole);
    call_notes_write((struct call_notes){.has_partial = comparison->is_partial}, out);
    if (query_is_estimated(&reply->query))
        g_string_append(out, "\nThese figures are estimated from samples.\n");
    for (size_t i = 0; i < sides->caveats->len; i++)
        g_string_append_printf(out, "\n%s\n", g_array_index(sides->caveats, const char *, i));
    g_string_append_printf(out, "\n%s\n", verdict->summary);
    if (verdict->note)
        g_string_append_printf(out, "%s\n", verdict->note);

    write_findings(reply, sides, verdict->findings, true, "SIGNIFICANT");
    if (verdict->significant_count > verdict->findings->len)
        g_string_append_printf(out, "\n%u of %zu; raise limit to see more.\n", verdict->findings->len,
                               verdict->significant_count);
    write_count_notes(reply, verdict);
    write_shapes_in_time(reply, sides, verdict->findings);
    write_latencies(verdict, comparison->merge->functions, reply->arena, out);
    write_values(verdict, reply->arena, out);
    if (verdict->note || (verdict->outcome == OUTCOME_CHANGED && verdict->significant_count == 0))
        write_findings(reply, sides, verdict->findings, false, "MAY BE NOISE");
    /* Last, where emberline-query looks for it. */
    if (verdict->gate != GATE_NONE)
        g_string_append_printf(out, "\nverdict: %s\n", gate_names[verdict->gate]);
}
