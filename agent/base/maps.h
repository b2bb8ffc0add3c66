/* The process's mappings, as the kernel lists them. */
#pragma once

#include "base/base.h"

struct region {
    uintptr_t start, end;
    int protection;   /* as for mprotect */
    const char *path; /* or a name in brackets, or NULL */
    bool is_deleted;  /* that path is no longer the file's */
};

static inline bool region_contains(struct region region, uintptr_t address)
{
    return address >= region.start && address < region.end;
}

/* In order of address. Returns false, and sets errno, if there is no /proc. */
bool maps_each(void (*visit)(void *context, struct region region), void *context);
