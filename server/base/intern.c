#include "base/intern.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/slots.h"
#include "base/text.h"

struct intern_table {
    struct arena *arena;
    struct slots slots; /* Their numbers are ours plus 1. */
    struct interned *keys;
    uint32_t count, capacity;
};

static void free_arrays(void *object)
{
    struct intern_table *table = object;
    slots_deinit(&table->slots);
    g_free(table->keys);
}

struct intern_table *intern_table_create(struct arena *arena)
{
    struct intern_table *table = ARENA_NEW(arena, struct intern_table, 1);
    table->arena = arena;
    slots_init(&table->slots);
    return arena_own(arena, table, free_arrays);
}

static uint32_t hash_of(const struct intern_table *table, const void *bytes, size_t size)
{
    return (uint32_t)XXH3_64bits_withSeed(bytes, size, table->slots.seed);
}

/* The slot that holds the string, or the free one where it belongs. */
static struct slot *find_slot(const struct intern_table *table, uint32_t hash, const void *bytes, size_t size)
{
    struct slot *slot = NULL;
    while ((slot = slots_find(&table->slots, hash, slot))->number != 0) {
        struct interned key = table->keys[slot->number - 1];
        if (key.size == size && memcmp(key.bytes, bytes, size) == 0)
            break;
    }
    return slot;
}

bool intern_find(const struct intern_table *table, const void *bytes, size_t size, uint32_t *number)
{
    const struct slot *slot = find_slot(table, hash_of(table, bytes, size), bytes, size);
    if (slot->number != 0)
        *number = slot->number - 1;
    return slot->number != 0;
}

uint32_t intern(struct intern_table *table, const void *bytes, size_t size)
{
    uint32_t hash = hash_of(table, bytes, size);
    struct slot *slot = find_slot(table, hash, bytes, size);
    if (slot->number != 0)
        return slot->number - 1;

    if (table->count == table->capacity) {
        table->capacity = MAX(2 * table->capacity, 8);
        table->keys = g_renew(struct interned, table->keys, table->capacity);
    }
    table->keys[table->count++] = (struct interned){arena_copy(table->arena, bytes, size), size};
    slots_fill(&table->slots, slot, (struct slot){hash, table->count});
    return table->count - 1;
}

uint32_t intern_text(struct intern_table *table, const char *text)
{
    return intern(table, text, strlen(text));
}

uint32_t intern_count(const struct intern_table *table)
{
    return table->count;
}

struct interned intern_get(const struct intern_table *table, uint32_t number)
{
    return table->keys[number];
}

GArray *intern_sorted_texts(const struct intern_table *table, struct arena *arena)
{
    GArray *texts = arena_array(arena, sizeof(const char *));
    for (uint32_t i = 0; i < intern_count(table); i++)
        g_array_append_val(texts, table->keys[i].bytes);
    g_array_sort(texts, text_compare);
    return texts;
}
