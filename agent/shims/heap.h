/* libemberline-heap.so comes before the program's allocator, whichever that is, and passes each call on. */
#pragma once

#include "shims/shim.h"

#define INTERPOSED __attribute__((visibility("default")))

/* Which of this thread's allocations go unrecorded. */
enum heap_skip {
    SKIP_NONE = 0,
    /* The malloc that operator new may call. That clears it, so an exception cannot leave it set. */
    SKIP_ONE = 1,
    SKIP_ALL = 2, /* They are the shim's own. */
};

extern _Thread_local uint8_t heap_skip __attribute__((tls_model("initial-exec"), visibility("hidden")));

static ALWAYS_INLINE bool heap_may_be_sampled(const void *block)
{
    return PEEK(ember_heap_filter_[heap_filter_index((uintptr_t)block)]);
}

static ALWAYS_INLINE void heap_forget(const void *block)
{
    if (UNLIKELY(heap_may_be_sampled(block)))
        ember_heap_forget_(block);
}
