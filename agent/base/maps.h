/* A process's mappings, as the kernel lists them. */
#pragma once

#include "base/base.h"

struct region {
    uintptr_t start, end;
    int protection;       /* as for mprotect */
    uint64_t file_offset; /* of `start` */
    uint64_t inode;
    uint64_t device;  /* its major number << 32 | its minor */
    const char *path; /* or a name in brackets, or NULL */
    bool is_deleted;  /* that path is no longer the file's */
};

static inline bool region_contains(struct region region, uintptr_t address)
{
    return address >= region.start && address < region.end;
}

typedef void maps_visit(void *context, struct region region);

/* In order of address, those that a file in /proc lists. Its path is as for openat. Returns a negative errno
 * value, or 0. Signal-safe, with 5 KiB of stack. */
int maps_each_in(int folder, const char *path, maps_visit *visit, void *context);

/* The same for this process. */
int maps_each(maps_visit *visit, void *context);
