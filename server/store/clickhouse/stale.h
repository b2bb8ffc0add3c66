/* Keeps rollups true to the uploads, with no transaction. Whatever changes a rollup's inputs afterwards adds
 * a random token to its cell. A rollup is made from what was there after its stamp, the sum of those tokens,
 * was read; and it is used while that is still the sum. So any number of servers may make the same one. */
#pragma once

#include "store/clickhouse/connection.h"
#include "store/levels.h"

/* A stamp is the sum plus this. Raising it has every rollup made again, while the outdated ones still serve.
 */
#define ROLLUP_VERSION 1
#define SQL_STAMP "sum(token) + " G_STRINGIFY(ROLLUP_VERSION)

/* One service's span at one level. */
struct cell {
    int64_t level, service_id, from_ms;
};

static inline struct cell cell_around(int64_t service_id, int64_t level, int64_t time_ms)
{
    return (struct cell){level, service_id, span_around(time_ms, levels[level].width_ms).from_ms};
}

static inline struct span cell_span(struct cell cell)
{
    return span_around(cell.from_ms, levels[cell.level].width_ms);
}

struct marks;

/* Lives as long as the arena. */
struct marks *marks_create(struct arena *arena);

/* Marks the cells that overlap the span, from a level up, for this many series of uploads. */
void marks_add(struct marks *marks, int64_t service_id, int64_t least_level, struct span span,
               int64_t series);

/* Once their cause is in ClickHouse. */
void marks_insert(const struct marks *marks, struct connection *conn);

/* Their numbers, for `level IN (%s)`. The key of `rollups` serves a list far better than a range. */
const char *levels_from(struct arena *arena, unsigned first, unsigned end);
