#include "symbols/cache.h"

#include <string.h>

#include "base/memory.h"

struct block_cache {
    GMutex mutex;
    GHashTable *blocks; /* A set, by key; holds a reference to each. */
    GQueue by_recency;  /* The last one used is at the head. */
    size_t size_bytes;
};

static guint key_hash(const void *object)
{
    const struct block_key *key = object;
    return (guint)key->file_id + (guint)key->number;
}

static gboolean key_equal(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct block_key)) == 0;
}

static void cached_block_clear(void *block)
{
    arena_clear(&((struct cached_block *)block)->arena);
}

void cached_block_release(struct cached_block *block)
{
    g_atomic_rc_box_release_full(block, cached_block_clear);
}

struct block_cache *block_cache_create(void)
{
    struct block_cache *cache = g_new0(struct block_cache, 1);
    g_mutex_init(&cache->mutex);
    cache->blocks = g_hash_table_new_full(key_hash, key_equal, (GDestroyNotify)cached_block_release, NULL);
    return cache;
}

void block_cache_destroy(struct block_cache *cache)
{
    g_hash_table_unref(cache->blocks);
    g_mutex_clear(&cache->mutex);
    g_free(cache);
}

struct cached_block *block_cache_find(struct block_cache *cache, struct block_key key)
{
    g_mutex_lock(&cache->mutex);
    struct cached_block *block = g_hash_table_lookup(cache->blocks, &key);
    if (block) {
        g_queue_unlink(&cache->by_recency, &block->recency);
        g_queue_push_head_link(&cache->by_recency, &block->recency);
        g_atomic_rc_box_acquire(block);
    }
    g_mutex_unlock(&cache->mutex);
    return block;
}

/* GLib rounds an array's room up to a power of two. */
static size_t array_bytes(GArray *array)
{
    return (size_t)1 << g_bit_storage((size_t)array->len * g_array_get_element_size(array));
}

static void insert(struct block_cache *cache, struct cached_block *block)
{
    g_hash_table_add(cache->blocks, g_atomic_rc_box_acquire(block));
    g_queue_push_head_link(&cache->by_recency, &block->recency);
    for (cache->size_bytes += block->size_bytes; cache->size_bytes > memory_limit(MEMORY_DEBUG_BLOCKS);) {
        struct cached_block *oldest = g_queue_pop_tail_link(&cache->by_recency)->data;
        cache->size_bytes -= oldest->size_bytes;
        g_hash_table_remove(cache->blocks, oldest);
    }
}

struct cached_block *block_cache_add(struct block_cache *cache, struct block_key key, struct cursor data)
{
    struct cached_block *block = g_atomic_rc_box_alloc(sizeof *block);
    *block = (struct cached_block){.key = key, .recency.data = block};
    const struct debug_tables *tables = block->tables = block_decode(&block->arena, data);
    if (!tables) {
        cached_block_release(block);
        return NULL;
    }
    block->size_bytes = block->arena.size_bytes + array_bytes(tables->texts) + array_bytes(tables->scopes) +
                        array_bytes(tables->symbols) + array_bytes(tables->code);

    g_mutex_lock(&cache->mutex);
    if (!g_hash_table_contains(cache->blocks, block)) /* Another query may have been quicker. */
        insert(cache, block);
    g_mutex_unlock(&cache->mutex);
    return block;
}
