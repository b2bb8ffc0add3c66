/* Living beside the sanitizers: the host's, and the one that the agent itself is tested with. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

extern void __sanitizer_set_report_path(const char *path) __attribute__((weak, visibility("default")));
extern void __tsan_init(void) __attribute__((weak, visibility("default")));

/* Whether the host was built with a sanitizer, whose runtime has its own ideas about threads. */
static inline bool sanitizer_is_present(void)
{
    return __sanitizer_set_report_path != NULL;
}

static inline bool sanitizer_checks_races(void)
{
    return __tsan_init != NULL;
}

/* memcpy, or with no `from` memset to 0, for a pool's memory. A host's ThreadSanitizer sees those two but not
 * the atomics that pass a block from thread to thread, and would report races. */
static inline void *copy_unseen(void *to, const void *from, size_t bytes)
{
    if (!sanitizer_checks_races())
        return from ? memcpy(to, from, bytes) : memset(to, 0, bytes);
    for (size_t i = 0; i < bytes; i++)
        ((volatile unsigned char *)to)[i] = from ? ((const unsigned char *)from)[i] : 0;
    return to;
}

/* What signal handlers run is never instrumented. Where such code orders two threads, these tell the agent's
 * own ThreadSanitizer build so. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define SANITIZER_RELEASE(address) __tsan_release((void *)(address))
#define SANITIZER_ACQUIRE(address) __tsan_acquire((void *)(address))
#else
#define SANITIZER_RELEASE(address) ((void)(address))
#define SANITIZER_ACQUIRE(address) ((void)(address))
#endif

/* The address that stands for all blocks that go back to a pool. */
__attribute__((weak)) char freed_blocks;
