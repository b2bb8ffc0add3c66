/* The governor's part in a harvest. */
#include "collect/governor_parts.h"

uint64_t governor_take_untimed(struct governor *governor, const struct node *node, uint64_t calls,
                               bool has_timed)
{
    struct patched_function *function = governor ? patched_of_node(&governor->patched, node) : NULL;
    if (!function || (node->frame_words && function->share.duty == 1) || patched_is_pinned(function))
        return 0;
    uint64_t untimed = function->untimed + calls;
    function->untimed = has_timed ? 0 : untimed;
    return untimed;
}

struct estimate governor_take_missed(struct governor *governor, const struct node *node, uint64_t calls)
{
    struct patched_function *function = governor && calls ? patched_of_node(&governor->patched, node) : NULL;
    return function ? missed_calls_take(&function->missed, calls) : (struct estimate){0};
}

void governor_begin_harvest(struct governor *governor)
{
    if (!governor)
        return;
    governor_read_counts(governor);
    if (!governor->patched.orders.end && !LOAD_RELAXED(governor->patched.shared->order_bytes))
        wishes_review_pins(&governor->wishes, &governor->patched);
    PATCHED_EACH (function, &governor->patched) {
        missed_calls_add_gap(&function->missed, function->burst.gap_ns);
        function->burst.gap_ns = MIN(function->burst.gap_ns, 0);
    }
}

static void report_gaps(struct governor *governor, struct batch *batch, uint64_t elapsed_ns)
{
    PATCHED_EACH (function, &governor->patched) {
        struct shared_function *shown = function->shown;
        bool has_gap = LOAD_RELAXED(shown->has_gap);
        if (has_gap)
            STORE_RELAXED(shown->has_gap, LOAD_RELAXED(shown->level) == LEVEL_OFF);
        /* It has had no burst in this interval. */
        struct estimate missed = missed_calls_take(&function->missed, UINT64_MAX);
        bool matters = function->has_sleds || patched_is_pinned(function) ||
                       function->all_calls != function->reported_calls ||
                       patched_known(&governor->patched, function)->is_watched;
        function->reported_calls = function->all_calls;
        function->last_timed = 0;
        function->untimed += missed.value;
        if (!batch || !function->module)
            continue;
        if ((has_gap && matters) || missed.value)
            batch_add_uncounted(batch, function->module, function->offset, elapsed_ns);
        if (missed.value)
            batch_add_amount(batch, SERIES_OTHER, batch_flat_path(batch, function->module, function->offset),
                             METRIC_MISSED_CALLS, missed);
        batch->has_counts |= patched_known(&governor->patched, function)->is_watched;
    }
}

void governor_report(struct governor *governor, uint64_t elapsed_ns)
{
    if (!governor)
        return;
    struct batch *batch = governor->patched.process->batch;
    if (governor->has_sleds)
        process_ask(governor->patched.process, CHORE_SLEDS);
    report_gaps(governor, batch, elapsed_ns);
    if (batch && governor->patched.count) {
        /* With no rows, the metric still says that there is a governor. */
        uint32_t series = batch_series(batch, AGENT_SERIES_NAME);
        batch_add_amount(batch, series, PATH_AGENT, METRIC_UNCOUNTED, (struct estimate){0});
        batch->patched_calls += governor->unreported_calls;
        batch->patches_ns += (uint64_t)MIN(governor->unreported_ns, 0x1p60);
    }
    governor->unreported_calls = 0;
    governor->unreported_ns = 0;
}
