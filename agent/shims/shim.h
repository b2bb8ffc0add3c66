/* What the small libraries in this folder call in the agent. They are apart from it so that a program's
 * malloc and memcpy are left alone unless it asks. */
#pragma once

#include "emberline.h"
#include "record/site.h"

#define RETURN_ADDRESS() ((uintptr_t)__builtin_return_address(0))

EMBER_API void ember_size_(uintptr_t return_address, enum site_kind kind, size_t size);

/* Once. `is_first` says that calls to malloc do come to the shim. */
EMBER_API void ember_heap_begin_(bool is_first);

/* Before an allocation: records its size, and returns whether ember_heap_keep_ must follow. */
EMBER_API bool ember_heap_note_(uintptr_t return_address, enum site_kind kind, size_t size);
EMBER_API void ember_heap_keep_(uintptr_t return_address, const void *block, size_t size);

/* Before a block is freed, unless its element of the filter is 0. Returns a ticket with which to recall the
 * block if it is not freed after all. */
EMBER_API uint64_t ember_heap_forget_(const void *block);
EMBER_API void ember_heap_recall_(uint64_t ticket);

enum {
    HEAP_FILTER_BITS = 16
};

extern __attribute__((visibility("default"))) _Atomic uint8_t ember_heap_filter_[1 << HEAP_FILTER_BITS];

static inline size_t heap_filter_index(uintptr_t block)
{
    /* Without the top bits, which may be a tag. */
    return block * (0x9e3779b97f4a7c15 << 16) >> (64 - HEAP_FILTER_BITS);
}
