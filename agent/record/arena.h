/* One thread's memory: taken from a pool in chunks as the memory budget allows, handed out zeroed, freed all
 * at once. The owner's signal handlers may allocate in the middle of an allocation. */
#pragma once

#include "record/memory_budget.h"

#define ARENA_ALIGN 64

struct arena;

/* Returns NULL if there is no memory. */
struct arena *arena_create(struct pool *pool);
void arena_destroy(struct arena *arena);

/* Returns NULL if the memory budget refuses this priority. Owner only. */
void *arena_alloc(struct arena *arena, size_t bytes, enum priority priority);

/* Whether arena_alloc would get as far as trying. A no counts as a refusal. Owner only. */
bool arena_has_room(struct arena *arena, size_t bytes, enum priority priority);

/* Any thread. */
size_t arena_bytes(const struct arena *arena);
bool arena_take_refusal(struct arena *arena); /* whether anything was refused since the last call */
