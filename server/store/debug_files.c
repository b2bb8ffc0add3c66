#include "store/debug_files.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/text.h"
#include "store/debug_downloads.h"
#include "symbols/indexer.h"
#include "symbols/locate.h"

/* Every upload mentions the same builds, so each is looked for only this often. */
#define LOOK_PERIOD_US (5 * G_TIME_SPAN_SECOND)
/* Of the builds that wait, and of those that one period remembers. Others will be mentioned again. */
#define MAX_MENTIONS 16384

struct mention {
    char *build_id, *name;
};

struct debug_files {
    struct store *store;
    char *debug_dir;
    struct block_cache *cache;
    struct debug_downloads *downloads; /* Or NULL. */
    atomic_bool cancelled;

    GThreadPool *finder; /* One thread, which takes struct mention. */
    GHashTable
        *tried; /* The finder's alone: the installed files that it has dealt with, as they then were. */

    GMutex mutex;       /* Guards the rest. */
    GHashTable *recent; /* Digests of the build ids mentioned in this period. */
    int64_t period_end_us;
};

static bool add_source(struct debug_files *debug_files, struct arena *arena, struct debug_source source,
                       const char *name, struct debug_files_receipt *out, GError **error)
{
    struct debug_index index;
    struct cursor bytes;
    if (!indexer_run(arena, source, &debug_files->cancelled, &index, &bytes, error))
        return false;
    out->warning = index.warning;
    out->file = (struct debug_file){.build_id = index.build_id,
                                    .name = name,
                                    .level = index.level,
                                    .function_count = (int64_t)index.function_count,
                                    .size_bytes = (int64_t)cursor_size(bytes),
                                    .code_bias = index.code_bias,
                                    .stored_ms = time_now_ms(),
                                    .id = (int64_t)XXH3_64bits(bytes.at, cursor_size(bytes))};
    return store_put_debug_file(debug_files->store, arena, &out->file, index.blocks, &out->stored, error);
}

bool debug_files_add(struct debug_files *debug_files, struct arena *arena, int fd, size_t supplement_at,
                     const char *name, struct debug_files_receipt *out, GError **error)
{
    return add_source(debug_files, arena, (struct debug_source){.fd = fd, .supplement_at = supplement_at},
                      name, out, error);
}

static enum debug_level stored_level(struct debug_files *debug_files, struct arena *arena,
                                     const char *build_id)
{
    struct snapshot *snapshot;
    GArray *files;
    if (!snapshot_open(debug_files->store, &snapshot, NULL))
        return DEBUG_NONE;
    bool listed = snapshot_list_debug_files(snapshot, arena, build_id, &files, NULL);
    snapshot_close(snapshot);
    const struct debug_file *file =
        listed && files->len > 0 ? &g_array_index(files, struct debug_file, 0) : NULL;
    return file && file->code_bias != -1 ? file->level : DEBUG_NONE;
}

static void find_installed(struct debug_files *debug_files, const struct mention *mention)
{
    SCOPED_ARENA(arena);
    const char *path = locate_installed_path(&arena, debug_files->debug_dir, mention->build_id);
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    const char *version = arena_printf(&arena, "%s %" PRId64 " %" PRId64, mention->build_id,
                                       (int64_t)status.st_size, (int64_t)status.st_ctime);
    if (!g_hash_table_add(debug_files->tried, g_strdup(version)) ||
        stored_level(debug_files, &arena, mention->build_id) == DEBUG_DWARF)
        return;

    struct debug_source source = {
        .fd = -1, .debug_dir = debug_files->debug_dir, .build_id = mention->build_id};
    struct debug_files_receipt receipt;
    g_autoptr(GError) error = NULL;
    if (add_source(debug_files, &arena, source, mention->name, &receipt, &error)) {
        if (*receipt.warning)
            log_line("%s: %s", path, receipt.warning);
    } else if (!debug_files->cancelled) {
        log_line("cannot use %s: %s", path, error->message);
        if (error->code == FAILURE_UNAVAILABLE || error->code == FAILURE_STORAGE_FULL)
            g_hash_table_remove(debug_files->tried, version);
    }
}

static bool add_downloaded(void *debug_files, struct debug_source source, const char *name, GError **error)
{
    SCOPED_ARENA(arena);
    struct debug_files_receipt receipt;
    if (!add_source(debug_files, &arena, source, name, &receipt, error))
        return false;
    log_line("took the debug file of %s from debuginfod%s%s", name, *receipt.warning ? ": " : "",
             receipt.warning);
    return true;
}

static void download_if_lacking(struct debug_files *debug_files, const struct mention *mention)
{
    SCOPED_ARENA(arena);
    if (debug_downloads_is_due(debug_files->downloads, mention->build_id) &&
        stored_level(debug_files, &arena, mention->build_id) < DEBUG_LINES)
        debug_downloads_add(debug_files->downloads, mention->build_id, mention->name);
}

static void run_finder(void *job, void *context)
{
    struct mention *mention = job;
    struct debug_files *debug_files = context;
    if (!debug_files->cancelled)
        find_installed(debug_files, mention);
    if (!debug_files->cancelled && debug_files->downloads)
        download_if_lacking(debug_files, mention);
    g_free(mention->build_id);
    g_free(mention->name);
    g_free(mention);
}

static bool is_due(struct debug_files *debug_files, const struct module *module)
{
    int64_t now_us = g_get_monotonic_time();
    uint64_t digest = XXH3_64bits(module->build_id, module->build_id_size);
    g_mutex_lock(&debug_files->mutex);
    if (now_us >= debug_files->period_end_us) {
        g_hash_table_remove_all(debug_files->recent);
        debug_files->period_end_us = now_us + LOOK_PERIOD_US;
    }
    bool due = g_hash_table_size(debug_files->recent) < MAX_MENTIONS &&
               g_hash_table_add(debug_files->recent, GSIZE_TO_POINTER(digest));
    g_mutex_unlock(&debug_files->mutex);
    return due;
}

void debug_files_mention(struct debug_files *debug_files, const struct module *module)
{
    if (module->build_id_size == 0 || !is_due(debug_files, module) ||
        g_thread_pool_unprocessed(debug_files->finder) >= MAX_MENTIONS)
        return;
    SCOPED_ARENA(arena);
    const char *name = module_file_name(module);
    struct mention *mention = g_new(struct mention, 1);
    *mention = (struct mention){g_strdup(text_hex(&arena, module->build_id, module->build_id_size)),
                                g_strdup(text_excerpt(&arena, name, strlen(name)))};
    g_thread_pool_push(debug_files->finder, mention, NULL);
}

struct debug_files *debug_files_create(struct store *store, const char *debug_dir,
                                       struct debuginfod *debuginfod)
{
    struct debug_files *debug_files = g_new0(struct debug_files, 1);
    debug_files->store = store;
    debug_files->debug_dir = g_strdup(debug_dir);
    debug_files->cache = block_cache_create();
    debug_files->tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    debug_files->recent = g_hash_table_new(NULL, NULL);
    g_mutex_init(&debug_files->mutex);
    if (debuginfod)
        debug_files->downloads =
            debug_downloads_create(debuginfod, &debug_files->cancelled, add_downloaded, debug_files);
    debug_files->finder = g_thread_pool_new(run_finder, debug_files, 1, TRUE, NULL);
    return debug_files;
}

void debug_files_cancel(struct debug_files *debug_files)
{
    debug_files->cancelled = true;
}

void debug_files_destroy(struct debug_files *debug_files)
{
    debug_files_cancel(debug_files);
    g_thread_pool_free(debug_files->finder, FALSE, TRUE);
    if (debug_files->downloads)
        debug_downloads_destroy(debug_files->downloads);
    g_mutex_clear(&debug_files->mutex);
    g_hash_table_unref(debug_files->recent);
    g_hash_table_unref(debug_files->tried);
    block_cache_destroy(debug_files->cache);
    g_free(debug_files->debug_dir);
    g_free(debug_files);
}

struct block_cache *debug_files_cache(const struct debug_files *debug_files)
{
    return debug_files->cache;
}
