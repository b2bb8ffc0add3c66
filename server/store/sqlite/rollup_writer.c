/* The rows of a rollup that is being written. */
#include "store/sqlite/backend.h"
#include "store/sqlite/stale.h"

/* Of a rollup that is not made: from this on it gets a row, so that it is not tried again too soon. */
#define NOTABLE_COST_MS 100

static struct db *begin(struct draft *draft, bool adds)
{
    struct db *db = file_begin(draft->database, adds);
    if (!stale_is_unchanged(db, &draft->stale))
        db_fail(db, g_error_new(FAILURE_DOMAIN, FAILURE_CONFLICT, "its uploads have changed"));
    return db;
}

static int64_t insert_row(const struct draft *draft, struct db *db)
{
    /* Any other draft was left by a crash, or given up. */
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE state = " ROLLUP_DRAFT, NULL);
    const struct stale *stale = &draft->stale;
    return db_insert(db,
                     "INSERT INTO rollups (service_id, level, from_ms, until_ms, state)"
                     " VALUES (?, ?, ?, ?, " ROLLUP_DRAFT ")",
                     DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->level), DB_INT(stale->span.from_ms),
                               DB_INT(stale->span.until_ms)));
}

static void write_batch(struct draft *draft, struct db *db)
{
    if (!draft->id)
        draft->id = insert_row(draft, db);
    for (size_t i = 0; i < draft->blobs->len; i++) {
        const struct pending_blob *blob = &g_array_index(draft->blobs, struct pending_blob, i);
        db_run(db,
               "INSERT INTO rollup_blobs (rollup_id, dictionary_id, position, content, summary, data)"
               " VALUES (?, ?, ?, ?, ?, ?)",
               DB_VALUES(DB_INT(draft->id), DB_INT(blob->dictionary_id), DB_INT(blob->position),
                         DB_INT(blob->content), db_bytes(blob->summary), db_bytes(blob->data)));
    }
}

bool file_write_draft(struct database *database, struct draft *draft, GError **error)
{
    write_batch(draft, begin(draft, true));
    return file_commit(database, error);
}

static void make_whole(struct draft *draft, struct db *db, const char *hidden)
{
    write_batch(draft, db);
    for (uint32_t i = 0; draft->builds && i < intern_count(draft->builds); i++)
        db_run(db, "INSERT INTO rollup_builds (rollup_id, build_id) VALUES (?, ?)",
               DB_VALUES(DB_INT(draft->id), DB_TEXT(intern_get(draft->builds, i).bytes)));
    db_run(db, "UPDATE rollups SET state = " ROLLUP_WHOLE ", hidden = ?, cost_ms = ? WHERE id = ?",
           DB_VALUES(DB_TEXT(hidden), DB_INT(draft_cost_ms(draft)), DB_INT(draft->id)));
}

bool file_publish(struct database *database, struct draft *draft, const char *hidden,
                  const struct stale *next, GError **error)
{
    const struct stale *stale = &draft->stale;
    struct db *db = begin(draft, hidden != NULL);
    db_run(db,
           "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE " ROLLUP_IS_SETTLED
           " AND service_id = ? AND level = ? AND from_ms = ?",
           DB_VALUES(DB_INT(stale->service_id), DB_INT(stale->level), DB_INT(stale->span.from_ms)));
    if (hidden)
        make_whole(draft, db, hidden);
    else if (draft_cost_ms(draft) >= NOTABLE_COST_MS)
        db_run(db, "UPDATE rollups SET state = " ROLLUP_ABSENT ", cost_ms = ? WHERE id = ?",
               DB_VALUES(DB_INT(draft_cost_ms(draft)), DB_INT(insert_row(draft, db))));
    db_run(db, "UPDATE rollups SET state = " ROLLUP_DROPPED " WHERE state = " ROLLUP_DRAFT, NULL);
    stale_pass_on(db, stale, next);
    return file_commit(database, error);
}
