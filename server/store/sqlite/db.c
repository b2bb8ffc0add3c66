#include "store/sqlite/db.h"

#include <errno.h>

#include "store/damage.h"
#include "store/sqlite/page.h"

#define BUSY_TIMEOUT_MS 5000

/* To SQLite only ENOSPC is a full disk, and not always. */
static bool is_out_of_room(int result)
{
    return result == SQLITE_FULL ||
           ((result & 0xff) == SQLITE_IOERR && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG));
}

static void check(struct db *db, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE || db->error)
        return;
    if (is_out_of_room(result))
        FAIL(&db->error, FAILURE_STORAGE_FULL,
             "the disk is full, or a quota or limit on file size is reached; free some space");
    else if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB)
        damage_fail(&db->error, "a page cannot be read");
    else
        FAIL(&db->error, result == SQLITE_BUSY ? FAILURE_UNAVAILABLE : FAILURE_INTERNAL,
             "the database failed: %s", sqlite3_errmsg(db->handle));
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

bool db_init(struct db *db, const char *path, int flags, bool has_checksums, GError **error)
{
    *db = (struct db){.statements = g_hash_table_new_full(NULL, NULL, NULL, finalize),
                      .has_checksums = has_checksums};
    /* To SQLite, some relative names are not files: ":memory:", "file:x". */
    g_autofree char *file = g_strconcat(g_path_is_absolute(path) ? "" : "./", path, NULL);
    int result = sqlite3_open_v2(file, &db->handle, flags | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI,
                                 has_checksums ? checksum_vfs() : NULL);
    if (result != SQLITE_OK)
        return FAIL(error, FAILURE_INTERNAL, "cannot open the database: %s", sqlite3_errstr(result));
    sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
    return true;
}

void db_deinit(struct db *db)
{
    g_clear_pointer(&db->statements, g_hash_table_unref);
    g_clear_error(&db->error);
    sqlite3_close(g_steal_pointer(&db->handle));
}

/* Without secure_delete, a page that is freed at once is never written, and so has no checksum. */
void db_reserve_checksums(struct db *db)
{
    db_script(db, "PRAGMA secure_delete = ON; PRAGMA page_size = " G_STRINGIFY(PAGE_BYTES));
    check(db, sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_RESERVE_BYTES,
                                   &(int){sizeof(struct page_trailer)}));
}

void db_script(struct db *db, const char *sql)
{
    if (!db->error)
        check(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

static int bind_value(sqlite3_stmt *statement, int index, struct db_value value)
{
    if (value.type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, index, value.number);
    if (value.type == SQLITE_TEXT)
        return sqlite3_bind_text(statement, index, value.bytes, -1, SQLITE_STATIC);
    return sqlite3_bind_blob64(statement, index, value.bytes, value.number, SQLITE_STATIC);
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const struct db_value *values)
{
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (!statement && !db->error) {
        check(db, sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
        g_hash_table_insert(db->statements, (void *)sql, statement);
    }
    sqlite3_reset(statement);
    for (int i = 0; values && values[i].type && !db->error; i++)
        check(db, bind_value(statement, i + 1, values[i]));
    return statement;
}

bool db_next(struct db *db, sqlite3_stmt *statement)
{
    if (db->error)
        return false;
    int result = sqlite3_step(statement);
    check(db, result);
    return result == SQLITE_ROW;
}

int64_t db_run(struct db *db, const char *sql, const struct db_value *values)
{
    sqlite3_stmt *statement = db_query(db, sql, values);
    int64_t result = db_next(db, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return result;
}

void db_collect(struct db *db, sqlite3_stmt *statement, GArray *out)
{
    while (db_next(db, statement))
        g_array_append_vals(out, &(int64_t){sqlite3_column_int64(statement, 0)}, 1);
}

int64_t db_insert(struct db *db, const char *sql, const struct db_value *values)
{
    db_run(db, sql, values);
    return sqlite3_last_insert_rowid(db->handle);
}

const char *db_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

struct cursor db_blob(sqlite3_stmt *statement, int column)
{
    const void *bytes = sqlite3_column_blob(statement, column);
    return cursor_over(bytes, sqlite3_column_bytes(statement, column));
}

struct cursor db_find_blob(struct db *db, const char *sql, const struct db_value *values)
{
    sqlite3_stmt *statement = db_query(db, sql, values);
    return db_next(db, statement) ? db_blob(statement, 0) : cursor_over(NULL, 0);
}

void db_fail(struct db *db, GError *error)
{
    g_propagate_error(db->error ? NULL : &db->error, error);
}

bool db_check(const struct db *db, GError **error)
{
    return error_check(db->error, error);
}

void db_copy(struct db *db, struct db *from)
{
    sqlite3_backup *backup = db->error ? NULL : sqlite3_backup_init(db->handle, "main", from->handle, "main");
    int result = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(db->handle);
    sqlite3_backup_finish(backup);
    check(db, result);
}

const char *db_log_path(const struct db *db)
{
    return sqlite3_filename_wal(sqlite3_db_filename(db->handle, "main"));
}

bool db_empty_log(struct db *db)
{
    sqlite3_busy_timeout(db->handle, 0);
    int result = sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
    return result == SQLITE_OK;
}

bool db_end(struct db *db, GError **error)
{
    /* One statement left unreset would keep its snapshot, and starve checkpoints. */
    for (sqlite3_stmt *statement = NULL; (statement = sqlite3_next_stmt(db->handle, statement));)
        sqlite3_reset(statement);
    if (!sqlite3_get_autocommit(db->handle))
        db_run(db, "COMMIT", NULL);
    if (!db->error)
        return true;

    /* Some errors have rolled back already. */
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    g_propagate_error(error, g_steal_pointer(&db->error));
    return false;
}
