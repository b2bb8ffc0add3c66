#include "store/sqlite/backup.h"

#include "store/damage.h"
#include "store/sqlite/check.h"
#include "store/sqlite/file.h"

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

bool backup_write(struct store *store, const char *copy, GError **error)
{
    SCOPED_ARENA(arena);
    struct snapshot *snapshot;
    if (!snapshot_open(store, &snapshot, error))
        return false;
    bool has_checksums = file_reader(snapshot)->has_checksums;
    bool copied = copy_pages(file_reader(snapshot), copy, error);
    snapshot_close(snapshot);
    /* Copying has verified every page that has a checksum. */
    return copied && (has_checksums || check_file(store, &arena, &(struct check){0}, error)) &&
           (!damage_is_known() ||
            FAIL(error, FAILURE_DAMAGED,
                 "the database is damaged; \"emberline check\" lists what is affected"));
}
