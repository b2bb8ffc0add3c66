#include "store/dictionary_cache.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "base/memory.h"

#define FULL_DICTIONARY_BYTES (64 * MIB)
#define IDLE_US (15 * G_TIME_SPAN_MINUTE)
/* Loading history opens hour after hour. In a cache larger than this, past hours are closed sooner. */
#define SMALL_CACHE_BYTES (16 * MIB)
#define PAST_IDLE_US (2 * G_TIME_SPAN_SECOND)
#define PAST_AFTER_MS (2 * MINUTE_MS)

struct dictionary_cache {
    GMutex mutex;
    GHashTable *open;  /* By key; holds a reference to each. */
    GQueue by_recency; /* The last one used is at the head. */
    size_t size_bytes;
};

static void open_dictionary_clear(void *object)
{
    struct open_dictionary *open = object;
    dictionary_destroy(open->dictionary);
    arena_clear(&open->arena);
    g_mutex_clear(&open->mutex);
    g_free(open->key);
}

void open_dictionary_release(struct open_dictionary *open)
{
    g_atomic_rc_box_release_full(open, open_dictionary_clear);
}

struct dictionary_cache *dictionary_cache_create(void)
{
    struct dictionary_cache *cache = g_new0(struct dictionary_cache, 1);
    g_mutex_init(&cache->mutex);
    cache->open =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)open_dictionary_release);
    return cache;
}

void dictionary_cache_destroy(struct dictionary_cache *cache)
{
    g_hash_table_unref(cache->open);
    g_mutex_clear(&cache->mutex);
    g_free(cache);
}

static void close_dictionary(struct dictionary_cache *cache, struct open_dictionary *open)
{
    g_queue_unlink(&cache->by_recency, &open->recency);
    cache->size_bytes -= open->size_bytes;
    g_hash_table_remove(cache->open, open->key);
}

void dictionary_cache_close_service(struct dictionary_cache *cache, const char *service)
{
    g_mutex_lock(&cache->mutex);
    for (GList *link = cache->by_recency.head; link;) {
        struct open_dictionary *open = link->data;
        link = link->next;
        if (strcmp(strchr(open->key, ' ') + 1, service) == 0)
            close_dictionary(cache, open);
    }
    g_mutex_unlock(&cache->mutex);
}

static struct open_dictionary *acquire(struct dictionary_cache *cache, const char *key, int64_t from_ms)
{
    g_mutex_lock(&cache->mutex);
    struct open_dictionary *open = g_hash_table_lookup(cache->open, key);
    if (open) {
        g_queue_unlink(&cache->by_recency, &open->recency);
    } else {
        open = g_atomic_rc_box_alloc(sizeof *open);
        *open = (struct open_dictionary){.from_ms = from_ms,
                                         .until_ms = from_ms + DICTIONARY_SPAN_MS,
                                         .dictionary = dictionary_create(),
                                         .key = g_strdup(key),
                                         .recency.data = open};
        g_mutex_init(&open->mutex);
        g_hash_table_insert(cache->open, open->key, open);
    }
    open->used_us = g_get_monotonic_time();
    g_queue_push_head_link(&cache->by_recency, &open->recency);
    g_atomic_rc_box_acquire(open);
    g_mutex_unlock(&cache->mutex);
    return open;
}

static bool has_to_close(const struct dictionary_cache *cache, const struct open_dictionary *open,
                         int64_t now_us)
{
    int64_t idle_us = now_us - open->used_us;
    if (cache->size_bytes > memory_limit(MEMORY_DICTIONARIES))
        return true;
    if (open->until_ms + PAST_AFTER_MS < time_now_ms() && cache->size_bytes > SMALL_CACHE_BYTES)
        return cache->size_bytes > FULL_DICTIONARY_BYTES || idle_us >= PAST_IDLE_US;
    return idle_us >= IDLE_US;
}

/* Notes how the dictionary has grown, and closes what no longer fits. */
static void note_size(struct dictionary_cache *cache, struct open_dictionary *open, size_t size_bytes)
{
    g_mutex_lock(&cache->mutex);
    /* Another thread may have closed it meanwhile, or have noted a later size. */
    if (g_hash_table_lookup(cache->open, open->key) == open && size_bytes > open->size_bytes) {
        cache->size_bytes += size_bytes - open->size_bytes;
        open->size_bytes = size_bytes;
        if (size_bytes > FULL_DICTIONARY_BYTES)
            close_dictionary(cache, open);
    }
    struct open_dictionary *oldest;
    while ((oldest = g_queue_peek_tail(&cache->by_recency)) && has_to_close(cache, oldest, open->used_us))
        close_dictionary(cache, oldest);
    g_mutex_unlock(&cache->mutex);
}

struct open_dictionary *dictionary_cache_add(struct dictionary_cache *cache, const struct profile *profile,
                                             struct arena *arena, struct renumbering *numbers)
{
    int64_t from_ms = profile->start_ms - profile->start_ms % DICTIONARY_SPAN_MS;
    struct open_dictionary *open =
        acquire(cache, arena_printf(arena, "%" PRId64 " %s", from_ms, profile->service), from_ms);
    g_mutex_lock(&open->mutex);
    int64_t id = profile->stacks->id;
    if (!id || id != open->last_stacks_id)
        open->last_numbers = dictionary_add(open->dictionary, profile->stacks, id ? &open->arena : arena);
    open->last_stacks_id = id;
    *numbers = open->last_numbers;
    size_t size_bytes = dictionary_size_bytes(open->dictionary) + open->arena.size_bytes;
    g_mutex_unlock(&open->mutex);
    note_size(cache, open, size_bytes);
    return open;
}

struct cursor open_dictionary_take_chunk(struct open_dictionary *open, struct arena *arena,
                                         const GArray **builds)
{
    GString *chunk = arena_string(arena);
    g_mutex_lock(&open->mutex);
    *builds = dictionary_list_builds(open->dictionary, open->stored, arena);
    bool grew = dictionary_write_chunk(open->dictionary, &open->stored, chunk);
    g_mutex_unlock(&open->mutex);
    return grew ? blob_compress(arena, chunk, BLOB_TEXT) : cursor_over(NULL, 0);
}
