#include "run/debug_sender.h"

#include <launch.h> /* schema's, not the one in this folder */
#include <string.h>

#include "base/text.h"
#include "run/messages.h"
#include "run/preload.h"

#define RETRY_PAUSE_US (10 * G_USEC_PER_SEC)

struct debug_sender {
    struct arena arena;
    struct client *client;

    GMutex lock; /* Of all below. */
    GCond changed;
    GQueue waiting; /* Of host_modules. */
    struct host_module *current;
    GArray *sent;      /* The names that have yet to be announced. */
    int64_t resume_us; /* After the server has failed. */
    bool has_complained, is_finishing, is_finished;
};

static bool is_systems(const char *path)
{
    return g_str_has_prefix(path, "/usr/lib") || g_str_has_prefix(path, "/lib");
}

/* The user's own code goes first, since there may not be time for all. */
static void enqueue(struct debug_sender *sender, struct host_module *module)
{
    if (is_systems(module->path))
        g_queue_push_tail(&sender->waiting, module);
    else
        g_queue_push_head(&sender->waiting, module);
}

void debug_sender_add(struct debug_sender *sender, const struct host_module *module)
{
    struct host_module *copy = host_module_create(module->file, module);
    if (preload_is_agent(copy->path)) {
        host_module_destroy(copy);
        return;
    }
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    enqueue(sender, copy);
    g_cond_broadcast(&sender->changed);
}

static const struct host_module *claim(struct debug_sender *sender)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    while (!sender->is_finishing && g_cond_wait_until(&sender->changed, &sender->lock, sender->resume_us))
        continue;
    while (sender->is_finished || !sender->waiting.length)
        g_cond_wait(&sender->changed, &sender->lock);
    return sender->current = g_queue_pop_head(&sender->waiting);
}

static void announce(struct debug_sender *sender)
{
    SCOPED_ARENA(arena);
    if (sender->sent->len)
        say("sent the debug information of %s (--no-symbols turns this off)",
            text_list(&arena, sender->sent));
    g_array_set_size(sender->sent, 0);
}

static void settle(struct debug_sender *sender, bool was_sent, const GError *error)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    if (sender->is_finished)
        return;
    struct host_module *done = g_steal_pointer(&sender->current);
    if (was_sent) {
        const char *name = arena_text(&sender->arena, basename(done->path));
        g_array_append_val(sender->sent, name);
    }
    if (error && !sender->has_complained)
        say("cannot send the debug information of %s: %s", done->path, error->message);
    sender->has_complained |= error != NULL;
    if (error && error->code == FAILURE_UNAVAILABLE && !sender->is_finishing) {
        g_queue_push_tail(&sender->waiting, done);
        sender->resume_us = g_get_monotonic_time() + RETRY_PAUSE_US;
    } else {
        host_module_destroy(done);
    }
    if (!sender->waiting.length)
        announce(sender);
    g_cond_broadcast(&sender->changed);
}

/* A file whose DWARF is split would get no further than "lines", however often it was sent. */
static bool server_lacks(struct client *client, const char *build_id, GError **error)
{
    g_autofree char *target = g_strdup_printf("symbols/%s?at_least=lines", build_id);
    g_autoptr(GError) refusal = NULL;
    if (client_get(client, target, &refusal))
        return false;
    if (refusal->code == FAILURE_NOT_FOUND)
        return true;
    g_propagate_error(error, g_steal_pointer(&refusal));
    return false;
}

/* Most modules have no DWARF here, and the server is asked nothing about those. But one with an installed
 * debug file is in every run, so asking first spares the end of each a parse. */
static bool send_if_wanted(struct client *client, const struct host_module *module, GError **error)
{
    SCOPED_ARENA(arena);
    struct debug_body body;
    bool asks_first = host_dwarf_is_installed(module->build_id);
    return (!asks_first || server_lacks(client, module->build_id, error)) &&
           host_dwarf_find(&arena, module, &body) &&
           (asks_first || server_lacks(client, module->build_id, error)) &&
           debug_upload_post(client, &body, module->path, error);
}

static _Noreturn void *debug_sender_run(void *context)
{
    for (struct debug_sender *sender = context;;) {
        g_autoptr(GError) error = NULL;
        bool was_sent = send_if_wanted(sender->client, claim(sender), &error);
        settle(sender, was_sent, error);
    }
}

struct debug_sender *debug_sender_create(const char *server, GError **error)
{
    struct debug_sender *sender = g_new0(struct debug_sender, 1);
    g_mutex_init(&sender->lock);
    g_cond_init(&sender->changed);
    sender->sent = arena_array(&sender->arena, sizeof(const char *));
    sender->client = client_create(&sender->arena, server, error);
    return sender->client && g_thread_try_new(LAUNCHERS_PREFIX "symbols", debug_sender_run, sender, error)
               ? sender
               : NULL;
}

const char *debug_sender_server(const struct debug_sender *sender)
{
    return client_server(sender->client);
}

static void say_unfinished(struct debug_sender *sender)
{
    SCOPED_ARENA(arena);
    GString *paths = arena_string(&arena);
    if (sender->current)
        g_queue_push_head(&sender->waiting, sender->current);
    for (const GList *link = sender->waiting.head; link; link = link->next) {
        const struct host_module *module = link->data;
        if (!is_systems(module->path))
            g_string_append_printf(paths, " %s", shell_word(&arena, module->path));
    }
    if (paths->len)
        say("there was no time left for debug information; to send it: emberline symbols --url %s%s",
            shell_word(&arena, client_server(sender->client)), paths->str);
}

void debug_sender_finish(struct debug_sender *sender, int64_t deadline_us)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    sender->is_finishing = true;
    g_cond_broadcast(&sender->changed);
    while ((sender->current || sender->waiting.length) &&
           g_cond_wait_until(&sender->changed, &sender->lock, deadline_us))
        continue;
    sender->is_finished = true;
    announce(sender);
    say_unfinished(sender);
}
