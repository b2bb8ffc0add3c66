#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/files.h"
#include "profile/memory.h"
#include "store/drop.h"
#include "store/migrate.h"
#include "store/snapshot.h"
#include "store/vector.h"
#include "store/writer.h"

/* A group takes whatever has arrived, up to a cap that bounds how long its first member waits. */
#define MAX_GROUP 256
/* Each commit rewrites the last page of every table and index, which costs more than a typical upload does.
 * So while uploads are sharing commits, commits are spaced out. A lone client never waits. */
#define BUSY_COMMIT_PERIOD_US 5000
/* And they wait for more periods while more uploads keep coming, until a group has this many. */
#define FAIR_GROUP 16
#define MAX_PERIODS 6

struct store {
    char *path;
    const char *log_path; /* Lasts as long as `db`. */
    struct store_limits limits;
    int lock_fd;     /* Closing it would also drop SQLite's POSIX locks, so it outlives every connection. */
    GMutex db_mutex; /* Held for a transaction. */
    struct db db;
    GAsyncQueue *idle_snapshots;
    struct shelf *shelf;
    struct keeper *keeper;
    GThread *thread;

    GMutex mutex; /* Guards the rest. */
    GCond has_work, has_room;
    GQueue queue;
    size_t queued_bytes; /* Of the records that are not yet done. */
    struct store_stats stats;
    bool closing;
};

/* NULL if there is none; when told to wait, only once the store is closing. */
static struct record *next_record(struct store *store, bool wait)
{
    g_mutex_lock(&store->mutex);
    while (wait && g_queue_is_empty(&store->queue) && !store->closing)
        g_cond_wait(&store->has_work, &store->mutex);
    struct record *record = g_queue_pop_head(&store->queue);
    g_mutex_unlock(&store->mutex);
    return record;
}

static void count_record(struct store *store, const struct record *record)
{
    uint64_t health[HEALTH_COUNT];
    g_mutex_lock(&store->mutex);
    if (record->append->duplicate) {
        store->stats.duplicates++;
    } else if (health_decode(record->health, health)) {
        store->stats.stored++;
        for (size_t i = 0; i < HEALTH_COUNT; i++)
            store->stats.health[i] += health[i];
    }
    g_mutex_unlock(&store->mutex);
}

struct store_stats store_get_stats(struct store *store)
{
    g_mutex_lock(&store->mutex);
    struct store_stats stats = store->stats;
    g_mutex_unlock(&store->mutex);
    stats.file_bytes = file_size(store->path);
    stats.log_bytes = file_size(store->log_path);
    return stats;
}

static void finish_group(struct store *store, struct record **group, size_t count, const GError *error)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct append *append = group[i]->append;
        /* Even an append's own refusal may have rested on rows that were rolled back. */
        if (error) {
            g_clear_error(&append->error);
            append->error = g_error_copy(error);
        }
        if (!append->error)
            count_record(store, group[i]);
        append->done(append);
        size_bytes += group[i]->arena.size_bytes;
        record_destroy(group[i]);
    }
    g_mutex_lock(&store->mutex);
    store->queued_bytes -= size_bytes;
    g_cond_broadcast(&store->has_room);
    g_mutex_unlock(&store->mutex);
}

static size_t queue_length(struct store *store)
{
    g_mutex_lock(&store->mutex);
    size_t length = store->queue.length;
    g_mutex_unlock(&store->mutex);
    return length;
}

/* After a shared commit that began at `began_us`. */
static void await_company(struct store *store, int64_t began_us)
{
    for (size_t period = 1, before = 0; period <= MAX_PERIODS; period++) {
        int64_t early_us = began_us + (int64_t)period * BUSY_COMMIT_PERIOD_US - g_get_monotonic_time();
        if (early_us > 0)
            g_usleep(early_us);
        size_t length = queue_length(store);
        if (length == before || length >= FAIR_GROUP)
            return;
        before = length;
    }
}

static void *write_groups(void *context)
{
    struct store *store = context;
    struct writer writer = {
        .db = &store->db, .keeper = store->keeper, .retention_ms = store->limits.retention_ms};
    for (struct record *group[MAX_GROUP]; (group[0] = next_record(store, true));) {
        int64_t began_us = g_get_monotonic_time();
        size_t count = 0;
        g_mutex_lock(&store->db_mutex);
        writer_begin(&writer);
        do
            writer_add(&writer, group[count++]);
        while (count < MAX_GROUP && (group[count] = next_record(store, false)));

        g_autoptr(GError) error = NULL;
        bool committed = writer_commit(&writer, &error);
        g_mutex_unlock(&store->db_mutex);
        finish_group(store, group, count, committed ? NULL : error);
        if (count > 1)
            await_company(store, began_us);
    }
    return NULL;
}

void store_append(struct store *store, const struct profile *profile, struct append *append)
{
    struct record *record = record_create(store->shelf, profile, append);
    g_mutex_lock(&store->mutex);
    while (store->queued_bytes >= memory_limit(MEMORY_QUEUE))
        g_cond_wait(&store->has_room, &store->mutex);
    store->queued_bytes += record->arena.size_bytes;
    g_queue_push_tail(&store->queue, record);
    g_cond_signal(&store->has_work);
    g_mutex_unlock(&store->mutex);
}

struct db *store_begin(struct store *store, bool adds)
{
    g_mutex_lock(&store->db_mutex);
    db_run(&store->db, "BEGIN IMMEDIATE", NULL);
    GError *no_room = adds ? keeper_objection(store->keeper) : NULL;
    if (no_room)
        db_fail(&store->db, no_room);
    return &store->db;
}

bool store_commit(struct store *store, GError **error)
{
    bool committed = db_end(&store->db, error);
    g_mutex_unlock(&store->db_mutex);
    return committed;
}

bool store_drop_service(struct store *store, const char *name, GError **error)
{
    struct db *db = store_begin(store, false);
    shelf_forget(store->shelf, name);
    bool found = drop_service(db, name);
    bool committed = store_commit(store, error);
    keeper_wake(store->keeper);
    return committed && (found || FAIL(error, FAILURE_NOT_FOUND, "there is no service \"%s\"", name));
}

static void snapshot_destroy(void *object)
{
    struct snapshot *snapshot = object;
    db_deinit(&snapshot->db);
    g_free(snapshot);
}

bool snapshot_open(struct store *store, struct snapshot **out, GError **error)
{
    struct snapshot *snapshot = g_async_queue_try_pop(store->idle_snapshots);
    if (!snapshot) {
        snapshot = g_new(struct snapshot, 1);
        snapshot->idle = store->idle_snapshots;
        if (!db_init(&snapshot->db, store->path, SQLITE_OPEN_READONLY, error)) {
            snapshot_destroy(snapshot);
            return false;
        }
    }
    db_run(&snapshot->db, "BEGIN", NULL);
    *out = snapshot;
    return true;
}

void snapshot_close(struct snapshot *snapshot)
{
    if (db_end(&snapshot->db, NULL))
        g_async_queue_push(snapshot->idle, snapshot);
    else
        snapshot_destroy(snapshot);
}

/* Two processes that both write and checkpoint can corrupt the file, on SQLite before 3.51.3. */
static bool lock_file(struct store *store, GError **error)
{
    store->lock_fd = open(store->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock_fd >= 0 && flock(store->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    return FAIL(error, FAILURE_CONFLICT, "%s",
                errno == EWOULDBLOCK ? "another server has it open" : g_strerror(errno));
}

bool store_open(const char *path, struct store_limits limits, struct store **out, GError **error)
{
    struct store *store = g_new0(struct store, 1);
    store->path = g_strdup(path);
    store->limits = limits;
    store->idle_snapshots = g_async_queue_new_full(snapshot_destroy);
    store->shelf = shelf_create();
    g_mutex_init(&store->db_mutex);
    g_mutex_init(&store->mutex);
    g_cond_init(&store->has_work);
    g_cond_init(&store->has_room);

    if (!lock_file(store, error) || !migrate_check_header(store->lock_fd, error) ||
        !db_init(&store->db, store->path, SQLITE_OPEN_READWRITE, error) || !migrate(&store->db, error)) {
        store_close(store);
        return FAIL_IN(error, "cannot use %s: ", path);
    }
    store->log_path = db_log_path(&store->db);
    store->keeper = keeper_create(&store->db, &store->db_mutex, store->lock_fd, limits);
    store->thread = g_thread_new("writer", write_groups, store);
    *out = store;
    return true;
}

void store_close(struct store *store)
{
    g_mutex_lock(&store->mutex);
    store->closing = true;
    g_cond_signal(&store->has_work);
    g_mutex_unlock(&store->mutex);
    if (store->thread)
        g_thread_join(store->thread);
    keeper_destroy(store->keeper);

    /* The last connection to close folds the log into the file, which a read-only one cannot do. */
    g_async_queue_unref(store->idle_snapshots);
    db_deinit(&store->db);
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    shelf_destroy(store->shelf);
    g_cond_clear(&store->has_room);
    g_cond_clear(&store->has_work);
    g_mutex_clear(&store->mutex);
    g_mutex_clear(&store->db_mutex);
    g_free(store->path);
    g_free(store);
}
