#include "record/arena.h"

#include <stdalign.h>

#include "record/this_thread.h"

#define SMALLEST_CHUNK_BYTES (4 * KIB)

/* Chunks taken from the memory budget's reserves are small, so that many threads can share them. */
static const size_t chunk_max_bytes[] = {
    [PRIORITY_PATH] = 256 * KIB,
    [PRIORITY_DETAIL] = 16 * KIB,
    [PRIORITY_FUNCTION] = 4 * KIB,
    [PRIORITY_THREAD] = 4 * KIB,
};

struct chunk {
    alignas(ARENA_ALIGN) struct chunk *older;
    size_t size_bytes;
    _Atomic size_t used_bytes; /* this header included; may run past size_bytes */
    enum priority priority;    /* lower priorities may not use it */
};

/* Lives in its own first chunk. */
struct arena {
    struct chunk first;
    struct pool *pool;
    struct chunk *_Atomic newest;
    _Atomic size_t size_bytes;
    atomic_bool was_refused;
    bool is_unmappable; /* the system said no, and asking on every call would slow the host */
};

static struct chunk *chunk_create(struct pool *pool, size_t size_bytes, enum priority priority,
                                  size_t held_bytes)
{
    struct chunk *chunk = memory_budget_alloc(pool, priority, size_bytes, held_bytes);
    if (!chunk)
        return NULL;
    chunk->size_bytes = size_bytes;
    chunk->priority = priority;
    STORE_RELAXED(chunk->used_bytes, sizeof *chunk);
    return chunk;
}

struct arena *arena_create(struct pool *pool)
{
    size_t size_bytes = SMALLEST_CHUNK_BYTES;
    struct arena *arena = (struct arena *)chunk_create(pool, size_bytes, PRIORITY_THREAD, 0);
    if (!arena)
        return NULL;
    arena->pool = pool;
    arena->first.priority = PRIORITY_PATH;
    STORE_RELAXED(arena->first.used_bytes, sizeof *arena);
    STORE_RELAXED(arena->size_bytes, size_bytes);
    STORE_RELAXED(arena->newest, &arena->first);
    return arena;
}

void arena_destroy(struct arena *arena)
{
    struct pool *pool = arena->pool;
    for (struct chunk *chunk = LOAD_ACQUIRE(arena->newest), *older; chunk; chunk = older) {
        older = chunk->older;
        memory_budget_free(pool, chunk, chunk->size_bytes);
    }
}

static bool chunk_has_room(const struct chunk *chunk, size_t bytes, enum priority priority)
{
    return chunk->priority <= priority && LOAD_RELAXED(chunk->used_bytes) + bytes <= chunk->size_bytes;
}

/* Plans the next chunk, at the lowest priority that the memory budget allows, so that most allocations can
 * use it. Returns its size, or 0. */
static size_t arena_plan(const struct arena *arena, size_t bytes, enum priority most, enum priority *priority)
{
    size_t held_bytes = LOAD_RELAXED(arena->size_bytes);
    for (*priority = PRIORITY_PATH; *priority <= most && !arena->is_unmappable; ++*priority) {
        size_t usual_bytes = MIN(held_bytes, chunk_max_bytes[*priority]);
        size_t size_bytes = roundup(MAX(usual_bytes, sizeof(struct chunk) + bytes), SMALLEST_CHUNK_BYTES);
        if (memory_budget_allows(*priority, size_bytes, held_bytes))
            return size_bytes;
    }
    return 0;
}

bool arena_has_room(struct arena *arena, size_t bytes, enum priority priority)
{
    if (chunk_has_room(LOAD_RELAXED(arena->newest), bytes, priority) ||
        arena_plan(arena, bytes, priority, &priority))
        return true;
    STORE_RELAXED(arena->was_refused, true);
    return false;
}

static void arena_grow(struct arena *arena, size_t bytes, enum priority priority)
{
    CRITICAL_SECTION(section);
    size_t held_bytes = LOAD_RELAXED(arena->size_bytes);
    size_t size_bytes = arena_plan(arena, bytes, priority, &priority);
    struct chunk *chunk = size_bytes ? chunk_create(arena->pool, size_bytes, priority, held_bytes) : NULL;
    if (chunk) {
        chunk->older = LOAD_RELAXED(arena->newest);
        STORE_RELAXED(arena->size_bytes, held_bytes + size_bytes);
        STORE_RELEASE(arena->newest, chunk);
    } else if (size_bytes && memory_budget_allows(priority, size_bytes, held_bytes)) {
        arena->is_unmappable = true;
    }
}

void *arena_alloc(struct arena *arena, size_t bytes, enum priority priority)
{
    bytes = roundup(bytes, ARENA_ALIGN);
    while (arena_has_room(arena, bytes, priority)) {
        struct chunk *chunk = LOAD_RELAXED(arena->newest);
        if (!chunk_has_room(chunk, bytes, priority)) {
            arena_grow(arena, bytes, priority);
            continue;
        }
        size_t offset = atomic_fetch_add_explicit(&chunk->used_bytes, bytes, memory_order_relaxed);
        if (offset + bytes <= chunk->size_bytes)
            return (char *)chunk + offset;
    }
    return NULL;
}

size_t arena_bytes(const struct arena *arena)
{
    return LOAD_RELAXED(arena->size_bytes);
}

bool arena_take_refusal(struct arena *arena)
{
    return READ_AND_ZERO(arena->was_refused);
}
