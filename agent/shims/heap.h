/* libemberline-heap.so comes before the program's allocator, whichever that is, and passes each call on. */
#pragma once

#include "shims/shim.h"

#define INTERPOSED __attribute__((visibility("default")))

/* Set by operator new, which records its own caller, for the one malloc that it may call. That clears it, so
 * an exception cannot leave it set. */
extern _Thread_local bool heap_is_in_new __attribute__((tls_model("initial-exec"), visibility("hidden")));

static ALWAYS_INLINE void heap_forget(const void *block)
{
    if (UNLIKELY(PEEK(ember_heap_filter_[heap_filter_index((uintptr_t)block)])))
        ember_heap_forget_(block);
}
