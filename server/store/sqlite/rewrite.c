#include "store/sqlite/rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/log.h"
#include "store/sqlite/checksum_vfs.h"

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

/* Only root can give a file away, and nobody else needs to. */
static bool take_over(int fd, const struct stat *old)
{
    return flock(fd, LOCK_EX | LOCK_NB) == 0 &&
           (geteuid() != 0 || fchown(fd, old->st_uid, old->st_gid) == 0) && fchmod(fd, old->st_mode) == 0 &&
           fsync(fd) == 0;
}

bool rewrite_with_checksums(struct db *db, int *lock_fd, GError **error)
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
