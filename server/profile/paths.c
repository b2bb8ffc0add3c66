#include "profile/paths.h"

static uint32_t append(struct path_table *table, struct path path)
{
    if (table->count == table->capacity) {
        table->capacity = MAX(2 * table->capacity, 128);
        table->paths = g_renew(struct path, table->paths, table->capacity);
    }
    table->paths[table->count] = path;
    return table->count++;
}

static void free_arrays(void *object)
{
    struct path_table *table = object;
    g_free(table->paths);
    slots_deinit(&table->branches);
}

struct path_table *path_table_create(struct arena *arena)
{
    struct path_table *table = ARENA_NEW(arena, struct path_table, 1);
    slots_init(&table->branches);
    append(table, (struct path){0, 0});
    return arena_own(arena, table, free_arrays);
}

uint32_t path_table_intern_slowly(struct path_table *table, struct path path)
{
    if (path.parent + 1 == table->count)
        return append(table, path);
    uint32_t hash = slots_hash_pair(&table->branches, path.parent, path.frame);
    struct slot *slot = NULL;
    while ((slot = slots_find(&table->branches, hash, slot))->number != 0)
        if (table->paths[slot->number].parent == path.parent &&
            table->paths[slot->number].frame == path.frame)
            return slot->number;

    uint32_t number = append(table, path);
    slots_fill(&table->branches, slot, (struct slot){hash, number});
    return number;
}

size_t path_table_size_bytes(const struct path_table *table)
{
    return slots_size_bytes(&table->branches) + table->capacity * sizeof *table->paths;
}
