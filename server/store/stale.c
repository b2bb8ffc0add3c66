#include "store/stale.h"

#define PAUSE_PER_COST 10

struct stale_marks stale_marks_create(struct arena *arena, bool all_levels)
{
    return (struct stale_marks){all_levels, intern_table_create(arena),
                                arena_array(arena, sizeof(struct stale_mark))};
}

/* Adds a mark like `first` to each rollup from that one up to `until_ms`, and to those above them. */
static void add_until(struct stale_marks *marks, struct stale_mark first, int64_t until_ms)
{
    int64_t end_level = marks->all_levels ? LEVEL_COUNT : first.key.level + 1;
    for (int64_t level = first.key.level; level < end_level; level++) {
        for (struct rollup_key key = rollup_key_around(first.key.service_id, level, first.key.from_ms);
             key.from_ms < until_ms; key.from_ms += levels[level].width_ms) {
            uint32_t number = intern(marks->keys, &key, sizeof key);
            if (number == marks->items->len)
                g_array_append_vals(marks->items, &(struct stale_mark){.key = key}, 1);
            struct stale_mark *mark = &g_array_index(marks->items, struct stale_mark, number);
            mark->series += first.series;
            mark->lag_ms = MAX(mark->lag_ms, first.lag_ms);
        }
    }
}

void stale_marks_add(struct stale_marks *marks, struct rollup_key key)
{
    add_until(marks, (struct stale_mark){.key = key}, key.from_ms + 1);
}

/* A sum counts where its upload starts, and a gauge for as long as it holds. A gauge with no span holds until
 * the next one, so in a service that has those, an upload also changes how long both its neighbours hold. */
void stale_marks_add_upload(struct stale_marks *marks, int64_t service_id, const struct record *record,
                            int64_t longest_span_ms)
{
    int64_t start_ms = record->append->start_ms; /* For a retry, that of the copy that was stored. */
    int64_t before_ms = record->has_gauges && longest_span_ms >= MAX_GAUGE_HOLD_MS ? MAX_GAUGE_HOLD_MS : 0;
    int64_t after_ms =
        record->has_gauges ? CLAMP(record->gauge_span_ms, 2 * before_ms, MAX_ROLLED_GAUGE_MS) : 1;
    struct rollup_key first = rollup_key_around(service_id, 0, MAX(start_ms - before_ms, 0));
    add_until(marks, (struct stale_mark){first, (int64_t)record->series_count, before_ms},
              start_ms + after_ms);
}

int64_t stale_due_ms(struct span span, int64_t since_ms, int64_t cost_ms)
{
    return MAX(span.until_ms + ROLLUP_GRACE_MS, since_ms + PAUSE_PER_COST * cost_ms);
}
