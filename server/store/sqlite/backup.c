#include "store/backup.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "store/sqlite/migrate.h"

static bool check_source(const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL(error, FAILURE_NOT_FOUND, "%s; name the server's database with --db", g_strerror(errno));
    bool is_ours = migrate_check_header(fd, error) &&
                   (lseek(fd, 0, SEEK_END) > 0 || FAIL(error, FAILURE_CONFLICT, "it is empty"));
    close(fd);
    return is_ours;
}

/* The source is read-only, so it never checkpoints behind the server's back. */
bool backup_write(const char *path, const char *copy, GError **error)
{
    struct db from = {0}, to = {0};
    bool copied = check_source(path, error) && db_init(&from, path, SQLITE_OPEN_READONLY, error) &&
                  db_init(&to, copy, SQLITE_OPEN_READWRITE, error);
    if (copied) {
        db_script(&to, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
        db_copy(&to, &from);
        copied = db_check(&to, error);
    }
    db_deinit(&to);
    db_deinit(&from);
    return copied;
}
