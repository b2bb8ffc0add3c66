#include "store/sqlite/stale.h"

#include "store/sqlite/backend.h"

/* The stamp of the marks that a migration puts on rollups of an old version. Queries still read such a
 * rollup, and those above it have marks of their own. */
#define OLD_VERSION_STAMP 1
#define MARK_IS_FOR_OLD_VERSION "s.stamp = " G_STRINGIFY(OLD_VERSION_STAMP)

static void mark(struct db *db, int64_t service_id, unsigned level, struct span span, int64_t since_ms)
{
    int64_t cost_ms = db_run(db,
                             "SELECT max(cost_ms) FROM rollups WHERE " ROLLUP_IS_FINISHED
                             " AND service_id = ? AND level = ? AND from_ms = ?",
                             DB_VALUES(DB_INT(service_id), DB_INT(level), DB_INT(span.from_ms)));
    db_run(db,
           "INSERT OR REPLACE INTO stale_rollups (service_id, level, from_ms, until_ms, due_ms, stamp)"
           " VALUES (?, ?, ?, ?, ?, random())",
           DB_VALUES(DB_INT(service_id), DB_INT(level), DB_INT(span.from_ms), DB_INT(span.until_ms),
                     DB_INT(stale_due_ms(span, since_ms, cost_ms))));
}

void sqlite_insert_marks(struct db *db, const struct stale_marks *marks)
{
    for (size_t i = 0; i < marks->items->len; i++) {
        struct stale_mark item = g_array_index(marks->items, struct stale_mark, i);
        struct span span = rollup_key_span(item.key);
        mark(db, item.key.service_id, item.key.level, span,
             MAX(time_now_ms() + ROLLUP_QUIET_MS, span.until_ms + item.lag_ms));
    }
}

/* Each row has a service, a level and a span. */
static void mark_rows(struct db *db, sqlite3_stmt *row)
{
    while (db_next(db, row))
        mark(db, sqlite3_column_int64(row, 0), sqlite3_column_int(row, 1),
             (struct span){sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)}, time_now_ms());
}

void stale_mark_build(struct db *db, const char *build_id)
{
    /* The rollup that is being made has not listed its builds yet, so a new stamp makes it start again. */
    db_run(db,
           "UPDATE stale_rollups AS s SET stamp = random() WHERE level >= ? AND NOT " MARK_IS_FOR_OLD_VERSION,
           DB_VALUES(DB_INT(FIRST_NAMED_LEVEL)));
    mark_rows(
        db, db_query(db,
                     "SELECT service_id, level, from_ms, until_ms FROM rollup_builds"
                     " CROSS JOIN rollups ON id = rollup_id WHERE build_id = ? AND state = " ROLLUP_COMPLETE,
                     DB_VALUES(DB_TEXT(build_id))));
}

bool stale_is_unchanged(struct db *db, const struct stale_rollup *stale)
{
    return db_run(
        db, "SELECT 1 FROM stale_rollups WHERE service_id = ? AND from_ms = ? AND level = ? AND stamp = ?",
        DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->span.from_ms), DB_INT(stale->level),
                  DB_INT(stale->stamp)));
}

void stale_move_mark_up(struct db *db, const struct stale_rollup *stale)
{
    db_run(db, "DELETE FROM stale_rollups WHERE service_id = ? AND from_ms = ? AND level = ?",
           DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->span.from_ms), DB_INT(stale->level)));
    unsigned above = stale->level + 1;
    if (above < LEVEL_COUNT && stale->stamp != OLD_VERSION_STAMP)
        mark(db, stale->service_id, above, span_around(stale->span.from_ms, levels[above].width_ms),
             time_now_ms());
}

#define IS_KEPT "state IN (" ROLLUP_WRITING ", " ROLLUP_COMPLETE ", " ROLLUP_SKIPPED ")"
#define HAS_GAUGES "service_id IN (SELECT service_id FROM metrics WHERE longest_span_ms > 0)"

/* A rollup that straddles the instant is not made again, since queries can read those below it. But dropped
 * gauges reach past the instant, so the rollups there are marked. */
void stale_drop_until(struct db *db, int64_t until_ms)
{
    const struct db_value *until = DB_VALUES(DB_INT(until_ms));
    const struct db_value *reach = DB_VALUES(DB_INT(until_ms + MAX_ROLLED_GAUGE_MS));
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE " IS_KEPT " AND from_ms < ?", until);
    db_run(db, "DELETE FROM stale_rollups WHERE until_ms <= ?", until);
    db_run(db, "UPDATE stale_rollups SET stamp = random() WHERE from_ms < ?", reach);
    mark_rows(db, db_query(db,
                           "SELECT service_id, level, from_ms, until_ms FROM rollups"
                           " WHERE state = " ROLLUP_COMPLETE " AND from_ms < ? AND " HAS_GAUGES,
                           reach));
}

void stale_drop_from(struct db *db, int64_t from_ms)
{
    const struct db_value *from = DB_VALUES(DB_INT(from_ms));
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE " IS_KEPT " AND until_ms > ?", from);
    db_run(db, "DELETE FROM stale_rollups WHERE from_ms >= ?", from);
}

#define OF_DROPPED_SERVICE "service_id IN (SELECT id FROM services WHERE dropped)"

void stale_drop_services(struct db *db)
{
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE " IS_KEPT " AND " OF_DROPPED_SERVICE,
           NULL);
    db_run(db, "DELETE FROM stale_rollups WHERE " OF_DROPPED_SERVICE, NULL);
}

/* Whether a mark `s` lies within the row `r`. Each level's width divides the next one's. */
#define MARK_WITHIN                                                                                          \
    "SELECT 1 FROM stale_rollups s WHERE s.service_id = r.service_id"                                        \
    " AND s.from_ms >= r.from_ms AND s.from_ms < r.until_ms"

void sqlite_list_rollups(struct snapshot *snapshot, struct arena *arena, const struct service *service,
                         unsigned level, struct span span, GArray *out)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row = db_query(
        db,
        "SELECT id, from_ms, until_ms, hidden, EXISTS (SELECT 1 FROM stale_rollups s"
        " WHERE s.service_id = r.service_id AND s.from_ms = r.from_ms AND s.level = r.level)"
        " FROM rollups r WHERE state = " ROLLUP_COMPLETE
        " AND service_id = ?1 AND level = ?2 AND from_ms >= ?3 AND from_ms < ?4 AND until_ms <= ?4"
        " AND NOT EXISTS (" MARK_WITHIN " AND s.level <= r.level AND NOT " MARK_IS_FOR_OLD_VERSION ")"
        " ORDER BY from_ms",
        DB_VALUES(DB_INT(service->id), DB_INT(level), DB_INT(span.from_ms), DB_INT(span.until_ms)));
    while (db_next(db, row)) {
        struct rollup rollup = {sqlite3_column_int64(row, 0),
                                {sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2)},
                                labels_deserialize(arena, db_text(row, 3)),
                                sqlite3_column_int(row, 4)};
        g_array_append_val(out, rollup);
    }
}

void sqlite_find_stale(struct snapshot *snapshot, struct arena *arena, struct stale_rollup *out)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT name, level, from_ms, until_ms, service_id, stamp FROM stale_rollups r"
                 " CROSS JOIN services ON id = service_id WHERE due_ms <= ?"
                 " AND NOT EXISTS (" MARK_WITHIN " AND s.level < r.level) ORDER BY due_ms LIMIT 1",
                 DB_VALUES(DB_INT(time_now_ms())));
    if (db_next(db, row))
        *out = (struct stale_rollup){arena_text(arena, db_text(row, 0)),
                                     sqlite3_column_int(row, 1),
                                     {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)},
                                     sqlite3_column_int64(row, 4),
                                     sqlite3_column_int64(row, 5)};
}

int64_t sqlite_count_stale(struct snapshot *snapshot, int64_t until_ms)
{
    return db_run(sqlite_reader(snapshot), "SELECT count(*) FROM stale_rollups WHERE until_ms <= ?",
                  DB_VALUES(DB_INT(until_ms)));
}
