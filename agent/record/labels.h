/* The labels of ember_label_set. Keys and values are numbered for the life of the process, so that
 * a thread's labels are one word. Lock-free and signal-safe. */
#pragma once

#include "base/base.h"

enum {
    LABEL_KEYS = 6,
    LABEL_VALUES = 1000, /* of each key; the rest are LABEL_OVERFLOW_TEXT */
    LABEL_TEXT_BYTES = 128,
    LABEL_VALUE_BITS = 10,
    LABEL_OVERFLOW = (1 << LABEL_VALUE_BITS) - 1,
};
#define LABEL_OVERFLOW_TEXT "[overflow]"

/* A value's number for each key; 0 is the empty set. */
typedef uint64_t label_set;

/* Returns 0 or, leaving the set alone, -EINVAL or -ENOSPC as ember_label_set does. */
int labels_change(label_set *set, const char *key, const char *value);

/* Copies the texts so far to new shared memory. Later ones follow by themselves. */
void labels_publish_all(void);

/* `key` is below LABEL_KEYS. Returns 0 if the set lacks it. */
static inline unsigned labels_number(label_set set, unsigned key)
{
    return set >> key * LABEL_VALUE_BITS & LABEL_OVERFLOW;
}

/* The same keys, each with LABEL_OVERFLOW_TEXT. */
static inline label_set labels_overflowed(label_set set)
{
    for (unsigned key = 0; key < LABEL_KEYS; key++)
        if (labels_number(set, key))
            set |= (label_set)LABEL_OVERFLOW << key * LABEL_VALUE_BITS;
    return set;
}
