#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/event.h"

static uint64_t key_of(const void *row)
{
    return *(const uint64_t *)row;
}

/* The slot that holds the key's row number, or the empty one where it belongs. */
static uint32_t *find_slot(const struct table *table, uint64_t key)
{
    progress_note();
    uint32_t mask = 2 * table->capacity - 1;
    uint64_t seed = key;
    for (uint32_t slot = (uint32_t)random_next(&seed);; slot++) {
        uint32_t *number = &table->slots[slot & mask];
        if (*number == TABLE_NONE || key_of(table_row(table, *number)) == key)
            return number;
    }
}

static void reindex(struct table *table)
{
    memset(table->slots, 0xff, 2 * (size_t)table->capacity * sizeof *table->slots);
    for (uint32_t number = 0; number < table->count; number++)
        *find_slot(table, key_of(table_row(table, number))) = number;
}

static bool grow(struct table *table)
{
    size_t capacity = MAX(2 * (size_t)table->capacity, 4);
    void *rows = capacity < INT32_MAX ? realloc(table->rows, capacity * table->row_bytes) : NULL;
    if (!rows)
        return false;
    table->rows = rows;
    uint32_t *slots = realloc(table->slots, 2 * capacity * sizeof *slots);
    if (!slots)
        return false;
    table->slots = slots;
    table->capacity = (uint32_t)capacity;
    reindex(table);
    return true;
}

void table_deinit(struct table *table)
{
    free(table->rows);
    free(table->slots);
}

uint32_t table_find(const struct table *table, uint64_t key)
{
    return table->count ? *find_slot(table, key) : TABLE_NONE;
}

uint32_t table_add(struct table *table, uint64_t key)
{
    if (table->count == table->capacity && !grow(table))
        return TABLE_NONE;
    void *row = memset(table_row(table, table->count), 0, table->row_bytes);
    memcpy(row, &key, sizeof key);
    return *find_slot(table, key) = table->count++;
}

void *table_find_or_add(struct table *table, uint64_t key)
{
    uint32_t number = table_find(table, key);
    if (number == TABLE_NONE)
        number = table_add(table, key);
    return number == TABLE_NONE ? NULL : table_row(table, number);
}

static int compare_rows(const void *left, const void *right)
{
    progress_note();
    return compare_keys(left, right);
}

void table_sort(struct table *table)
{
    if (!table->count)
        return;
    qsort(table->rows, table->count, table->row_bytes, compare_rows);
    reindex(table);
}
