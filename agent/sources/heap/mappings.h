/* The anonymous mappings that the program has made itself, and how much is left of those that were sampled.
 *
 * They are split and joined by address, which no lock-free table could follow. So all but mappings_stamp
 * take a lock, and must be called in a critical section, where this_process_is_current. */
#pragma once

#include "sources/heap/shim_api.h"

/* Once. Returns false if there is no memory. */
bool mappings_init(void);

struct range {
    uintptr_t start, end;
};

/* Replaces whatever was known of the range. Returns a sample id (see sources/heap/live_blocks.h), or 0 if it
 * is not sampled or there is no room. */
uint64_t mappings_add(struct range range, enum heap_mapping kind, bool is_sampled);

/* A stamp counts the ranges added so far. Only those added by then are removed, since another thread may have
 * been given the same addresses meanwhile. */
uint64_t mappings_stamp(void);
void mappings_remove(struct range range, uint64_t stamp);

/* The highest part of the range that is of a kind; {0, 0} if none is. */
struct range mappings_find(struct range range, enum heap_mapping kind);

void mappings_leave_parent(void);
