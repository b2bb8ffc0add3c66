/* Merges value summaries, for each site and path, so that their error bounds still hold. As in sums.h. */
#pragma once

#include "base/intern.h"
#include "store/dictionary.h"

/* What a merged summary lists, at most. The rest raise its floor. */
#define MAX_ROLLED_VALUES 256

/* Zeroed, it is empty. Clear `arena` at the end. */
struct value_sum {
    struct arena arena;
    struct intern_table *places, *values;
    GArray *summaries, *counters;
    GString *key;
    uint64_t added;
    size_t kept; /* The values that the last pruning left. */
    bool overflowed;
};

void value_sum_add(struct value_sum *sum, const struct series *series, struct renumbering numbers);
MUST_USE bool value_sum_take(struct value_sum *sum, struct arena *arena, struct series *out);
