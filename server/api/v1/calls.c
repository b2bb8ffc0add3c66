#include "api/v1/calls.h"

#include <string.h>

static const struct count *count_of(const struct reply *reply, uint32_t function)
{
    return counts_of(reply->query.uncounted->counts, function);
}

void json_calls(GString *out, struct calls calls)
{
    json_integer_or_null(out, "calls", calls.count, calls.known);
    json_bool(out, "partial", calls.partial);
}

void json_function_calls(const struct reply *reply, uint32_t function, struct calls calls)
{
    const struct count *count = count_of(reply, function);
    json_calls(reply->out, calls);
    if (!count->has_estimate)
        return;
    json_integer(reply->out, "calls_estimate", count->estimate.calls);
    json_integer(reply->out, "calls_low", count->estimate.interval.low);
    json_integer(reply->out, "calls_high", count->estimate.interval.high);
}

void json_counted_total(GString *out, const char *key, const struct tree *tree, struct calls calls,
                        amount total)
{
    if (calls.known && !calls.partial && total != UNKNOWN_SUM)
        json_decimal(out, key, total, tree->decimals);
    else
        json_string(out, key, NULL);
}

double reply_ns_per_call(const struct reply *reply, uint32_t function)
{
    const struct count *count = count_of(reply, function);
    enum tally_clock clock = tally_clock_of(reply->query.metric->name);
    return count->is_patched && clock != TALLY_CLOCKS
               ? count_ns_per_call(count, clock) / (double)amount_power_of_ten(reply->query.decimals)
               : NAN;
}

const char *cell_calls(struct arena *arena, struct calls calls, struct call_notes *notes)
{
    notes->has_partial |= calls.partial;
    if (calls.partial)
        return arena_printf(arena, "%s+", cell_integer(arena, calls.count));
    return calls.known ? cell_integer(arena, calls.count) : "-";
}

/* To three digits, such as "1.23M". */
static const char *rough_count(struct arena *arena, amount count)
{
    double value = (double)count;
    const char *suffix = " kMGTPE";
    for (; value >= 999.5 && suffix[1]; suffix++)
        value /= 1000;
    if (*suffix == ' ')
        return cell_integer(arena, count);
    return arena_printf(arena, "%.*f%c", value < 9.995 ? 2 : value < 99.95, value, *suffix);
}

const char *cell_function_calls(const struct reply *reply, uint32_t function, struct calls calls,
                                struct call_notes *notes)
{
    const struct count *count = count_of(reply, function);
    if (!count->has_estimate)
        return cell_calls(reply->arena, calls, notes);
    const struct call_estimate *estimate = &count->estimate;
    notes->has_estimate = true;
    double margin = (double)(estimate->interval.high - estimate->calls) / (double)estimate->calls;
    return arena_printf(reply->arena, "≈%s ±%.0f%%", rough_count(reply->arena, estimate->calls),
                        fmax(round(100 * margin), 1));
}

void call_notes_add_unknown(struct call_notes *notes, const struct reply *reply, uint32_t function)
{
    struct functions *functions = reply->query.uncounted->counts->tallies.frames->functions;
    const char *module = function_module(functions, function);
    /* Markers have no module, and nor do the frames of folded text. Those in brackets are the kernel's. */
    notes->has_unknown |= reply->query.metric->aggregation == AGGREGATION_SUM && *module && *module != '[';
}

void call_notes_write(struct call_notes notes, GString *out)
{
    if (notes.has_partial || notes.has_estimate || notes.has_function_count || notes.has_unknown)
        g_string_append_c(out, '\n');
    if (notes.has_partial)
        g_string_append(out, "+ These counts are partial: a function went uncounted for some of the time.\n");
    if (notes.has_estimate)
        g_string_append(
            out, "≈ These counts are estimates, with a 95% interval. --count NAME gives an exact one.\n");
    if (notes.has_function_count)
        g_string_append(
            out, "( ) These are a function's calls from all its callers, and not those of one path.\n");
    if (notes.has_unknown)
        g_string_append(
            out, "- These are not counted. Give emberline run or attach --count NAME, or --count auto.\n");
}

void reply_write_estimate(const struct reply *reply, uint32_t function)
{
    const struct count *count = count_of(reply, function);
    struct arena *arena = reply->arena;
    if (count->has_estimate)
        g_string_append_printf(
            reply->out, "\nAn estimated %s calls (95%% interval %s to %s), of which %s were counted.\n",
            rough_count(arena, count->estimate.calls), rough_count(arena, count->estimate.interval.low),
            rough_count(arena, count->estimate.interval.high), cell_integer(arena, count->tally.calls));
}
