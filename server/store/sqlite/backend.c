#include "store/sqlite/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "store/sqlite/drop.h"
#include "store/sqlite/migrate.h"
#include "store/sqlite/page.h"
#include "store/sqlite/writer.h"

struct sqlite_store {
    struct database database;
    char *path;
    const char *log_path; /* Lasts as long as `db`. */
    int lock_fd;  /* Closing it would also drop SQLite's POSIX locks, so it outlives every connection. */
    GMutex mutex; /* Held for a transaction. */
    struct db db;
    struct writer writer;
    struct sqlite_retention *retention;
    struct scrubber *scrubber;
    GAsyncQueue *idle_snapshots;
    bool may_be_cut_short; /* It was found damaged on opening, and is read for what is left. */
};

struct sqlite_snapshot {
    struct snapshot snapshot;
    struct db db;      /* Read-only, and in a transaction while the snapshot is open. */
    GAsyncQueue *idle; /* Where it goes back to. */
};

struct db *sqlite_reader(struct snapshot *snapshot)
{
    return &((struct sqlite_snapshot *)snapshot)->db;
}

struct db *sqlite_begin(struct database *database, bool adds)
{
    struct sqlite_store *file = (struct sqlite_store *)database;
    g_mutex_lock(&file->mutex);
    db_run(&file->db, "BEGIN IMMEDIATE", NULL);
    GError *no_room = adds ? sqlite_retention_check_room(file->retention) : NULL;
    if (no_room)
        db_fail(&file->db, no_room);
    return &file->db;
}

bool sqlite_commit(struct database *database, GError **error)
{
    struct sqlite_store *file = (struct sqlite_store *)database;
    bool committed = db_end(&file->db, error);
    g_mutex_unlock(&file->mutex);
    return committed;
}

static bool sqlite_write(struct database *database, struct commit_group *group, GError **error)
{
    struct sqlite_store *file = (struct sqlite_store *)database;
    g_mutex_lock(&file->mutex);
    bool committed = writer_write(&file->writer, group, error);
    g_mutex_unlock(&file->mutex);
    return committed;
}

static bool sqlite_drop_service(struct database *database, const char *name, bool *found, GError **error)
{
    *found = drop_service(sqlite_begin(database, false), name);
    bool committed = sqlite_commit(database, error);
    sqlite_retention_wake(((struct sqlite_store *)database)->retention);
    return committed;
}

static void sqlite_measure(struct database *database, struct store_stats *stats)
{
    const struct sqlite_store *file = (struct sqlite_store *)database;
    stats->has_files = true;
    stats->file_bytes = file_size(file->path);
    stats->log_bytes = file_size(file->log_path);
}

static void snapshot_destroy(void *object)
{
    db_deinit(sqlite_reader(object));
    g_free(object);
}

static bool sqlite_open_snapshot(struct database *database, struct snapshot **out, GError **error)
{
    const struct sqlite_store *file = (struct sqlite_store *)database;
    struct sqlite_snapshot *reader = g_async_queue_try_pop(file->idle_snapshots);
    if (!reader) {
        reader = g_new(struct sqlite_snapshot, 1);
        *reader = (struct sqlite_snapshot){{database->backend, .error = &reader->db.error},
                                           .idle = file->idle_snapshots};
        if (!db_init(&reader->db, file->path, SQLITE_OPEN_READONLY, file->db.has_checksums, error)) {
            snapshot_destroy(reader);
            return false;
        }
        /* Otherwise SQLite reads nothing of a file that is shorter than its header says. */
        if (file->may_be_cut_short)
            db_script(&reader->db, "PRAGMA writable_schema = ON");
    }
    db_run(&reader->db, "BEGIN", NULL);
    *out = &reader->snapshot;
    return true;
}

static void sqlite_close_snapshot(struct snapshot *snapshot)
{
    if (db_end(sqlite_reader(snapshot), NULL))
        g_async_queue_push(((struct sqlite_snapshot *)snapshot)->idle, snapshot);
    else
        snapshot_destroy(snapshot);
}

static void sqlite_close(struct database *database)
{
    struct sqlite_store *file = (struct sqlite_store *)database;
    scrubber_destroy(file->scrubber);
    sqlite_retention_destroy(file->retention);
    /* The last connection to close folds the log into the file, which a read-only one cannot do. */
    g_async_queue_unref(file->idle_snapshots);
    db_deinit(&file->db);
    if (file->lock_fd >= 0)
        close(file->lock_fd);
    g_mutex_clear(&file->mutex);
    g_free(file->path);
    g_free(file);
}

static const struct backend backend = {
    .max_group_size = 256,
    .target_group_size = 16,
    .max_periods = 6,
    /* Each commit rewrites the last page of every table and index, which costs more than a typical upload. */
    .busy_period_us = 5000,
    .write = sqlite_write,
    .drop_service = sqlite_drop_service,
    .put_debug_file = sqlite_put_debug_file,
    .write_rollup_blobs = sqlite_write_rollup_blobs,
    .publish_rollup = sqlite_publish_rollup,
    .put_probe = sqlite_put_probe,
    .put_probe_outcomes = sqlite_put_probe_outcomes,
    .measure = sqlite_measure,
    .close = sqlite_close,
    .open_snapshot = sqlite_open_snapshot,
    .close_snapshot = sqlite_close_snapshot,
    .list_services = sqlite_list_services,
    .list_rollups = sqlite_list_rollups,
    .list_debug_files = sqlite_list_debug_files,
    .list_probes = sqlite_list_probes,
    .list_probe_outcomes = sqlite_list_probe_outcomes,
    .list_dictionaries = sqlite_list_dictionaries,
    .list_contents = sqlite_list_contents,
    .find_stale = sqlite_find_stale,
    .count_stale = sqlite_count_stale,
    .read_uploads = sqlite_read_uploads,
    .read_chunks = sqlite_read_chunks,
    .find_labels = sqlite_find_labels,
    .find_vector = sqlite_find_vector,
    .find_debug_directory = sqlite_find_debug_directory,
    .find_debug_block = sqlite_find_debug_block,
};

/* Two processes that both write and checkpoint can corrupt the file, on SQLite before 3.51.3. */
static bool lock_file(struct sqlite_store *file, GError **error)
{
    file->lock_fd = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file->lock_fd >= 0 && flock(file->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    return FAIL(error, FAILURE_CONFLICT, "%s",
                errno == EWOULDBLOCK ? "another server has it open" : g_strerror(errno));
}

static bool connect_writer(struct sqlite_store *file, GError **error)
{
    return db_init(&file->db, file->path, SQLITE_OPEN_READWRITE, file_has_checksums(file->lock_fd), error) &&
           migrate(&file->db, error);
}

/* A file that cannot be given checksums, for lack of room or because it is damaged, is still served. */
static bool add_checksums(struct sqlite_store *file, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (!migrate_add_checksums(&file->db, &file->lock_fd, &failure))
        log_line("cannot add checksums to %s, and will try again at the next start: %s", file->path,
                 failure->message);
    else
        log_line("added checksums to %s; versions without them now refuse it", file->path);
    return connect_writer(file, error);
}

static bool open_to_write(struct sqlite_store *file, struct store_limits limits, GError **error)
{
    if (!lock_file(file, error) || !migrate_check_header(file->lock_fd, error) ||
        !connect_writer(file, error) || (!file->db.has_checksums && !add_checksums(file, error)))
        return false;
    file->log_path = db_log_path(&file->db);
    if (file->db.has_checksums)
        file->scrubber = scrubber_create(&file->db, &file->mutex, file->lock_fd);
    file->retention = sqlite_retention_create(&file->db, &file->mutex, file->lock_fd, limits);
    file->writer =
        (struct writer){.db = &file->db, .retention = file->retention, .retention_ms = limits.retention_ms};
    return true;
}

/* The connection never writes, and so never checkpoints behind a server's back. But if it is the last to
 * close it must be able to, or the log and its index would be left beside the file. */
static bool open_to_read(struct sqlite_store *file, GError **error)
{
    file->lock_fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (file->lock_fd < 0)
        return FAIL(error, FAILURE_NOT_FOUND, "%s; name the server's database with --db", g_strerror(errno));
    if (!migrate_check_header(file->lock_fd, error) ||
        (file_size(file->path) == 0 && !FAIL(error, FAILURE_CONFLICT, "it is empty")) ||
        !db_init(&file->db, file->path, SQLITE_OPEN_READWRITE, file_has_checksums(file->lock_fd), error))
        return false;
    db_script(&file->db, "PRAGMA query_only = ON; PRAGMA user_version");
    file->may_be_cut_short = g_error_matches(file->db.error, FAILURE_DOMAIN, FAILURE_DAMAGED);
    return db_end(&file->db, file->may_be_cut_short ? NULL : error) || file->may_be_cut_short;
}

bool sqlite_open(const char *path, struct store_limits limits, struct database **out, GError **error)
{
    struct sqlite_store *file = g_new(struct sqlite_store, 1);
    *file = (struct sqlite_store){
        {&backend}, g_strdup(path), .idle_snapshots = g_async_queue_new_full(snapshot_destroy)};
    g_mutex_init(&file->mutex);
    if (!(limits.read_only ? open_to_read(file, error) : open_to_write(file, limits, error))) {
        sqlite_close(&file->database);
        return FAIL_IN(error, "cannot use %s: ", path);
    }
    *out = &file->database;
    return true;
}
