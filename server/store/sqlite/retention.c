#include "store/sqlite/retention.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/times.h"
#include "store/sqlite/drop.h"

#define IDLE_US G_TIME_SPAN_SECOND
/* A step holds up the writer. It ends after this long, or once it has freed this many pages. */
#define STEP_US 10000
#define STEP_PAGES 256
/* The pause between steps. The mutex is not fair, so without it the writer might never get its turn. */
#define PAUSE_US 1000
/* Once nothing is being written, a log that is larger than this is emptied. */
#define IDLE_LOG_BYTES ((int64_t)MIB)
/* Deleting needs room too. So uploads leave this much of the disk free, or an eighth if that is less. */
#define RESERVE_BYTES ((int64_t)(64 * MIB))

struct sqlite_retention {
    struct store_limits limits;
    int fd;
    GThread *thread;

    GMutex *db_mutex; /* Guards the next three. */
    struct db *db;
    bool wants_checkpoint;
    int64_t changes; /* How many the connection had made by the last step. */

    GMutex mutex; /* Guards the rest. */
    GCond changed;
    bool woken, stopping;
};

static int64_t page_count(struct db *db)
{
    return db_run(db, "PRAGMA page_count", NULL);
}

static int64_t free_pages(struct db *db)
{
    return db_run(db, "PRAGMA freelist_count", NULL);
}

static int64_t bytes_of(struct db *db, int64_t pages)
{
    return pages * db_run(db, "PRAGMA page_size", NULL);
}

static bool is_too_large(const struct sqlite_retention *retention)
{
    struct db *db = retention->db;
    return retention->limits.max_bytes &&
           bytes_of(db, page_count(db) - free_pages(db)) > retention->limits.max_bytes;
}

/* Pages that so far are only in the log will need their room a second time, in the file. */
static bool is_disk_full(const struct sqlite_retention *retention)
{
    struct statvfs disk;
    struct stat file;
    if (fstatvfs(retention->fd, &disk) != 0 || disk.f_blocks == 0 || fstat(retention->fd, &file) != 0)
        return false;
    int64_t owed_bytes = MAX(bytes_of(retention->db, page_count(retention->db)) - file.st_size, 0);
    int64_t reserve_bytes = MIN(RESERVE_BYTES, (int64_t)(disk.f_blocks * disk.f_frsize / 8));
    return (int64_t)(disk.f_bavail * disk.f_frsize) < owed_bytes + reserve_bytes;
}

/* Uploads from the future are refused, but the file may have some from format 6, or from when the server's
 * clock was ahead. As the newest, they would otherwise make --max-size drop everything else. */
static int64_t future_start_ms(struct db *db)
{
    return drop_newest_start_ms(db, time_now_ms() + MAX_FUTURE_MS);
}

GError *sqlite_retention_check_room(struct sqlite_retention *retention)
{
    if (is_disk_full(retention)) {
        retention->wants_checkpoint = true;
        sqlite_retention_wake(retention);
        return g_error_new(FAILURE_DOMAIN, FAILURE_STORAGE_FULL,
                           "the server's disk is full; free some space, delete a service, or set --max-size");
    }
    if (!is_too_large(retention))
        return NULL;
    sqlite_retention_wake(retention);
    if (drop_is_pending(retention->db) || future_start_ms(retention->db) ||
        drop_oldest_end_ms(retention->db, time_now_ms()))
        return NULL;
    return g_error_new(FAILURE_DOMAIN, FAILURE_STORAGE_FULL,
                       "the database has reached --max-size, and has nothing from before this hour to drop; "
                       "raise the limit, or delete a service");
}

/* What one transaction did. */
struct step {
    bool worked;
    int64_t dropped_until_ms, dropped_from_ms;
    const char *reason;
};

/* Moves pages from the end of the file into the gaps. False if the file did not get shorter. */
static bool shrink(struct db *db)
{
    int64_t before = page_count(db);
    if (free_pages(db) > 0)
        db_script(db, "PRAGMA incremental_vacuum(" G_STRINGIFY(STEP_PAGES) ")");
    return page_count(db) < before;
}

static bool sweep(struct db *db)
{
    int64_t until_us = g_get_monotonic_time() + STEP_US, until_pages = free_pages(db) + STEP_PAGES;
    bool swept = false;
    while (g_get_monotonic_time() < until_us && free_pages(db) < until_pages && drop_sweep(db))
        swept = true;
    return swept || drop_is_pending(db);
}

/* Size is judged only once all that was dropped has gone, so that no more is dropped than must be. */
static struct step work(const struct sqlite_retention *retention)
{
    struct db *db = retention->db;
    int64_t retention_ms = retention->limits.retention_ms;
    struct step step = {.worked = true, .reason = "--retention"};
    if (retention_ms)
        step.dropped_until_ms = drop_newest_end_ms(db, time_now_ms() - retention_ms);
    if (!step.dropped_until_ms) {
        if (shrink(db) || sweep(db))
            return step;
        step.reason = "--max-size";
        if (is_too_large(retention) && !(step.dropped_from_ms = future_start_ms(db)))
            step.dropped_until_ms = drop_oldest_end_ms(db, time_now_ms());
    }
    if (step.dropped_from_ms)
        drop_from(db, step.dropped_from_ms);
    if (step.dropped_until_ms)
        drop_until(db, step.dropped_until_ms);
    step.worked = step.dropped_from_ms || step.dropped_until_ms;
    return step;
}

static bool has_idle_log(struct sqlite_retention *retention)
{
    int64_t before = retention->changes;
    retention->changes = sqlite3_total_changes64(retention->db->handle);
    return retention->changes == before && file_size(db_log_path(retention->db)) > IDLE_LOG_BYTES;
}

static bool take_step(struct sqlite_retention *retention, struct step *step, GError **error)
{
    g_mutex_lock(retention->db_mutex);
    db_run(retention->db, "BEGIN IMMEDIATE", NULL);
    *step = work(retention);
    bool committed = db_end(retention->db, error);
    /* Only a checkpoint shortens the file itself. After a failure, it may make the room that was lacking. */
    retention->wants_checkpoint |= has_idle_log(retention) || step->worked;
    if (retention->wants_checkpoint && (!step->worked || !committed || is_disk_full(retention)))
        retention->wants_checkpoint = !db_empty_log(retention->db);
    g_clear_error(&retention->db->error);
    g_mutex_unlock(retention->db_mutex);
    return committed;
}

/* False once it is time to stop. */
static bool wait_for_work(struct sqlite_retention *retention, bool is_idle)
{
    g_usleep(PAUSE_US);
    int64_t until_us = g_get_monotonic_time() + IDLE_US;
    g_mutex_lock(&retention->mutex);
    while (is_idle && !retention->woken && !retention->stopping)
        is_idle = g_cond_wait_until(&retention->changed, &retention->mutex, until_us);
    retention->woken = false;
    bool stopping = retention->stopping;
    g_mutex_unlock(&retention->mutex);
    return !stopping;
}

static void *run_retention(void *context)
{
    struct sqlite_retention *retention = context;
    struct step step;
    bool failing = false;
    do {
        SCOPED_ARENA(arena);
        g_autoptr(GError) error = NULL;
        bool committed = take_step(retention, &step, &error);
        if (committed && step.dropped_until_ms)
            log_line("dropped the profiles from before %s, to keep to %s",
                     time_format(&arena, step.dropped_until_ms), step.reason);
        if (committed && step.dropped_from_ms)
            log_line("dropped the profiles from %s on, which is in the future, to keep to %s",
                     time_format(&arena, step.dropped_from_ms), step.reason);
        if (!committed && !failing)
            log_line("cannot drop old data, and will keep trying: %s", error->message);
        failing = !committed;
    } while (wait_for_work(retention, failing || !step.worked));
    return NULL;
}

struct sqlite_retention *sqlite_retention_create(struct db *db, GMutex *db_mutex, int fd,
                                                 struct store_limits limits)
{
    struct sqlite_retention *retention = g_new(struct sqlite_retention, 1);
    *retention = (struct sqlite_retention){.limits = limits, .fd = fd, .db_mutex = db_mutex, .db = db};
    g_mutex_init(&retention->mutex);
    g_cond_init(&retention->changed);
    retention->thread = g_thread_new("retention", run_retention, retention);
    return retention;
}

static void raise_flag(struct sqlite_retention *retention, bool *flag)
{
    g_mutex_lock(&retention->mutex);
    *flag = true;
    g_cond_signal(&retention->changed);
    g_mutex_unlock(&retention->mutex);
}

void sqlite_retention_wake(struct sqlite_retention *retention)
{
    raise_flag(retention, &retention->woken);
}

void sqlite_retention_destroy(struct sqlite_retention *retention)
{
    if (!retention)
        return;
    raise_flag(retention, &retention->stopping);
    g_thread_join(retention->thread);
    g_cond_clear(&retention->changed);
    g_mutex_clear(&retention->mutex);
    g_free(retention);
}
