/* What the heap's shim, in shims/, calls in the agent. It is a separate library so that a program's malloc is
 * left alone unless it asks. */
#pragma once

#include "record/hooks.h"

/* Once. `is_first` says that calls to malloc do come to the shim; for the other, see shims/redirect.c. */
EMBER_API void ember_heap_begin_(bool is_first, bool is_redirected);

/* After an allocation; the block is 0 if that failed. Returns the block, so that the shim can end by jumping
 * here. */
EMBER_API uintptr_t ember_heap_allocated_(uintptr_t block, size_t size, uintptr_t return_address,
                                          enum site_kind kind);

/* Before a block is freed, unless its element of the filter is 0. Returns a sample id with which to recall
 * the block if it is not freed after all. */
EMBER_API uint64_t ember_heap_forget_(uintptr_t block);
EMBER_API void ember_heap_recall_(uint64_t sample_id);

enum heap_mapping {
    MAPPING_OTHER,    /* a file's, the allocator's, or none at all */
    MAPPING_RESERVED, /* anonymous, with PROT_NONE: only addresses */
    MAPPING_USABLE,   /* anonymous memory, which counts as allocated */
};

/* Each comes after a call that has succeeded, and leaves errno alone. */
EMBER_API void ember_heap_mapped_(uintptr_t start, size_t size, uintptr_t return_address,
                                  enum heap_mapping kind);
EMBER_API void ember_heap_protected_(uintptr_t start, size_t size, uintptr_t return_address,
                                     enum heap_mapping kind);
EMBER_API void ember_heap_unmapped_(uintptr_t start, size_t size, uintptr_t return_address, uint64_t stamp);

/* Before a call that may unmap: the stamp for the above, and what is at an address. */
EMBER_API uint64_t ember_heap_stamp_(void);
EMBER_API enum heap_mapping ember_heap_mapping_at_(uintptr_t address);

#define HEAP_FILTER_BITS 16

extern __attribute__((visibility("default"))) _Atomic uint8_t ember_heap_filter_[1 << HEAP_FILTER_BITS];

static inline size_t heap_filter_index(uintptr_t block)
{
    /* Without the top bits, which may be a tag. */
    return block * (0x9e3779b97f4a7c15 << 16) >> (64 - HEAP_FILTER_BITS);
}
