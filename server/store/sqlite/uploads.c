/* Reading the rows of uploads, and the vectors of rollups. */
#include "store/sqlite/backend.h"

void sqlite_list_dictionaries(struct snapshot *snapshot, int64_t service_id, struct span starts, GArray *out)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row = db_query(
        db,
        "SELECT id FROM dictionaries d WHERE service_id = ?1 AND until_ms > ?2 AND until_ms < ?3 + ?4"
        " AND NOT dropped"
        " AND EXISTS (SELECT 1 FROM uploads WHERE dictionary_id = d.id AND start_ms >= ?2 AND start_ms < ?3)",
        DB_VALUES(DB_INT(service_id), DB_INT(starts.from_ms), DB_INT(starts.until_ms),
                  DB_INT(DICTIONARY_SPAN_MS)));
    db_collect(db, row, out);
}

void sqlite_read_uploads(struct snapshot *snapshot, int64_t dictionary_id, struct span starts,
                         upload_reader *read, void *context)
{
    struct db *db = sqlite_reader(snapshot);
    g_autoptr(GArray) label_sets = g_array_new(false, false, sizeof(int64_t));
    sqlite3_stmt *row =
        db_query(db,
                 "SELECT id, start_ms, duration_ns, public_id, health FROM uploads"
                 " WHERE dictionary_id = ? AND start_ms >= ? AND start_ms < ?",
                 DB_VALUES(DB_INT(dictionary_id), DB_INT(starts.from_ms), DB_INT(starts.until_ms)));
    while (db_next(db, row)) {
        int64_t id = sqlite3_column_int64(row, 0);
        db_collect(db,
                   db_query(db, "SELECT label_set_id FROM series WHERE upload_id = ? ORDER BY position",
                            DB_VALUES(DB_INT(id))),
                   g_array_set_size(label_sets, 0));
        read(context, &(struct stored_upload){id, dictionary_id, sqlite3_column_int64(row, 1),
                                              sqlite3_column_int64(row, 2), db_blob(row, 3), db_blob(row, 4),
                                              label_sets->len, (const int64_t *)label_sets->data});
    }
}

void sqlite_read_chunks(struct snapshot *snapshot, int64_t dictionary_id, chunk_reader *read, void *context)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row = db_query(db, "SELECT data FROM dictionary_chunks WHERE dictionary_id = ? ORDER BY id",
                                 DB_VALUES(DB_INT(dictionary_id)));
    while (db_next(db, row))
        read(context, db_blob(row, 0));
}

const char *sqlite_find_labels(struct snapshot *snapshot, int64_t id)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row = db_query(db, "SELECT labels FROM label_sets WHERE id = ?", DB_VALUES(DB_INT(id)));
    return db_next(db, row) ? db_text(row, 0) : NULL;
}

bool sqlite_find_vector(struct snapshot *snapshot, struct series_key key, int64_t content, bool with_data,
                        struct stored_vector *out)
{
    struct db *db = sqlite_reader(snapshot);
#define OF_UPLOAD " FROM vectors WHERE upload_id = ? AND position = ? AND content = ?"
#define OF_ROLLUP                                                                                            \
    " FROM rollup_blobs WHERE rollup_id = ? AND position = ? AND content = ? AND dictionary_id = ?"
    sqlite3_stmt *row =
        key.origin > 0
            ? db_query(db, with_data ? "SELECT summary, data" OF_UPLOAD : "SELECT summary" OF_UPLOAD,
                       DB_VALUES(DB_INT(key.origin), DB_INT(key.position), DB_INT(content)))
            : db_query(db, with_data ? "SELECT summary, data" OF_ROLLUP : "SELECT summary" OF_ROLLUP,
                       DB_VALUES(DB_INT(-key.origin), DB_INT(key.position), DB_INT(content),
                                 DB_INT(MAX(key.stacks_id, 0))));
    if (!db_next(db, row))
        return false;
    *out = (struct stored_vector){db_blob(row, 0), with_data ? db_blob(row, 1) : cursor_over(NULL, 0)};
    return true;
}

void sqlite_list_contents(struct snapshot *snapshot, struct series_key key, GArray *out)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row =
        key.origin > 0
            ? db_query(db, "SELECT content FROM vectors WHERE upload_id = ? AND position = ?",
                       DB_VALUES(DB_INT(key.origin), DB_INT(key.position)))
            : db_query(db,
                       "SELECT content FROM rollup_blobs WHERE rollup_id = ? AND position = ? AND "
                       "dictionary_id = ?",
                       DB_VALUES(DB_INT(-key.origin), DB_INT(key.position), DB_INT(MAX(key.stacks_id, 0))));
    db_collect(db, row, out);
}
