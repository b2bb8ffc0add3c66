/* The index of a hash table whose entries are numbered and kept elsewhere. It holds their hashes, so that
 * neither growing nor a collision has to look at an entry, which in a large table would miss the cache. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct slot {
    uint32_t hash;
    uint32_t number; /* Not 0, unless the slot is free. */
};

/* By open addressing, and never more than half full. */
struct slots {
    struct slot *all;
    size_t mask, used;
    uint64_t seed; /* For the hashes. Random, so that no input can be made to collide. */
};

void slots_init(struct slots *slots);
void slots_deinit(struct slots *slots);

static inline uint32_t slots_hash_pair(const struct slots *slots, uint32_t first, uint32_t second)
{
    uint64_t hash = (((uint64_t)first << 32 | second) ^ slots->seed) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93 >> 32;
}

/* The next slot that has the hash, or else the free one where it belongs. `after` is NULL at first. */
static inline struct slot *slots_find(const struct slots *slots, uint32_t hash, const struct slot *after)
{
    for (size_t i = after ? (size_t)(after - slots->all) + 1 : hash;; i++) {
        struct slot *slot = &slots->all[i & slots->mask];
        if (slot->number == 0 || slot->hash == hash)
            return slot;
    }
}

/* Fills a free slot that slots_find gave. That may move them all. */
void slots_fill(struct slots *slots, struct slot *free_slot, struct slot with);

static inline size_t slots_size_bytes(const struct slots *slots)
{
    return (slots->mask + 1) * sizeof(struct slot);
}
