/* Decoded blocks, shared by all queries. The least recently used go when it is full. Any thread. */
#pragma once

#include "symbols/block.h"

struct block_cache;

/* A file's id is a digest of its index, so an entry never goes stale. */
struct block_key {
    int64_t file_id;
    uint64_t number;
};

/* Callers read `tables`. */
struct cached_block {
    struct block_key key;
    const struct debug_tables *tables;
    struct arena arena;
    size_t size_bytes;
    GList recency;
};

struct block_cache *block_cache_create(void);
void block_cache_destroy(struct block_cache *cache);

/* Each gives a block for the caller to release; or NULL, if it is not there or does not decode. */
struct cached_block *block_cache_find(struct block_cache *cache, struct block_key key);
struct cached_block *block_cache_add(struct block_cache *cache, struct block_key key, struct cursor data);

void cached_block_release(struct cached_block *block);
