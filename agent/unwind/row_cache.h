/* Rows, which are unwind rules packed into one word, and a cache of them. Lock-free and signal-safe. */
#pragma once

#include "unwind/cfi.h"

enum row_kind {
    ROW_MISSING,   /* the code has no rules */
    ROW_FROM_SP,   /* the CFA is the stack pointer plus cfa_offset */
    ROW_FROM_FP,   /* the same with the frame pointer */
    ROW_OUTERMOST, /* the thread's entry */
    ROW_COMPLEX,   /* only the full rules will do */
    ROW_SWITCHED,  /* the frame pointer is at a record on another stack, or is 0 if there is no caller */
};

/* Recovers the stack pointer, the frame pointer and the return address, and no other register. */
struct row {
    uint32_t kind : 3, cfa_offset : 29;
    int16_t return_offset, fp_offset; /* from the CFA; 0 if it is still in its register */
};

/* An instruction, in terms that outlive dlclose. Offsets are in the image; `pc` is 0 if it is not known. */
struct location {
    uint32_t image, function, pc;
};

static inline bool location_equals(struct location a, struct location b)
{
    return a.pc == b.pc && a.function == b.function && a.image == b.image;
}

#define ROW_CACHE_SET_BITS 11
#define ROW_CACHE_WAYS 2

/* A sequence lock with no waiting: a reader that meets a writer misses, and a second writer gives up. */
struct row_entry {
    _Alignas(32) _Atomic uint32_t version; /* odd while it is being written */
    _Atomic uint32_t function;
    _Atomic uint64_t key, row;
};

/* Starts zeroed. */
struct row_cache {
    _Alignas(64) struct row_entry sets[1 << ROW_CACHE_SET_BITS][ROW_CACHE_WAYS];
};

struct row row_from_rules(const struct cfi *cfi);

/* Looks up location->pc in location->image, and fills in location->function too. */
bool row_cache_find(struct row_cache *cache, struct location *location, struct row *row);
void row_cache_add(struct row_cache *cache, struct location location, struct row row);
