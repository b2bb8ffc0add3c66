#pragma once

#include <stdint.h>

#include "base/arena.h"

/* The indexes of `keys`, in the order of their keys, and in the arena. It is stable, and being a radix sort
 * several times as fast as qsort. */
uint32_t *sort_order(struct arena *arena, const uint32_t *keys, size_t count);
