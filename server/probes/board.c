#include "probes/board.h"

#include <string.h>
#include <xxhash.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "probe_protocol.h"

#define ROUND_US (G_TIME_SPAN_SECOND / 2)
#define ID_BITS 48

/* Locks one of the board's mutexes until the end of the block. */
#define HOLD(board, name)                                                                                    \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) held_##name = g_mutex_locker_new(&(board)->name)

struct entry {
    struct arena arena;
    struct probe probe;
    struct matchers *matchers;
    GHashTable *revisions; /* The last noted of each process. Both are numbers in place of pointers. */
};

/* Outcomes on their way to the store. */
struct pending {
    struct arena arena;
    GArray *outcomes; /* NULL if there are none. */
};

struct probe_board {
    struct store *store;
    GThread *thread;
    GAsyncQueue *stop_queue; /* Anything in it ends the thread. */
    GMutex changing;         /* Held from reading the store's probes until `entries` has them. */
    GMutex flushing;         /* Held from taking the pending outcomes until they are stored. */

    GMutex mutex;       /* Guards the rest. */
    GPtrArray *entries; /* NULL until the store has been read. */
    struct pending pending;
};

static struct probe copy_probe(struct arena *arena, struct probe probe)
{
    probe.service = arena_text(arena, probe.service);
    probe.match = arena_text(arena, probe.match);
    probe.function = arena_text(arena, probe.function);
    probe.values = arena_text(arena, probe.values);
    return probe;
}

static void entry_destroy(void *object)
{
    arena_clear(&((struct entry *)object)->arena);
    g_free(object);
}

static struct entry *entry_create(const struct probe *probe)
{
    struct entry *entry = g_new0(struct entry, 1);
    entry->probe = copy_probe(&entry->arena, *probe);
    entry->revisions = arena_hash_table(&entry->arena, NULL, NULL);
    g_autoptr(GError) error = NULL;
    if (!matchers_parse(&entry->arena, probe->match, &entry->matchers, &error))
        log_line("the probe of %s goes to no process: %s", probe->function, error->message);
    return entry;
}

/* Takes the probe's entry out of the old ones if it has not changed, and otherwise makes one. */
static struct entry *take_entry(GPtrArray *old, const struct probe *probe)
{
    for (guint i = 0; old && i < old->len; i++) {
        const struct entry *entry = old->pdata[i];
        if (entry->probe.id == probe->id && entry->probe.changed_ms == probe->changed_ms)
            return g_ptr_array_steal_index_fast(old, i);
    }
    return entry_create(probe);
}

static void replace_entries(struct probe_board *board, const GArray *probes)
{
    HOLD(board, mutex);
    g_autoptr(GPtrArray) old = board->entries;
    board->entries = g_ptr_array_new_with_free_func(entry_destroy);
    for (size_t i = 0; i < probes->len; i++)
        g_ptr_array_add(board->entries, take_entry(old, &g_array_index(probes, struct probe, i)));
}

static bool read_probes(struct probe_board *board, struct arena *arena, GArray **out, GError **error)
{
    struct snapshot *snapshot;
    if (!snapshot_open(board->store, &snapshot, error))
        return false;
    bool is_read = snapshot_list_probes(snapshot, arena, time_now_ms(), out, error);
    snapshot_close(snapshot);
    return is_read;
}

static bool reload(struct probe_board *board, GError **error)
{
    SCOPED_ARENA(arena);
    HOLD(board, changing);
    GArray *probes;
    if (!read_probes(board, &arena, &probes, error))
        return false;
    replace_entries(board, probes);
    return true;
}

/* Changes */

static bool check_room(const GArray *probes, const struct probe *added, GError **error)
{
    SCOPED_ARENA(arena);
    const char *service = added->service;
    size_t count = 0, values = probe_list_values(&arena, added)->len;
    for (size_t i = 0; i < probes->len; i++) {
        const struct probe *probe = &g_array_index(probes, struct probe, i);
        if (strcmp(probe->service, service) == 0) {
            count++;
            values += probe_list_values(&arena, probe)->len;
        }
    }
    if (values > MAX_PROBE_VALUES_PER_SERVICE)
        return FAIL(error, FAILURE_CONFLICT,
                    "values: the probes of %s would have more than the limit of %d; end one first", service,
                    MAX_PROBE_VALUES_PER_SERVICE);
    if (count >= PROBE_MAX_PER_SERVICE)
        return FAIL(error, FAILURE_CONFLICT, "service: %s has %d probes, which is the limit; end one first",
                    service, PROBE_MAX_PER_SERVICE);
    return probes->len < MAX_PROBES ||
           FAIL(error, FAILURE_CONFLICT, "the server has %d probes, which is the limit; end one first",
                MAX_PROBES);
}

/* Stores the probe at `index`, which has been changed, and puts them all in force. */
static bool commit(struct probe_board *board, GArray *probes, size_t index, GError **error)
{
    struct probe *probe = &g_array_index(probes, struct probe, index);
    probe->changed_ms = MAX(time_now_ms(), probe->changed_ms + 1);
    if (!store_put_probe(board->store, probe, error))
        return false;
    replace_entries(board, probes);
    return true;
}

static int64_t draw_id(void)
{
    return (int64_t)(((uint64_t)g_random_int() << 32 | g_random_int()) >> (64 - ID_BITS)) | 1;
}

bool probe_board_add(struct probe_board *board, struct probe *probe, GError **error)
{
    SCOPED_ARENA(arena);
    HOLD(board, changing);
    GArray *probes;
    if (!read_probes(board, &arena, &probes, error))
        return false;
    size_t index = 0;
    while (index < probes->len && !probes_ask_the_same(&g_array_index(probes, struct probe, index), probe))
        index++;
    if (index == probes->len) {
        if (!check_room(probes, probe, error))
            return false;
        probe->id = draw_id();
        g_array_append_vals(probes, probe, 1);
    }
    struct probe *stored = &g_array_index(probes, struct probe, index);
    stored->until_ms = probe->until_ms;
    probe->id = stored->id;
    return commit(board, probes, index, error);
}

bool probe_board_end(struct probe_board *board, int64_t id, GError **error)
{
    SCOPED_ARENA(arena);
    HOLD(board, changing);
    GArray *probes;
    if (!read_probes(board, &arena, &probes, error))
        return false;
    for (size_t i = 0; i < probes->len; i++) {
        if (g_array_index(probes, struct probe, i).id == id) {
            g_array_index(probes, struct probe, i).until_ms = 0;
            return commit(board, probes, i, error);
        }
    }
    return FAIL(error, FAILURE_NOT_FOUND, "there is no probe %s; it may have expired",
                probe_id_format(&arena, id));
}

/* Uploads */

static int64_t hash_process(struct arena *arena, const struct probe_sender *sender)
{
    GString *text = g_string_append(arena_string(arena), sender->process->program);
    labels_serialize(sender->labels, g_string_append_c(text, '\n'));
    return (int64_t)XXH3_64bits_withSeed(text->str, text->len, sender->process->pid);
}

static const Ember__ProbeOutcome *find_outcome(const Ember__Process *process, int64_t id)
{
    for (size_t i = 0; i < MIN(process->n_outcomes, PROBE_MAX_PER_SERVICE); i++)
        if (process->outcomes[i]->id == (uint64_t)id && (unsigned)process->outcomes[i]->state < PROBE_STATES)
            return process->outcomes[i];
    return NULL;
}

static const char *printable_start(struct arena *arena, const char *text, size_t most_bytes)
{
    return text_printable(arena, arena_copy(arena, text, strnlen(text, most_bytes)));
}

static void add_pending(struct pending *pending, struct probe_outcome outcome)
{
    outcome.host = arena_text(&pending->arena, outcome.host);
    outcome.program = printable_start(&pending->arena, outcome.program, MAX_NAME_BYTES);
    outcome.detail = printable_start(&pending->arena, outcome.detail, PROBE_MAX_DETAIL_BYTES);
    if (!pending->outcomes)
        pending->outcomes = arena_array(&pending->arena, sizeof outcome);
    g_array_append_val(pending->outcomes, outcome);
}

/* A process that says nothing of a probe is waiting for it, unless it will never act on the reply. */
static void note_outcome(struct probe_board *board, struct entry *entry, const struct probe_sender *sender,
                         int64_t hash)
{
    const Ember__Process *process = sender->process;
    const Ember__ProbeOutcome *said = find_outcome(process, entry->probe.id);
    int64_t revision = (int64_t)MIN(process->revision, INT64_MAX);
    void *last = NULL;
    bool is_listed = g_hash_table_lookup_extended(entry->revisions, GSIZE_TO_POINTER(hash), NULL, &last);
    if (is_listed ? revision <= (int64_t)GPOINTER_TO_SIZE(last)
                  : g_hash_table_size(entry->revisions) >= MAX_PROBE_OUTCOMES)
        return;
    if (!said && (process->has_ended ? !is_listed || !process->pid : !sender->hears_reply))
        return;
    g_hash_table_insert(entry->revisions, GSIZE_TO_POINTER(hash), GSIZE_TO_POINTER(revision));
    add_pending(&board->pending,
                (struct probe_outcome){entry->probe.id, hash, revision, time_now_ms(),
                                       said ? said->state : EMBER__PROBE_STATE__PROBE_STATE_WAITING,
                                       process->has_ended, process->pid, labels_get(sender->labels, "host"),
                                       process->program, said ? said->detail : ""});
}

static bool is_for(const struct entry *entry, const struct probe_sender *sender, int64_t now_ms)
{
    bool matches;
    return entry->probe.until_ms > now_ms && strcmp(entry->probe.service, sender->service) == 0 &&
           entry->matchers && matchers_test(entry->matchers, sender->labels, &matches, NULL) && matches;
}

GArray *probe_board_meet(struct probe_board *board, struct arena *arena, const struct probe_sender *sender)
{
    GArray *found = arena_array(arena, sizeof(struct probe));
    int64_t now_ms = time_now_ms(), hash = 0;
    HOLD(board, mutex);
    if (!board->entries)
        return NULL;
    /* Two servers that each add a probe at once may pass the limit. */
    for (size_t i = 0; i < board->entries->len && found->len < PROBE_MAX_PER_SERVICE; i++) {
        struct entry *entry = board->entries->pdata[i];
        if (!is_for(entry, sender, now_ms))
            continue;
        hash = hash ? hash : hash_process(arena, sender);
        note_outcome(board, entry, sender, hash);
        struct probe copy = copy_probe(arena, entry->probe);
        g_array_append_val(found, copy);
    }
    return found;
}

/* After a failure, each process's next upload brings its outcomes again. */
bool probe_board_flush(struct probe_board *board, GError **error)
{
    HOLD(board, flushing);
    g_mutex_lock(&board->mutex);
    struct pending pending = board->pending;
    board->pending = (struct pending){0};
    g_mutex_unlock(&board->mutex);

    bool is_stored = !pending.outcomes || store_put_probe_outcomes(board->store, pending.outcomes, error);
    arena_clear(&pending.arena);

    HOLD(board, mutex);
    for (size_t i = 0; !is_stored && i < board->entries->len; i++)
        g_hash_table_remove_all(((struct entry *)board->entries->pdata[i])->revisions);
    return is_stored;
}

/* The thread */

static bool needs_reload(struct probe_board *board)
{
    HOLD(board, mutex);
    return !board->entries || store_is_shared(board->store);
}

static void *run_board(void *context)
{
    struct probe_board *board = context;
    for (bool is_last = false, was_failing = false; !is_last;) {
        is_last = g_async_queue_timeout_pop(board->stop_queue, ROUND_US);
        g_autoptr(GError) error = NULL;
        bool is_failing =
            !probe_board_flush(board, &error) || (!is_last && needs_reload(board) && !reload(board, &error));
        if (is_failing && !was_failing)
            log_line("cannot keep up with probes, and will keep trying: %s", error->message);
        was_failing = is_failing;
    }
    return NULL;
}

struct probe_board *probe_board_create(struct store *store)
{
    struct probe_board *board = g_new(struct probe_board, 1);
    *board = (struct probe_board){store, .stop_queue = g_async_queue_new()};
    g_mutex_init(&board->changing);
    g_mutex_init(&board->flushing);
    g_mutex_init(&board->mutex);
    reload(board, NULL); /* If it fails, the thread tries again. */
    board->thread = g_thread_new("probes", run_board, board);
    return board;
}

void probe_board_destroy(struct probe_board *board)
{
    g_async_queue_push(board->stop_queue, board);
    g_thread_join(board->thread);
    g_async_queue_unref(board->stop_queue);
    g_clear_pointer(&board->entries, g_ptr_array_unref);
    g_mutex_clear(&board->mutex);
    g_mutex_clear(&board->flushing);
    g_mutex_clear(&board->changing);
    g_free(board);
}
