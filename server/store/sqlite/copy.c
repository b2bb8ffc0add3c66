/* Copies a file: row by row, which rebuilds its indexes, or page by page for a backup. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "store/damage.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/maintenance.h"
#include "store/sqlite/page.h"

/* A table WITHOUT ROWID ignores NOT INDEXED, and is its own first index. With no WHERE, SQLite would copy the
 * indexes in place of making them. */
static const char *copying(struct arena *arena, const char *table, const char *definition)
{
    const char *way = strstr(definition, "WITHOUT ROWID")
                          ? arena_printf(arena, "INDEXED BY sqlite_autoindex_%s_1", table)
                          : "NOT INDEXED";
    return arena_printf(arena, "INSERT INTO %s SELECT * FROM old.%s %s WHERE 1", table, table, way);
}

static const char *script_for_copy(struct db *db, struct arena *arena)
{
    GString *script = arena_string(arena);
    sqlite3_stmt *row = db_query(
        db, "SELECT sql, name, type = 'table' FROM old.sqlite_schema WHERE sql NOT NULL ORDER BY 3 DESC",
        NULL);
    while (db_next(db, row))
        g_string_append_printf(script, "%s; %s;", db_text(row, 0),
                               sqlite3_column_int(row, 2) ? copying(arena, db_text(row, 1), db_text(row, 0))
                                                          : "");
    g_string_append_printf(script, "PRAGMA application_id = %" PRId64 "; PRAGMA user_version = %" PRId64,
                           db_run(db, "PRAGMA old.application_id", NULL),
                           db_run(db, "PRAGMA old.user_version", NULL));
    return script->str;
}

static void copy_tables(struct db *to, const struct db *from)
{
    SCOPED_ARENA(arena);
    const char *path =
        arena_own(&arena, g_uri_escape_string(sqlite3_db_filename(from->handle, "main"), "/", false), g_free);
    const char *vfs = from->has_checksums ? checksum_vfs() : sqlite3_vfs_find(NULL)->zName;
    db_reserve_checksums(to);
    db_script(to, "PRAGMA auto_vacuum = INCREMENTAL");
    db_run(to, "ATTACH ? AS old",
           DB_VALUES(DB_TEXT(arena_printf(&arena, "file:%s?mode=ro&vfs=%s", path, vfs))));
    db_script(to, "BEGIN");
    db_script(to, script_for_copy(to, &arena));
}

bool copy_with_new_indexes(struct store *store, const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL(error, FAILURE_INTERNAL, "cannot write %s: %s", path, g_strerror(errno));
    close(fd);
    struct snapshot *snapshot;
    struct db to = {0};
    bool copied =
        db_init(&to, path, SQLITE_OPEN_READWRITE, true, error) && snapshot_open(store, &snapshot, error);
    if (copied) {
        copy_tables(&to, sqlite_reader(snapshot));
        snapshot_close(snapshot);
        copied = db_end(&to, error);
    }
    db_deinit(&to);
    if (!copied)
        unlink(path);
    return copied;
}

static bool copy_pages(struct db *from, const char *path, GError **error)
{
    struct db to;
    bool copied = db_init(&to, path, SQLITE_OPEN_READWRITE, from->has_checksums, error);
    if (copied) {
        db_script(&to, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
        db_copy(&to, from);
        copied = db_check(&to, error);
    }
    db_deinit(&to);
    return copied;
}

bool copy_for_backup(struct store *store, const char *copy, GError **error)
{
    SCOPED_ARENA(arena);
    struct snapshot *snapshot;
    if (!snapshot_open(store, &snapshot, error))
        return false;
    bool has_checksums = sqlite_reader(snapshot)->has_checksums;
    bool copied = copy_pages(sqlite_reader(snapshot), copy, error);
    snapshot_close(snapshot);
    /* Copying has verified every page that has a checksum. */
    return copied && (has_checksums || check_file(store, &arena, &(struct check){0}, error)) &&
           (!damage_is_known() ||
            FAIL(error, FAILURE_DAMAGED,
                 "the database is damaged; \"emberline check\" lists what is affected"));
}
