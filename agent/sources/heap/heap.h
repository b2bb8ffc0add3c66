/* Allocations, which the heap's shim reports through sources/heap/shim_api.h. */
#pragma once

#include "sources/source.h"

extern const struct source heap_source;

/* Whether an image is the heap's shim. */
bool heap_is_shim(uint32_t image);
