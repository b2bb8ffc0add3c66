#include "store/store.h"

#include "base/memory.h"
#include "store/backend.h"
#include "store/vector.h"

struct store {
    struct database *database;
    struct dictionary_cache *dictionaries;
    GThread *thread;

    GMutex mutex; /* Guards the rest. */
    GCond has_work, has_room;
    GQueue queue;
    size_t queued_bytes; /* Of the records that are not yet done. */
    struct store_stats stats;
    bool closing;
};

/* A group takes the records that have arrived, up to a limit that bounds how long the first one waits. */
struct commit_group {
    struct store *store;
    struct record **records;
    size_t count;
};

/* NULL if the queue is empty. With `wait`, that happens only once the store is closing. */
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
    if (store->database->backend->measure)
        store->database->backend->measure(store->database, &stats);
    return stats;
}

static void finish_group(struct store *store, struct record **group, size_t count, const GError *error)
{
    size_t size_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct append *append = group[i]->append;
        /* This replaces an append's own error too, which may have come from rows that were rolled back. */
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

/* Called only after a commit of several records, so a lone client never waits. */
static void wait_for_more_records(struct store *store, int64_t began_us)
{
    const struct backend *backend = store->database->backend;
    for (size_t period = 1, before = 0; period <= backend->max_periods; period++) {
        int64_t early_us = began_us + (int64_t)period * backend->busy_period_us - g_get_monotonic_time();
        if (early_us > 0)
            g_usleep(early_us);
        size_t length = queue_length(store);
        if (length == before || length >= backend->target_group_size)
            return;
        before = length;
    }
}

struct record *commit_group_next(struct commit_group *group)
{
    if (group->count == group->store->database->backend->max_group_size)
        return NULL;
    if (group->count > 0)
        group->records[group->count] = next_record(group->store, false);
    return group->records[group->count] ? group->records[group->count++] : NULL;
}

static void *write_groups(void *context)
{
    struct store *store = context;
    const struct backend *backend = store->database->backend;
    SCOPED_ARENA(arena);
    struct record **records = ARENA_NEW(&arena, struct record *, backend->max_group_size);
    while ((records[0] = next_record(store, true))) {
        int64_t began_us = g_get_monotonic_time();
        struct commit_group group = {store, records, 0};
        g_autoptr(GError) error = NULL;
        bool committed = backend->write(store->database, &group, &error);
        finish_group(store, records, group.count, committed ? NULL : error);
        if (group.count > 1)
            wait_for_more_records(store, began_us);
    }
    return NULL;
}

void store_append(struct store *store, const struct profile *profile, struct append *append)
{
    struct record *record = record_create(store->dictionaries, profile, append);
    g_mutex_lock(&store->mutex);
    while (store->queued_bytes >= memory_limit(MEMORY_QUEUE))
        g_cond_wait(&store->has_room, &store->mutex);
    store->queued_bytes += record->arena.size_bytes;
    g_queue_push_tail(&store->queue, record);
    g_cond_signal(&store->has_work);
    g_mutex_unlock(&store->mutex);
}

struct database *store_database(const struct store *store)
{
    return store->database;
}

bool store_drop_service(struct store *store, const char *name, GError **error)
{
    bool found;
    dictionary_cache_close_service(store->dictionaries, name);
    return store->database->backend->drop_service(store->database, name, &found, error) &&
           (found || FAIL(error, FAILURE_NOT_FOUND, "there is no service \"%s\"", name));
}

bool store_is_remote(const char *location)
{
    return g_regex_match_simple("^[A-Za-z]+://", location, G_REGEX_RAW, 0);
}

bool store_open(const char *location, struct store_limits limits, struct store **out, GError **error)
{
    struct database *database;
    if (!(store_is_remote(location) ? clickhouse_open : sqlite_open)(location, limits, &database, error))
        return false;
    struct store *store = *out = g_new(struct store, 1);
    *store = (struct store){.database = database, .dictionaries = dictionary_cache_create()};
    g_mutex_init(&store->mutex);
    g_cond_init(&store->has_work);
    g_cond_init(&store->has_room);
    store->thread = g_thread_new("writer", write_groups, store);
    return true;
}

void store_close(struct store *store)
{
    g_mutex_lock(&store->mutex);
    store->closing = true;
    g_cond_signal(&store->has_work);
    g_mutex_unlock(&store->mutex);
    g_thread_join(store->thread);

    store->database->backend->close(store->database);
    dictionary_cache_destroy(store->dictionaries);
    g_cond_clear(&store->has_room);
    g_cond_clear(&store->has_work);
    g_mutex_clear(&store->mutex);
    g_free(store);
}
