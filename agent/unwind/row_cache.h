/* Rows, which are unwind rules packed into one word, and a cache of them. Lock-free and signal-safe. */
#pragma once

#include "unwind/cfi.h"

enum row_kind {
    ROW_MISSING,   /* the code has no rules */
    ROW_FROM_SP,   /* the CFA is the stack pointer plus cfa_offset */
    ROW_FROM_FP,   /* the same with the frame pointer */
    ROW_OUTERMOST, /* the thread's entry */
    ROW_COMPLEX,   /* only the full rules will do */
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

struct row row_from_rules(const struct cfi *cfi);

/* Looks up location->pc in location->image, and fills in location->function too. */
bool row_cache_find(struct location *location, struct row *row);
void row_cache_add(struct location location, struct row row);
