/* Ranges of addresses that do not overlap, in order. Each operation takes logarithmic time, and none
 * allocates or recurses. The caller locks. */
#pragma once

#include "heap/mappings.h"

enum {
    PIECES_MAX = UINT16_MAX /* about as many as the kernel allows by default */
};

struct piece {
    struct range range; /* may be changed in place, while it overlaps no other */
    uint64_t stamp;
    uint16_t sample; /* the number of the sampled mapping that it is part of, or 0 */
    uint8_t kind;    /* an enum heap_mapping */
    uint16_t children[2];
};

/* Starts zeroed. A treap, whose nodes are numbered from 1. */
struct pieces {
    uint16_t root, first_spare, last_used;
    struct piece nodes[PIECES_MAX + 1];
};

/* The highest that starts below an address, or NULL. */
struct piece *pieces_below(struct pieces *pieces, uintptr_t address);

/* Returns false if there is no room. */
MUST_USE bool pieces_insert(struct pieces *pieces, struct piece piece);

void pieces_remove(struct pieces *pieces, struct piece *piece);

/* Even if a change was left half done. */
void pieces_clear(struct pieces *pieces);
