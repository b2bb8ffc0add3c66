#include "debug/library.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/text.h"
#include "debug/indexer.h"
#include "debug/locate.h"

/* Every upload mentions the same builds, so each is looked for only this often. */
#define LOOK_PERIOD_US (5 * G_TIME_SPAN_SECOND)
/* Of the builds that wait, and of those that one period remembers. Others will be mentioned again. */
#define MAX_MENTIONS 16384

struct mention {
    char *build_id, *name;
};

struct library {
    struct store *store;
    char *debug_dir;
    struct block_cache *cache;
    atomic_bool cancelled;

    GThreadPool *finder; /* One thread, which takes struct mention. */
    GHashTable
        *tried; /* The finder's alone: the installed files that it has dealt with, as they then were. */

    GMutex mutex;       /* Guards the rest. */
    GHashTable *recent; /* Digests of the build ids mentioned in this period. */
    int64_t period_end_us;
};

static bool add_source(struct library *library, struct arena *arena, struct debug_source source,
                       const char *name, struct library_receipt *out, GError **error)
{
    struct debug_index index;
    struct cursor bytes;
    if (!indexer_run(arena, source, &library->cancelled, &index, &bytes, error))
        return false;
    out->warning = index.warning;
    out->file = (struct debug_file){.build_id = index.build_id,
                                    .name = name,
                                    .level = index.level,
                                    .function_count = (int64_t)index.function_count,
                                    .size_bytes = (int64_t)cursor_size(bytes),
                                    .code_bias = index.code_bias,
                                    .stored_ms = g_get_real_time() / 1000,
                                    .id = (int64_t)XXH3_64bits(bytes.at, cursor_size(bytes))};
    return store_put_debug_file(library->store, arena, &out->file, index.blocks, &out->stored, error);
}

bool library_add(struct library *library, struct arena *arena, int fd, size_t supplement_at, const char *name,
                 struct library_receipt *out, GError **error)
{
    return add_source(library, arena, (struct debug_source){.fd = fd, .supplement_at = supplement_at}, name,
                      out, error);
}

static bool has_all(struct library *library, struct arena *arena, const char *build_id)
{
    struct snapshot *snapshot;
    GArray *files;
    if (!snapshot_open(library->store, &snapshot, NULL))
        return false;
    bool listed = snapshot_list_debug_files(snapshot, arena, build_id, &files, NULL);
    snapshot_close(snapshot);
    const struct debug_file *file =
        listed && files->len > 0 ? &g_array_index(files, struct debug_file, 0) : NULL;
    return file && file->level == DEBUG_DWARF && file->code_bias != -1;
}

static void find_installed(struct library *library, const struct mention *mention)
{
    SCOPED_ARENA(arena);
    const char *path = locate_installed_path(&arena, library->debug_dir, mention->build_id);
    struct stat status;
    if (stat(path, &status) != 0)
        return;
    const char *version = arena_printf(&arena, "%s %" PRId64 " %" PRId64, mention->build_id,
                                       (int64_t)status.st_size, (int64_t)status.st_ctime);
    if (!g_hash_table_add(library->tried, g_strdup(version)) || has_all(library, &arena, mention->build_id))
        return;

    struct debug_source source = {.fd = -1, .debug_dir = library->debug_dir, .build_id = mention->build_id};
    struct library_receipt receipt;
    g_autoptr(GError) error = NULL;
    if (add_source(library, &arena, source, mention->name, &receipt, &error)) {
        if (*receipt.warning)
            log_line("%s: %s", path, receipt.warning);
    } else if (!library->cancelled) {
        log_line("cannot use %s: %s", path, error->message);
        if (error->code == FAILURE_UNAVAILABLE || error->code == FAILURE_STORAGE_FULL)
            g_hash_table_remove(library->tried, version);
    }
}

static void run_finder(void *job, void *context)
{
    struct mention *mention = job;
    struct library *library = context;
    if (!library->cancelled)
        find_installed(library, mention);
    g_free(mention->build_id);
    g_free(mention->name);
    g_free(mention);
}

static bool is_due(struct library *library, const struct module *module)
{
    int64_t now_us = g_get_monotonic_time();
    uint64_t digest = XXH3_64bits(module->build_id, module->build_id_size);
    g_mutex_lock(&library->mutex);
    if (now_us >= library->period_end_us) {
        g_hash_table_remove_all(library->recent);
        library->period_end_us = now_us + LOOK_PERIOD_US;
    }
    bool due = g_hash_table_size(library->recent) < MAX_MENTIONS &&
               g_hash_table_add(library->recent, GSIZE_TO_POINTER(digest));
    g_mutex_unlock(&library->mutex);
    return due;
}

void library_mention(struct library *library, const struct module *module)
{
    if (module->build_id_size == 0 || !is_due(library, module) ||
        g_thread_pool_unprocessed(library->finder) >= MAX_MENTIONS)
        return;
    SCOPED_ARENA(arena);
    const char *name = module_file_name(module);
    struct mention *mention = g_new(struct mention, 1);
    *mention = (struct mention){g_strdup(text_hex(&arena, module->build_id, module->build_id_size)),
                                g_strdup(text_excerpt(&arena, name, strlen(name)))};
    g_thread_pool_push(library->finder, mention, NULL);
}

struct library *library_create(struct store *store, const char *debug_dir)
{
    struct library *library = g_new0(struct library, 1);
    library->store = store;
    library->debug_dir = g_strdup(debug_dir);
    library->cache = block_cache_create();
    library->tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    library->recent = g_hash_table_new(NULL, NULL);
    g_mutex_init(&library->mutex);
    library->finder = g_thread_pool_new(run_finder, library, 1, TRUE, NULL);
    return library;
}

void library_cancel(struct library *library)
{
    library->cancelled = true;
}

void library_destroy(struct library *library)
{
    library_cancel(library);
    g_thread_pool_free(library->finder, FALSE, TRUE);
    g_mutex_clear(&library->mutex);
    g_hash_table_unref(library->recent);
    g_hash_table_unref(library->tried);
    block_cache_destroy(library->cache);
    g_free(library->debug_dir);
    g_free(library);
}

struct block_cache *library_cache(const struct library *library)
{
    return library->cache;
}
