/* The sampled blocks that have not been freed. Lock-free; any thread.
 *
 * Each has a sample id, which tells it from a later block at the same address. */
#pragma once

#include "base/base.h"

/* Once. Returns false if there is no memory. */
bool live_init(void);
bool live_is_ready(void);

/* Returns 0 if there is no room. */
uint64_t live_add(uintptr_t block);

/* Takes any block. Returns its sample id, or 0 if it was not sampled. */
uint64_t live_remove(uintptr_t block);

/* Undoes that. Returns false if there is no room. */
bool live_put(uint64_t sample_id);

uintptr_t live_address(uint64_t sample_id);
bool live_contains(uint64_t sample_id);
uint32_t live_count(void);

void live_after_fork(void);
