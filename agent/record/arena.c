#include "record/arena.h"

#include <stdalign.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/thread.h"

/* Chunks taken from the budget's reserves are small, so that many threads can share them. */
static const size_t chunk_max_bytes[] = {
    [NEED_PATH] = 256 * KIB,
    [NEED_DETAIL] = 16 * KIB,
    [NEED_FUNCTION] = 4 * KIB,
    [NEED_THREAD] = 4 * KIB,
};

struct chunk {
    alignas(ARENA_ALIGN) struct chunk *older;
    size_t size_bytes;
    _Atomic size_t used_bytes; /* this header included; may run past size_bytes */
    enum need need;            /* lesser needs may not use it */
};

/* Lives in its own first chunk. */
struct arena {
    struct chunk first;
    struct chunk *_Atomic newest;
    _Atomic size_t size_bytes;
    atomic_bool was_refused;
    bool is_unmappable; /* the system said no, and asking on every call would slow the host */
};

static struct chunk *chunk_create(size_t size_bytes, enum need need, size_t held_bytes)
{
    if (!budget_take(need, size_bytes, held_bytes))
        return NULL;
    struct chunk *chunk = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) {
        budget_give_back(size_bytes);
        return NULL;
    }
    chunk->size_bytes = size_bytes;
    chunk->need = need;
    POKE(chunk->used_bytes, sizeof *chunk);
    return chunk;
}

struct arena *arena_create(void)
{
    size_t size_bytes = (size_t)getpagesize();
    struct arena *arena = (struct arena *)chunk_create(size_bytes, NEED_THREAD, 0);
    if (!arena)
        return NULL;
    arena->first.need = NEED_PATH;
    POKE(arena->first.used_bytes, sizeof *arena);
    POKE(arena->size_bytes, size_bytes);
    POKE(arena->newest, &arena->first);
    return arena;
}

void arena_destroy(struct arena *arena)
{
    size_t size_bytes = PEEK(arena->size_bytes);
    for (struct chunk *chunk = ACQUIRE(arena->newest), *older; chunk; chunk = older) {
        older = chunk->older;
        munmap(chunk, chunk->size_bytes);
    }
    budget_give_back(size_bytes);
}

static bool chunk_has_room(const struct chunk *chunk, size_t bytes, enum need need)
{
    return chunk->need <= need && PEEK(chunk->used_bytes) + bytes <= chunk->size_bytes;
}

/* Plans the next chunk, under the least need that the budget allows, so that most can use it.
 * Returns its size, or 0. */
static size_t arena_plan(const struct arena *arena, size_t bytes, enum need most, enum need *need)
{
    size_t held_bytes = PEEK(arena->size_bytes);
    for (*need = NEED_PATH; *need <= most && !arena->is_unmappable; ++*need) {
        size_t usual_bytes = MIN(held_bytes, chunk_max_bytes[*need]);
        size_t size_bytes = roundup(MAX(usual_bytes, sizeof(struct chunk) + bytes), arena->first.size_bytes);
        if (budget_allows(*need, size_bytes, held_bytes))
            return size_bytes;
    }
    return 0;
}

bool arena_has_room(struct arena *arena, size_t bytes, enum need need)
{
    if (chunk_has_room(PEEK(arena->newest), bytes, need) || arena_plan(arena, bytes, need, &need))
        return true;
    POKE(arena->was_refused, true);
    return false;
}

static void arena_grow(struct arena *arena, size_t bytes, enum need need)
{
    struct hush hush = hush_begin();
    size_t held_bytes = PEEK(arena->size_bytes);
    size_t size_bytes = arena_plan(arena, bytes, need, &need);
    struct chunk *chunk = size_bytes ? chunk_create(size_bytes, need, held_bytes) : NULL;
    if (chunk) {
        chunk->older = PEEK(arena->newest);
        POKE(arena->size_bytes, held_bytes + size_bytes);
        PUBLISH(arena->newest, chunk);
    } else if (size_bytes && budget_allows(need, size_bytes, held_bytes)) {
        arena->is_unmappable = true;
    }
    hush_end(&hush);
}

void *arena_alloc(struct arena *arena, size_t bytes, enum need need)
{
    bytes = roundup(bytes, ARENA_ALIGN);
    while (arena_has_room(arena, bytes, need)) {
        struct chunk *chunk = PEEK(arena->newest);
        if (!chunk_has_room(chunk, bytes, need)) {
            arena_grow(arena, bytes, need);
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
    return PEEK(arena->size_bytes);
}

bool arena_take_refusal(struct arena *arena)
{
    return TAKE(arena->was_refused);
}
