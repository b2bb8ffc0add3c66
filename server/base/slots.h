/* The index of a hash table whose entries are numbered and kept elsewhere. It holds their hashes, so that
 * neither growing nor a collision has to look at an entry, which in a large table would miss the cache. */
#pragma once

#include <stdbool.h>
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
};

void slots_init(struct slots *slots);
void slots_deinit(struct slots *slots);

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
