/* Allocations, which the heap's shim reports through sources/heap/shim_api.h. */
#pragma once

#include "sources/source.h"

extern const struct source heap_source;
