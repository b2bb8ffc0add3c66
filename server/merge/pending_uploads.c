#include "merge/pending_uploads.h"

#include <math.h>

/* How early or late an upload may be, beyond a twentieth of its interval. */
#define SLACK_MS (2 * SECOND_MS)

void pending_uploads_note(struct pending_uploads *pending, const struct reading *reading)
{
    bool is_first = pending->last_end_ms == 0;
    pending->first_start_ms = MIN(is_first ? TIME_MAX_MS : pending->first_start_ms, reading->span.from_ms);
    pending->last_start_ms = MAX(pending->last_start_ms, reading->span.from_ms);
    pending->last_end_ms = MAX(pending->last_end_ms, reading->span.until_ms);
}

/* Whether the next upload of the reading's process has not come, and is not overdue. A single file has none.
 */
static bool has_pending_successor(const struct pending_uploads *pending, const struct reading *reading)
{
    int64_t interval_ms = reading->interval_ms, slack_ms = SLACK_MS + interval_ms / 20;
    int64_t due_ms = reading->span.until_ms + interval_ms;
    bool is_last = reading->span.until_ms > pending->last_start_ms + 1 + interval_ms / 200 ||
                   due_ms > pending->now_ms + slack_ms;
    return interval_ms > 0 && is_last && due_ms > pending->now_ms - slack_ms &&
           pending->first_start_ms < reading->span.from_ms - interval_ms / 2;
}

void pending_uploads_predict(const struct pending_uploads *pending, const GArray *readings, bool is_gauge,
                             int64_t until_ms, GArray *out)
{
    for (size_t i = 0; i < readings->len; i++) {
        const struct reading *reading = &g_array_index(readings, struct reading, i);
        if (reading->span.until_ms >= until_ms || !has_pending_successor(pending, reading))
            continue;
        struct reading next = {{reading->span.until_ms, until_ms}, reading->value, .variance = NAN};
        if (!is_gauge)
            next.value = (amount)round((double)reading->value / (double)reading->interval_ms *
                                       (double)(until_ms - next.span.from_ms));
        g_array_append_val(out, next);
    }
}
