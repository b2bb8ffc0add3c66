#include "base/intern.h"

#include <string.h>
#include <xxhash.h>

#include "base/text.h"

struct entry {
    struct interned key;
    uint32_t hash;
    uint32_t number;
};

struct intern_table {
    struct arena *arena;
    GHashTable *set;
    GArray *keys;  /* struct interned, by number. */
    uint64_t seed; /* Random, so that no input can be made to collide. */
};

static guint entry_hash(const void *entry)
{
    return ((const struct entry *)entry)->hash;
}

static gboolean entry_equal(const void *left, const void *right)
{
    const struct interned *a = left, *b = right;
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

struct intern_table *intern_table_create(struct arena *arena)
{
    struct intern_table *table = ARENA_NEW(arena, struct intern_table, 1);
    table->arena = arena;
    table->set =
        arena_own(arena, g_hash_table_new(entry_hash, entry_equal), (GDestroyNotify)g_hash_table_unref);
    table->keys = arena_array(arena, sizeof(struct interned));
    table->seed = g_random_int();
    return table;
}

static struct entry probe_for(const struct intern_table *table, const void *bytes, size_t size)
{
    return (struct entry){{bytes, size}, (uint32_t)XXH3_64bits_withSeed(bytes, size, table->seed), 0};
}

bool intern_find(const struct intern_table *table, const void *bytes, size_t size, uint32_t *number)
{
    struct entry probe = probe_for(table, bytes, size);
    const struct entry *entry = g_hash_table_lookup(table->set, &probe);
    if (entry)
        *number = entry->number;
    return entry != NULL;
}

uint32_t intern(struct intern_table *table, const void *bytes, size_t size)
{
    struct entry probe = probe_for(table, bytes, size);
    struct entry *entry = g_hash_table_lookup(table->set, &probe);
    if (entry)
        return entry->number;

    entry = arena_alloc(table->arena, sizeof *entry);
    *entry = (struct entry){{arena_copy(table->arena, bytes, size), size}, probe.hash, table->keys->len};
    g_hash_table_add(table->set, entry);
    g_array_append_val(table->keys, entry->key);
    return entry->number;
}

uint32_t intern_text(struct intern_table *table, const char *text)
{
    return intern(table, text, strlen(text));
}

uint32_t intern_count(const struct intern_table *table)
{
    return table->keys->len;
}

struct interned intern_get(const struct intern_table *table, uint32_t number)
{
    return g_array_index(table->keys, struct interned, number);
}

GArray *intern_sorted_texts(const struct intern_table *table, struct arena *arena)
{
    GArray *texts = arena_array(arena, sizeof(const char *));
    for (uint32_t i = 0; i < intern_count(table); i++)
        g_array_append_val(texts, g_array_index(table->keys, struct interned, i).bytes);
    g_array_sort(texts, text_compare);
    return texts;
}
