#include "profile/paths.h"

static size_t slot_count(const struct path_table *table)
{
    return (size_t)1 << table->slot_bits;
}

/* The slot that holds the path, or the free one where it belongs. */
static uint32_t *find_slot(const struct path_table *table, struct path path)
{
    uint64_t hash = (((uint64_t)path.parent << 32 | path.frame) ^ table->seed) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    for (size_t i = hash >> (64 - table->slot_bits);; i = (i + 1) & (slot_count(table) - 1)) {
        uint32_t number = table->slots[i];
        if (number == 0 ||
            (table->paths[number].parent == path.parent && table->paths[number].frame == path.frame))
            return &table->slots[i];
    }
}

static void resize(struct path_table *table, unsigned slot_bits)
{
    table->slot_bits = slot_bits;
    table->paths = g_renew(struct path, table->paths, slot_count(table) / 2);
    g_free(table->slots);
    table->slots = g_new0(uint32_t, slot_count(table));
    for (uint32_t number = 1; number < table->count; number++)
        *find_slot(table, table->paths[number]) = number;
}

static void free_arrays(void *object)
{
    struct path_table *table = object;
    g_free(table->paths);
    g_free(table->slots);
}

struct path_table *path_table_create(struct arena *arena)
{
    struct path_table *table = ARENA_NEW(arena, struct path_table, 1);
    table->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    resize(table, 8);
    table->paths[table->count++] = (struct path){0, 0};
    return arena_own(arena, table, free_arrays);
}

uint32_t path_table_intern(struct path_table *table, uint32_t parent, uint32_t frame)
{
    struct path path = {parent, frame};
    uint32_t *slot = find_slot(table, path);
    if (*slot)
        return *slot;

    uint32_t number = table->count++;
    table->paths[number] = path;
    *slot = number;
    if (table->count == slot_count(table) / 2)
        resize(table, table->slot_bits + 1);
    return number;
}

size_t path_table_size_bytes(const struct path_table *table)
{
    return slot_count(table) * (sizeof *table->slots + sizeof *table->paths / 2);
}
