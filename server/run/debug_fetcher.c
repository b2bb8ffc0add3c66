#include "run/debug_fetcher.h"

#include <fcntl.h>
#include <launch.h> /* schema's, not the one in this folder */
#include <unistd.h>

#include "run/debug_cache.h"
#include "run/messages.h"
#include "run/preload.h"

#define RETRY_PAUSE_US (70 * G_TIME_SPAN_SECOND)
/* Some distributions set DEBUGINFOD_URLS for everyone, whether or not the server can be reached. */
#define LONGEST_SILENCE_US G_TIME_SPAN_SECOND

struct debug_fetcher {
    struct arena arena;
    struct debug_cache cache;
    struct debug_sender *sender;
    _Atomic int64_t heard_us; /* When bytes last came, or it last had nothing to wait for. */

    GMutex lock; /* Of all below. */
    GCond changed;
    GQueue waiting; /* Of host_modules. The first stays while it is fetched. */
    GQueue failed;  /* Those that are to be tried again, at `retry_us`. */
    int64_t retry_us;
    bool has_complained, is_finished;
};

void debug_fetcher_add(struct debug_fetcher *fetcher, const struct host_module *module)
{
    if (!g_path_is_absolute(module->path) || preload_is_agent(module->path))
        return;
    struct host_module *copy = host_module_create(fcntl(module->file, F_DUPFD_CLOEXEC, 0), module);
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fetcher->lock);
    if (!fetcher->waiting.length)
        fetcher->heard_us = g_get_monotonic_time();
    g_queue_push_tail(&fetcher->waiting, copy);
    g_cond_broadcast(&fetcher->changed);
}

static const struct host_module *await_first(struct debug_fetcher *fetcher)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fetcher->lock);
    while (!fetcher->waiting.length) {
        if (!fetcher->failed.length) {
            g_cond_wait(&fetcher->changed, &fetcher->lock);
        } else if (!g_cond_wait_until(&fetcher->changed, &fetcher->lock, fetcher->retry_us)) {
            while (fetcher->failed.length)
                g_queue_push_tail(&fetcher->waiting, g_queue_pop_head(&fetcher->failed));
        }
    }
    return g_queue_peek_head(&fetcher->waiting);
}

static void settle_first(struct debug_fetcher *fetcher, const GError *error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fetcher->lock);
    struct host_module *done = g_queue_pop_head(&fetcher->waiting);
    bool is_trouble = error && error->code != FAILURE_NOT_FOUND;
    if (is_trouble && !fetcher->has_complained && !fetcher->is_finished)
        say("cannot download the debug information of %s: %s", done->path, error->message);
    fetcher->has_complained |= is_trouble;
    fetcher->heard_us = g_get_monotonic_time();
    if (is_trouble && (error->code == FAILURE_UNAVAILABLE || error->code == FAILURE_TOO_COSTLY)) {
        g_queue_push_tail(&fetcher->failed, done);
        fetcher->retry_us = fetcher->heard_us + RETRY_PAUSE_US;
    } else {
        host_module_destroy(done);
    }
    g_cond_broadcast(&fetcher->changed);
}

static void fetch_if_lacking(struct debug_fetcher *fetcher, const struct host_module *module, GError **error)
{
    if (host_dwarf_exists(module) || !debug_cache_fetch(&fetcher->cache, module->build_id, error) ||
        !fetcher->sender)
        return;
    struct host_module copy = *module;
    copy.file = fcntl(module->file, F_DUPFD_CLOEXEC, 0);
    debug_sender_add(fetcher->sender, &copy);
}

static _Noreturn void *debug_fetcher_run(void *context)
{
    for (struct debug_fetcher *fetcher = context;;) {
        g_autoptr(GError) error = NULL;
        fetch_if_lacking(fetcher, await_first(fetcher), &error);
        settle_first(fetcher, error);
    }
}

static bool note_progress(void *fetcher, bool has_new_bytes)
{
    if (has_new_bytes)
        ((struct debug_fetcher *)fetcher)->heard_us = g_get_monotonic_time();
    return true;
}

struct debug_fetcher *debug_fetcher_create(struct debug_sender *sender, GError **error)
{
    struct debug_fetcher *fetcher = g_new0(struct debug_fetcher, 1);
    fetcher->sender = sender;
    g_mutex_init(&fetcher->lock);
    g_cond_init(&fetcher->changed);
    if (!debug_cache_open(&fetcher->arena, &fetcher->cache, error))
        return NULL;
    debuginfod_watch(fetcher->cache.debuginfod, note_progress, fetcher);
    return g_thread_try_new(LAUNCHERS_PREFIX "download", debug_fetcher_run, fetcher, error) ? fetcher : NULL;
}

void debug_fetcher_finish(struct debug_fetcher *fetcher, int64_t deadline_us)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&fetcher->lock);
    while (fetcher->waiting.length) {
        int64_t until_us = MIN(deadline_us, fetcher->heard_us + LONGEST_SILENCE_US);
        if (g_get_monotonic_time() >= until_us)
            break;
        g_cond_wait_until(&fetcher->changed, &fetcher->lock, until_us);
    }
    fetcher->is_finished = true;

    SCOPED_ARENA(arena);
    GString *paths = arena_string(&arena);
    for (const GList *link = fetcher->waiting.head; link; link = link->next)
        g_string_append_printf(paths, " %s", shell_word(&arena, ((struct host_module *)link->data)->path));
    if (paths->len && fetcher->sender)
        say("there was no time left for debuginfod; to get the names: emberline symbols --url %s%s",
            shell_word(&arena, debug_sender_server(fetcher->sender)), paths->str);
}
