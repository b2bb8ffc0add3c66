#include "run/debug_sender.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/debug_upload.h"
#include "import/formats.h"
#include "run/messages.h"
#include "run/preload.h"

/* A build under the launcher can run any number of programs. Later ones are passed over. */
#define MAX_MODULES 10000

struct candidate {
    char *path;
    char *build_id; /* In hexadecimal. */
    int held;       /* Once it is current, its descriptor in the table, or 0. */
};

struct debug_sender {
    struct arena arena;
    struct client *client;

    GMutex lock; /* Of all below. */
    GCond changed;
    GHashTable *seen; /* Build ids, in hexadecimal. */
    GHashTable *held; /* Descriptors by those, until they are sent. */
    GQueue waiting;
    struct candidate *current;
    GArray *sent; /* The names that have yet to be announced. */
    bool has_complained, is_finished;
};

static bool is_wanted(const struct module *module)
{
    return module->build_id_size && !preload_is_agent(module->path);
}

static bool is_systems(const char *path)
{
    return g_str_has_prefix(path, "/usr/lib") || g_str_has_prefix(path, "/lib");
}

/* The user's own code goes first, since there may not be time for all. */
static void enqueue(struct debug_sender *sender, const struct module *module)
{
    SCOPED_ARENA(arena);
    const char *build_id = text_hex(&arena, module->build_id, module->build_id_size);
    bool can_find = g_path_is_absolute(module->path) || g_hash_table_contains(sender->held, build_id);
    if (!can_find || g_hash_table_size(sender->seen) >= MAX_MODULES ||
        !g_hash_table_add(sender->seen, g_strdup(build_id)))
        return;
    struct candidate *candidate = g_new(struct candidate, 1);
    *candidate = (struct candidate){g_strdup(module->path), g_strdup(build_id), 0};
    if (is_systems(module->path))
        g_queue_push_tail(&sender->waiting, candidate);
    else
        g_queue_push_head(&sender->waiting, candidate);
    g_cond_broadcast(&sender->changed);
}

static const char *path_of_descriptor(struct arena *arena, int file)
{
    return arena_printf(arena, "/proc/self/fd/%d", file);
}

static void close_held(void *file)
{
    close(GPOINTER_TO_INT(file));
}

void debug_sender_hold(void *context, int file)
{
    struct debug_sender *sender = context;
    SCOPED_ARENA(arena);
    struct elf_file elf;
    if (!elf_file_open(&arena, path_of_descriptor(&arena, file), &elf, NULL) || elf.level != DEBUG_DWARF)
        return;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    /* Most descriptors are left for agents' connections. */
    if (g_hash_table_contains(sender->held, elf.build_id) ||
        g_hash_table_contains(sender->seen, elf.build_id) ||
        g_hash_table_size(sender->held) >= sysconf(_SC_OPEN_MAX) / 4)
        return;
    int copy = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy >= 0)
        g_hash_table_insert(sender->held, g_strdup(elf.build_id), GINT_TO_POINTER(copy));
}

void debug_sender_note(void *context, GBytes *upload)
{
    struct debug_sender *sender = context;
    SCOPED_ARENA(arena);
    g_autoptr(GError) error = NULL;
    struct import import = {0};
    size_t size_bytes;
    const char *body = g_bytes_get_data(upload, &size_bytes);
    if (!native_read(&arena, cursor_over(body, size_bytes), &(struct hints){0}, &import, &error))
        return;
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    for (size_t i = 0; i < import.profile.stacks->module_count; i++)
        if (is_wanted(&import.profile.stacks->modules[i]))
            enqueue(sender, &import.profile.stacks->modules[i]);
}

static struct candidate *claim(struct debug_sender *sender)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    while (sender->is_finished || !sender->waiting.length)
        g_cond_wait(&sender->changed, &sender->lock);
    sender->current = g_queue_pop_head(&sender->waiting);
    sender->current->held = GPOINTER_TO_INT(g_hash_table_lookup(sender->held, sender->current->build_id));
    return sender->current;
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
    struct candidate *done = g_steal_pointer(&sender->current);
    if (was_sent) {
        const char *name = arena_text(&sender->arena, basename(done->path));
        g_array_append_val(sender->sent, name);
    }
    if (error && !sender->has_complained)
        say("cannot send the debug information of %s: %s", done->path, error->message);
    sender->has_complained |= error != NULL;
    /* The next upload that mentions it is then another try. */
    g_hash_table_remove(error && error->code == FAILURE_UNAVAILABLE ? sender->seen : sender->held,
                        done->build_id);
    if (!sender->waiting.length)
        announce(sender);
    g_free(done->build_id);
    g_free(done->path);
    g_free(done);
    g_cond_broadcast(&sender->changed);
}

static _Noreturn void *debug_sender_run(void *context)
{
    for (struct debug_sender *sender = context;;) {
        const struct candidate *candidate = claim(sender);
        SCOPED_ARENA(arena);
        const char *spare = candidate->held ? path_of_descriptor(&arena, candidate->held) : NULL;
        g_autoptr(GError) error = NULL;
        bool was_sent;
        bool is_done = debug_upload_offer(sender->client, candidate->path, spare, candidate->build_id,
                                          &was_sent, &error);
        settle(sender, is_done && was_sent, error);
    }
}

struct debug_sender *debug_sender_create(const char *server, GError **error)
{
    struct debug_sender *sender = g_new0(struct debug_sender, 1);
    g_mutex_init(&sender->lock);
    g_cond_init(&sender->changed);
    sender->seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sender->held = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_held);
    sender->sent = arena_array(&sender->arena, sizeof(const char *));
    sender->client = client_create(&sender->arena, server, error);
    return sender->client && g_thread_try_new("debug-sender", debug_sender_run, sender, error) ? sender
                                                                                               : NULL;
}

static void say_unfinished(struct debug_sender *sender)
{
    SCOPED_ARENA(arena);
    GString *paths = arena_string(&arena);
    if (sender->current)
        g_queue_push_head(&sender->waiting, sender->current);
    for (const GList *link = sender->waiting.head; link; link = link->next) {
        const struct candidate *candidate = link->data;
        if (!is_systems(candidate->path))
            g_string_append_printf(paths, " %s", shell_word(&arena, candidate->path));
    }
    if (paths->len)
        say("there was no time left for debug information; to send it: emberline symbols --url %s%s",
            shell_word(&arena, client_server(sender->client)), paths->str);
}

void debug_sender_finish(struct debug_sender *sender, int64_t deadline_us)
{
    g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&sender->lock);
    while ((sender->current || sender->waiting.length) &&
           g_cond_wait_until(&sender->changed, &sender->lock, deadline_us))
        continue;
    sender->is_finished = true;
    announce(sender);
    say_unfinished(sender);
}
