#include "store/debug_downloads.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"

#define RETRY_US G_TIME_SPAN_MINUTE
#define MISS_US (6 * G_TIME_SPAN_HOUR)
#define MOST_WAITING 256
/* Anyone who may upload can make up build ids. */
#define MOST_REMEMBERED 65536

struct wish {
    char *build_id, *name;
};

struct debug_downloads {
    struct debuginfod *debuginfod;
    const atomic_bool *cancel;
    debug_download_taker *take;
    void *context;
    GThreadPool *pool;    /* One thread, which takes struct wish. */
    bool is_being_spared; /* Its alone: the last wish was put off without asking. */

    GMutex mutex;
    GHashTable *due_us; /* For a build id, an int64_t: when it may be asked for again. */
};

static gboolean has_come(void *build_id, void *due_us, void *now_us)
{
    (void)build_id;
    return *(int64_t *)due_us <= *(int64_t *)now_us;
}

static void put_off(struct debug_downloads *downloads, const char *build_id, int64_t due_us)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&downloads->mutex);
    if (g_hash_table_size(downloads->due_us) >= MOST_REMEMBERED &&
        g_hash_table_foreach_remove(downloads->due_us, has_come, &(int64_t){g_get_monotonic_time()}) <
            MOST_REMEMBERED / 2)
        g_hash_table_remove_all(downloads->due_us);
    g_hash_table_insert(downloads->due_us, g_strdup(build_id), g_memdup2(&due_us, sizeof due_us));
}

static bool download_to(struct debug_downloads *downloads, const struct wish *wish, int fd, GError **error)
{
    SCOPED_ARENA(arena);
    struct debug_identity identity;
    if (!debuginfod_download(downloads->debuginfod, wish->build_id, fd, error) ||
        !indexer_identify(&arena, fd, downloads->cancel, &identity, error))
        return false;
    if (strcmp(identity.build_id, wish->build_id) != 0)
        return FAIL(error, FAILURE_DEBUG_FILE, "the file that came is of another build");

    struct debug_source source = {.fd = fd};
    off_t end = lseek(fd, 0, SEEK_END);
    g_autoptr(GError) failure = NULL;
    if (identity.supplement_id &&
        debuginfod_download(downloads->debuginfod, identity.supplement_id, fd, &failure))
        source.supplement_at = (size_t)end;
    /* Without its supplement, it still gives names and lines. */
    return (!failure || failure->code == FAILURE_NOT_FOUND || error_check(failure, error)) &&
           downloads->take(downloads->context, source, wish->name, error);
}

static bool download(struct debug_downloads *downloads, const struct wish *wish, GError **error)
{
    g_autofree char *path = NULL;
    g_autoptr(GError) failure = NULL;
    int fd = g_file_open_tmp("emberline-XXXXXX", &path, &failure);
    if (fd < 0)
        return FAIL(error, FAILURE_STORAGE_FULL, "%s", failure->message);
    unlink(path);
    bool is_stored = download_to(downloads, wish, fd, error);
    close(fd);
    return is_stored;
}

static void grant(struct debug_downloads *downloads, const struct wish *wish)
{
    g_autoptr(GError) error = NULL;
    int code = download(downloads, wish, &error) ? -1 : error->code;
    bool is_spared = code == FAILURE_TOO_COSTLY;
    bool may_pass = is_spared || code == FAILURE_UNAVAILABLE || code == FAILURE_STORAGE_FULL;
    put_off(downloads, wish->build_id, g_get_monotonic_time() + (may_pass ? RETRY_US : MISS_US));
    if (error && code != FAILURE_NOT_FOUND && !*downloads->cancel &&
        !(is_spared && downloads->is_being_spared))
        log_line("cannot take the debug file of %s from debuginfod: %s", wish->name, error->message);
    downloads->is_being_spared = is_spared;
}

static void run(void *job, void *context)
{
    struct wish *wish = job;
    struct debug_downloads *downloads = context;
    if (!*downloads->cancel)
        grant(downloads, wish);
    g_free(wish->build_id);
    g_free(wish->name);
    g_free(wish);
}

static bool goes_on(void *downloads, bool has_new_bytes)
{
    (void)has_new_bytes;
    return !*((struct debug_downloads *)downloads)->cancel;
}

struct debug_downloads *debug_downloads_create(struct debuginfod *debuginfod, const atomic_bool *cancel,
                                               debug_download_taker *take, void *context)
{
    struct debug_downloads *downloads = g_new(struct debug_downloads, 1);
    *downloads = (struct debug_downloads){
        .debuginfod = debuginfod, .cancel = cancel, .take = take, .context = context};
    downloads->due_us = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&downloads->mutex);
    debuginfod_watch(debuginfod, goes_on, downloads);
    downloads->pool = g_thread_pool_new(run, downloads, 1, TRUE, NULL);
    return downloads;
}

void debug_downloads_destroy(struct debug_downloads *downloads)
{
    g_thread_pool_free(downloads->pool, FALSE, TRUE);
    g_mutex_clear(&downloads->mutex);
    g_hash_table_unref(downloads->due_us);
    g_free(downloads);
}

bool debug_downloads_is_due(struct debug_downloads *downloads, const char *build_id)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&downloads->mutex);
    const int64_t *due_us = g_hash_table_lookup(downloads->due_us, build_id);
    return (!due_us || *due_us <= g_get_monotonic_time()) &&
           g_thread_pool_unprocessed(downloads->pool) < MOST_WAITING;
}

void debug_downloads_add(struct debug_downloads *downloads, const char *build_id, const char *name)
{
    put_off(downloads, build_id, INT64_MAX);
    struct wish *wish = g_new(struct wish, 1);
    *wish = (struct wish){g_strdup(build_id), g_strdup(name)};
    g_thread_pool_push(downloads->pool, wish, NULL);
}
