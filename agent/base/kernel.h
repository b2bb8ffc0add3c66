/* The recorder's system calls. They bypass the C library, so they leave errno alone, are no cancellation
 * points, and cannot be intercepted by the host. Signal-safe. */
#pragma once

#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/base.h"

/* A call that base/gate.h holds back fails with -ENOSYS. confine/calls.c lists those that a host makes. */
long kernel_call(long a, long b, long c, long d, long e, long f, long number);

/* As in KERNEL(munmap, start, bytes). Returns the result, or a negative errno value. */
#define KERNEL(...) KERNEL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define KERNEL_PADDED(name, a, b, c, d, e, f, ...)                                                           \
    kernel_call((long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f), SYS_##name)

/* For the result of mmap or mremap. Returns NULL if it failed. */
static inline void *kernel_address(long result)
{
    return (unsigned long)result > -4096UL ? NULL : (void *)result;
}

/* As fstat, by whichever call is allowed. Returns 0, or a negative errno value. */
long kernel_fstat(int file, struct stat *status);

/* The soft limit on a resource. Returns UINT64_MAX if there is none, or it cannot be read. */
uint64_t kernel_limit(int resource);
