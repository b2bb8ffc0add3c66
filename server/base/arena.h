/* Memory that is freed all at once: a request's, a decoded profile's, a dictionary's. */
#pragma once

#include <glib.h>
#include <stddef.h>

/* A zeroed arena is empty and ready. One thread at a time. */
struct arena {
    struct arena_block *blocks;
    struct arena_cleanup *cleanups;
    char *next;
    size_t free_bytes;
    size_t size_bytes; /* All that it has taken from the system. */
};

/* Never NULL, aligned for any type, and not zeroed. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
__attribute__((returns_nonnull)) void *arena_calloc(struct arena *arena, size_t count, size_t size);

/* A zeroed array. */
#define ARENA_NEW(arena, type, count) ((type *)arena_calloc(arena, count, sizeof(type)))

/* A copy with a NUL after it. */
char *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_text(struct arena *arena, const char *text);
G_GNUC_PRINTF(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

/* Has `destroy` called on `object` when the arena is cleared, last first. Returns the object. */
void *arena_own(struct arena *arena, void *object, GDestroyNotify destroy);

/* Growable containers that the arena owns. New elements of the array are zeroed. */
GArray *arena_array(struct arena *arena, size_t element_size);
GString *arena_string(struct arena *arena);
GHashTable *arena_hash_table(struct arena *arena, GHashFunc hash, GEqualFunc equal);

/* Frees everything. The arena can be used again. */
void arena_clear(struct arena *arena);

/* Declares an arena that is cleared at the end of the block. */
#define SCOPED_ARENA(name) __attribute__((cleanup(arena_clear))) struct arena name = {0}
