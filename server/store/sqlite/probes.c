/* The rows of probes and their outcomes. */
#include "store/sqlite/backend.h"

#define ENDED "FROM probes WHERE until_ms <= ?"

/* It needs no room, so that a probe can be ended on a full disk. It also clears away those that have ended.
 */
bool sqlite_put_probe(struct database *database, const struct probe *probe, GError **error)
{
    struct db *db = sqlite_begin(database, false);
    db_run(db, "INSERT OR REPLACE INTO probes VALUES (?, ?, ?, ?, ?, ?, ?)",
           DB_VALUES(DB_INT(probe->id), DB_INT(probe->changed_ms), DB_INT(probe->until_ms),
                     DB_TEXT(probe->service), DB_TEXT(probe->match), DB_TEXT(probe->function),
                     DB_TEXT(probe->values)));
    int64_t now_ms = time_now_ms();
    db_run(db, "DELETE FROM probe_outcomes WHERE probe_id IN (SELECT id " ENDED ")",
           DB_VALUES(DB_INT(now_ms)));
    db_run(db, "DELETE " ENDED, DB_VALUES(DB_INT(now_ms)));
    return sqlite_commit(database, error);
}

bool sqlite_put_probe_outcomes(struct database *database, const GArray *outcomes, GError **error)
{
    struct db *db = sqlite_begin(database, true);
    for (size_t i = 0; i < outcomes->len; i++) {
        const struct probe_outcome *each = &g_array_index(outcomes, struct probe_outcome, i);
        db_run(db,
               "INSERT OR REPLACE INTO probe_outcomes SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10"
               " FROM probes WHERE id = ?1 AND NOT EXISTS"
               " (SELECT 1 FROM probe_outcomes WHERE probe_id = ?1 AND process = ?2 AND revision >= ?3)",
               DB_VALUES(DB_INT(each->probe_id), DB_INT(each->process), DB_INT(each->revision),
                         DB_INT(each->reported_ms), DB_INT(each->state), DB_INT(each->has_ended),
                         DB_INT(each->pid), DB_TEXT(each->host), DB_TEXT(each->program),
                         DB_TEXT(each->detail)));
    }
    return sqlite_commit(database, error);
}

void sqlite_list_probes(struct snapshot *snapshot, struct arena *arena, int64_t now_ms, GArray *out)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row = db_query(db, "SELECT * FROM probes WHERE until_ms > ? ORDER BY service, function, id",
                                 DB_VALUES(DB_INT(now_ms)));
    while (db_next(db, row)) {
        struct probe probe = {.id = sqlite3_column_int64(row, 0),
                              .changed_ms = sqlite3_column_int64(row, 1),
                              .until_ms = sqlite3_column_int64(row, 2),
                              .service = arena_text(arena, db_text(row, 3)),
                              .match = arena_text(arena, db_text(row, 4)),
                              .function = arena_text(arena, db_text(row, 5)),
                              .values = arena_text(arena, db_text(row, 6))};
        g_array_append_val(out, probe);
    }
}

void sqlite_list_probe_outcomes(struct snapshot *snapshot, struct arena *arena, int64_t probe_id, GArray *out)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row = db_query(db, "SELECT * FROM probe_outcomes WHERE probe_id = ? LIMIT ?",
                                 DB_VALUES(DB_INT(probe_id), DB_INT(MAX_PROBE_OUTCOMES)));
    while (db_next(db, row)) {
        struct probe_outcome outcome = {.probe_id = probe_id,
                                        .process = sqlite3_column_int64(row, 1),
                                        .revision = sqlite3_column_int64(row, 2),
                                        .reported_ms = sqlite3_column_int64(row, 3),
                                        .state = (Ember__ProbeState)sqlite3_column_int(row, 4),
                                        .has_ended = sqlite3_column_int(row, 5),
                                        .pid = sqlite3_column_int64(row, 6),
                                        .host = arena_text(arena, db_text(row, 7)),
                                        .program = arena_text(arena, db_text(row, 8)),
                                        .detail = arena_text(arena, db_text(row, 9))};
        g_array_append_val(out, outcome);
    }
}
