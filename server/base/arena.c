#include "base/arena.h"

#include <stdalign.h>
#include <string.h>

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier): gcc before 14 lacks it. */
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define BLOCK_BYTES 0 /* A block for each allocation lets the sanitizer see overruns. */
#else
#define BLOCK_BYTES (32 * 1024)
#endif

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char bytes[];
};

struct arena_cleanup {
    struct arena_cleanup *next;
    void *object;
    GDestroyNotify destroy;
};

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = g_malloc(sizeof *block + size);
    block->next = arena->blocks;
    arena->blocks = block;
    arena->size_bytes += size;
    return block->bytes;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size >= BLOCK_BYTES / 4 + 1 || BLOCK_BYTES == 0)
        return add_block(arena, size);

    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (!arena->next || size > arena->free_bytes) {
        arena->next = add_block(arena, BLOCK_BYTES);
        arena->free_bytes = BLOCK_BYTES;
    }
    char *bytes = arena->next;
    arena->next += size;
    arena->free_bytes -= size;
    return bytes;
}

void *arena_calloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (!g_size_checked_mul(&bytes, count, size))
        g_error("an array of %zu elements is too large", count);
    return memset(arena_alloc(arena, bytes), 0, bytes);
}

char *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    char *copy = arena_alloc(arena, size + 1);
    if (size > 0)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *arena_text(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return arena_own(arena, text, g_free);
}

void *arena_own(struct arena *arena, void *object, GDestroyNotify destroy)
{
    struct arena_cleanup *cleanup = arena_alloc(arena, sizeof *cleanup);
    *cleanup = (struct arena_cleanup){arena->cleanups, object, destroy};
    arena->cleanups = cleanup;
    return object;
}

GArray *arena_array(struct arena *arena, size_t element_size)
{
    return arena_own(arena, g_array_new(FALSE, TRUE, element_size), (GDestroyNotify)g_array_unref);
}

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

GString *arena_string(struct arena *arena)
{
    return arena_own(arena, g_string_new(NULL), free_string);
}

GHashTable *arena_hash_table(struct arena *arena, GHashFunc hash, GEqualFunc equal)
{
    return arena_own(arena, g_hash_table_new(hash, equal), (GDestroyNotify)g_hash_table_unref);
}

void arena_clear(struct arena *arena)
{
    for (struct arena_cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->next)
        cleanup->destroy(cleanup->object);
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->next;
        g_free(block);
    }
    *arena = (struct arena){0};
}
