/* Sorting, and searching what is sorted. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

/* The indexes of `keys`, in the order of their keys, and in the arena. It is stable, and being a radix sort
 * several times as fast as qsort. */
uint32_t *sort_order(struct arena *arena, const uint32_t *keys, size_t count);

/* These order numbers, or structs that open with one, least first. */
int compare_int64(const void *left, const void *right);
int compare_uint64(const void *left, const void *right);
int compare_uint32(const void *left, const void *right);
int compare_double(const void *left, const void *right);

/* How many of a sorted array's items do not come after `key`. */
static inline size_t count_up_to(GArray *items, const void *key, GCompareFunc compare)
{
    size_t low = 0;
    for (size_t high = items->len; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare(items->data + middle * g_array_get_element_size(items), key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
