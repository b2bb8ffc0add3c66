/* The rows of a rollup that is being written. */
#include "store/sqlite/backend.h"
#include "store/sqlite/stale.h"

/* If deciding to skip a rollup took this long, a row records that, so that it is not tried again too soon. */
#define NOTABLE_COST_MS 100

static struct db *begin(struct rollup_writer *writer, bool adds)
{
    struct db *db = sqlite_begin(writer->database, adds);
    if (!stale_is_unchanged(db, &writer->stale))
        db_fail(db, g_error_new(FAILURE_DOMAIN, FAILURE_CONFLICT, "its uploads have changed"));
    return db;
}

static int64_t insert_row(const struct rollup_writer *writer, struct db *db)
{
    /* Any other unfinished rollup was left by a crash, or given up. */
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE state = " ROLLUP_WRITING, NULL);
    const struct stale_rollup *stale = &writer->stale;
    return db_insert(db,
                     "INSERT INTO rollups (service_id, level, from_ms, until_ms, state)"
                     " VALUES (?, ?, ?, ?, " ROLLUP_WRITING ")",
                     DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->level), DB_INT(stale->span.from_ms),
                               DB_INT(stale->span.until_ms)));
}

static void write_batch(struct rollup_writer *writer, struct db *db)
{
    if (!writer->id)
        writer->id = insert_row(writer, db);
    for (size_t i = 0; i < writer->blobs->len; i++) {
        const struct pending_blob *blob = &g_array_index(writer->blobs, struct pending_blob, i);
        db_run(db,
               "INSERT INTO rollup_blobs (rollup_id, dictionary_id, position, content, summary, data)"
               " VALUES (?, ?, ?, ?, ?, ?)",
               DB_VALUES(DB_INT(writer->id), DB_INT(blob->dictionary_id), DB_INT(blob->position),
                         DB_INT(blob->content), db_bytes(blob->summary), db_bytes(blob->data)));
    }
}

bool sqlite_write_rollup_blobs(struct database *database, struct rollup_writer *writer, GError **error)
{
    write_batch(writer, begin(writer, true));
    return sqlite_commit(database, error);
}

static void complete(struct rollup_writer *writer, struct db *db, const char *hidden)
{
    write_batch(writer, db);
    for (uint32_t i = 0; writer->builds && i < intern_count(writer->builds); i++)
        db_run(db, "INSERT INTO rollup_builds (rollup_id, build_id) VALUES (?, ?)",
               DB_VALUES(DB_INT(writer->id), DB_TEXT(intern_get(writer->builds, i).bytes)));
    db_run(db, "UPDATE rollups SET state = " ROLLUP_COMPLETE ", hidden = ?, cost_ms = ? WHERE id = ?",
           DB_VALUES(DB_TEXT(hidden), DB_INT(rollup_writer_cost_ms(writer)), DB_INT(writer->id)));
}

bool sqlite_publish_rollup(struct database *database, struct rollup_writer *writer, const char *hidden,
                           GError **error)
{
    const struct stale_rollup *stale = &writer->stale;
    struct db *db = begin(writer, hidden != NULL);
    db_run(db,
           "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE " ROLLUP_IS_FINISHED
           " AND service_id = ? AND level = ? AND from_ms = ?",
           DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->level), DB_INT(stale->span.from_ms)));
    if (hidden)
        complete(writer, db, hidden);
    else if (rollup_writer_cost_ms(writer) >= NOTABLE_COST_MS)
        db_run(db, "UPDATE rollups SET state = " ROLLUP_SKIPPED ", cost_ms = ? WHERE id = ?",
               DB_VALUES(DB_INT(rollup_writer_cost_ms(writer)), DB_INT(insert_row(writer, db))));
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE state = " ROLLUP_WRITING, NULL);
    stale_move_mark_up(db, stale);
    return sqlite_commit(database, error);
}
