/* What both databases share of keeping rollups up to date: which rollups a change makes stale, and when a
 * stale one is due to be made again. A mark is the record that one is stale.
 *
 * How marks are stored and found cannot be shared. SQLite writes a mark in the same transaction as the
 * change, and deletes it when the rollup has been made. ClickHouse has no transactions, and several servers
 * write to it, so there marks are only ever added, and are summed when they are read. Each has a stale.c for
 * that. */
#pragma once

#include "store/levels.h"
#include "store/record.h"
#include "store/rollups.h"

/* How long after a rollup's end the uploads that start in it usually take to arrive. */
#define ROLLUP_GRACE_MS 90000
/* How long to wait after a late upload, since those tend to come in bursts. */
#define ROLLUP_QUIET_MS 1000

/* Identifies a rollup, whether or not it has been made. */
struct rollup_key {
    int64_t level, service_id, from_ms;
};

static inline struct rollup_key rollup_key_around(int64_t service_id, int64_t level, int64_t time_ms)
{
    return (struct rollup_key){level, service_id, span_around(time_ms, levels[level].width_ms).from_ms};
}

static inline struct span rollup_key_span(struct rollup_key key)
{
    return span_around(key.from_ms, levels[key.level].width_ms);
}

struct stale_mark {
    struct rollup_key key;
    int64_t series; /* How many series the uploads that caused it have. */
    int64_t
        lag_ms; /* Uploads that start up to this long after the rollup's end are likely to mark it again. */
};

/* The marks that are to be written together, one for each rollup. */
struct stale_marks {
    bool all_levels; /* Marking a rollup also marks those above it. */
    struct intern_table *keys;
    GArray *items; /* struct stale_mark. */
};

/* Lives as long as the arena. */
struct stale_marks stale_marks_create(struct arena *arena, bool all_levels);
void stale_marks_add(struct stale_marks *marks, struct rollup_key key);

/* Marks what a stored upload can change. `longest_span_ms` is the longest of any gauge of its service. */
void stale_marks_add_upload(struct stale_marks *marks, int64_t service_id, const struct record *record,
                            int64_t longest_span_ms);

/* When a stale rollup may be made: once its uploads have had time to arrive, and after a pause from
 * `since_ms` that grows with how long it took to make before. So a trickle of late uploads cannot keep a
 * processor busy. */
int64_t stale_due_ms(struct span span, int64_t since_ms, int64_t cost_ms);
