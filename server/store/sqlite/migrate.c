#include "store/sqlite/migrate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/embed.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/log.h"
#include "store/sqlite/page.h"

#define APPLICATION_ID 0x456d6272 /* "Embr" */

/* From "Database File Format", section 1.3. */
#define HEADER_MAGIC "SQLite format 3"
#define HEADER_USER_VERSION 60
#define HEADER_APPLICATION_ID 68

EMBED_TEXT(format_6, SCHEMA_DIR "/migrations/0006_tables.sql");
EMBED_TEXT(format_7, SCHEMA_DIR "/migrations/0007_checksums.sql");
EMBED_TEXT(format_8, SCHEMA_DIR "/migrations/0008_probes.sql");

/* The first makes FIRST_FORMAT's tables in an empty file. Each of the others leads to the next format. */
static const char *const migrations[] = {format_6, format_7, format_8};
#define FIRST_FORMAT 6
#define FORMAT_VERSION (FIRST_FORMAT + (int64_t)G_N_ELEMENTS(migrations) - 1)

/* An empty file has the version 0. */
static bool check_version(int64_t version, GError **error)
{
    if (version > 0 && version < FIRST_FORMAT)
        return FAIL(error, FAILURE_CONFLICT,
                    "it has format %" PRId64
                    ", which is from before the first release, and this emberline reads "
                    "formats from %d on; choose another file with --db",
                    version, FIRST_FORMAT);
    return (version >= 0 && version <= FORMAT_VERSION) ||
           FAIL(error, FAILURE_CONFLICT,
                "it has format %" PRId64 ", and this emberline reads formats up to %" PRId64
                "; use a newer emberline",
                version, FORMAT_VERSION);
}

static uint32_t header_field(const char *header, size_t offset)
{
    uint32_t field;
    memcpy(&field, header + offset, sizeof field);
    return GUINT32_FROM_BE(field);
}

bool migrate_check_header(int fd, GError **error)
{
    struct page first = {0};
    const char *header = (const char *)&first;
    ssize_t size = pread(fd, &first, sizeof first, 0);
    if (size < 0)
        return FAIL(error, FAILURE_INTERNAL, "%s", g_strerror(errno));
    if (size == 0)
        return true;
    page_unseal(&first, 1); /* Only to correct it. SQLite's reading of it reports any damage. */
    if (memcmp(header, HEADER_MAGIC, sizeof HEADER_MAGIC) != 0 ||
        header_field(header, HEADER_APPLICATION_ID) != APPLICATION_ID)
        return FAIL(error, FAILURE_CONFLICT,
                    "it is not an Emberline database; choose another file with --db, or if its start is "
                    "damaged, restore a backup");
    return check_version(header_field(header, HEADER_USER_VERSION), error);
}

bool migrate(struct db *db, GError **error)
{
    /* A newer version may have died with its migration still in the log, which closing would copy over. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    int64_t version = db_run(db, "PRAGMA user_version", NULL);
    if (!db_end(db, error) || !check_version(version, error))
        return false;
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    SCOPED_ARENA(arena);
    db_script(db, "PRAGMA synchronous = FULL");
    /* Both can only be chosen while the file is empty. The second lets it shrink once data is dropped. */
    if (version == 0) {
        db_reserve_checksums(db);
        db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    }
    if (version < FORMAT_VERSION) {
        db_script(db, "BEGIN IMMEDIATE");
        for (int64_t next = MAX(version + 1, FIRST_FORMAT); next <= FORMAT_VERSION; next++)
            db_script(db, migrations[next - FIRST_FORMAT]);
        db_script(db, arena_printf(&arena,
                                   "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64 "; COMMIT",
                                   APPLICATION_ID, FORMAT_VERSION));
    }
    /* Debian's default is to write zeros over freed pages, which here are about to be cut off the file. */
    db_script(db, "PRAGMA secure_delete = FAST");
    /* Only now, so that a new file's id is in its header rather than in its log. */
    db_script(
        db,
        "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 67108864");
    /* The first read opens the log, so a folder that cannot hold one is found out now. */
    db_run(db, "PRAGMA user_version", NULL);
    return db_end(db, error);
}

/* A smaller file takes too little time to mention. */
#define NOTABLE_BYTES (64 * MIB)

static bool fail_errno(const char *path, GError **error)
{
    return FAIL(error, FAILURE_INTERNAL, "cannot write %s: %s", path, g_strerror(errno));
}

/* Finding out by filling the disk would harm whatever else writes to it. */
static bool check_room(int fd, size_t size_bytes, GError **error)
{
    struct statvfs disk;
    size_t needed_bytes = size_bytes + size_bytes / 8;
    return fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0 || disk.f_bavail * disk.f_frsize >= needed_bytes ||
           FAIL(error, FAILURE_STORAGE_FULL, "that takes %zu MiB of free disk", needed_bytes / MIB + 1);
}

/* A log that outlived the old file would be taken for the new one's. Leaving WAL mode removes it, and fails
 * if another program has the file open. */
static bool copy(struct db *db, const char *path, GError **error)
{
    SCOPED_ARENA(arena);
    const char *escaped = arena_own(&arena, g_uri_escape_string(path, "/", false), g_free);
    db_script(db, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE");
    db_reserve_checksums(db);
    db_run(db, "VACUUM INTO ?",
           DB_VALUES(DB_TEXT(arena_printf(&arena, "file:%s?vfs=%s", escaped, checksum_vfs()))));
    return db_end(db, error);
}

/* Only root can change the owner, and nobody else needs to. */
static bool take_over(int fd, const struct stat *old)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 &&
           (geteuid() != 0 || fchown(fd, old->st_uid, old->st_gid) == 0) && fchmod(fd, old->st_mode) == 0 &&
           fsync(fd) == 0;
}

bool migrate_add_checksums(struct db *db, int *lock_fd, GError **error)
{
    g_autofree char *path = g_strdup(sqlite3_db_filename(db->handle, "main")); /* With links followed. */
    g_autofree char *partial = g_strconcat(path, ".upgrade", NULL);
    struct stat old = {0};
    fstat(*lock_fd, &old);
    if ((size_t)old.st_size > NOTABLE_BYTES)
        log_line("adding checksums to %s, which takes about as long as a backup", path);

    unlink(partial);
    int fd = open(partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool done = (fd >= 0 || fail_errno(partial, error)) && check_room(fd, old.st_size, error) &&
                copy(db, partial, error) &&
                ((take_over(fd, &old) && rename(partial, path) == 0) || fail_errno(partial, error));
    db_deinit(db);
    unlink(partial);
    file_sync_folder(path);
    if (fd >= 0)
        close(done ? *lock_fd : fd);
    *lock_fd = done ? fd : *lock_fd;
    return done;
}
