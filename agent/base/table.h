/* A growing array of rows, indexed by a 64-bit key that is each row's first member. Unlike the
 * usual libraries' tables it reports a failed allocation, as anything in a host's process must. */
#pragma once

#include "base/base.h"

#define TABLE_NONE UINT32_MAX

struct table {
    void *rows; /* may move when a row is added */
    uint32_t *slots;
    uint32_t count, capacity;
    size_t row_bytes;
};

#define TABLE_OF(row_type) ((struct table){.row_bytes = sizeof(row_type)})
/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be parenthesised. */
#define TABLE_EACH(row_type, row, table)                                                                     \
    for (row_type * (row) = (table)->rows; (row) && (row) < (row_type *)(table)->rows + (table)->count;      \
         (row)++)
/* NOLINTEND(bugprone-macro-parentheses) */

void table_deinit(struct table *table);

/* Each returns a row's number, or TABLE_NONE: no such key, or no memory.
 * A new row is zero but for its key, which the table must not have. */
uint32_t table_find(const struct table *table, uint64_t key);
uint32_t table_add(struct table *table, uint64_t key);

/* Returns the row itself, or NULL if there is no memory. */
void *table_find_or_add(struct table *table, uint64_t key);

/* Puts the rows in order of key, which renumbers them. */
void table_sort(struct table *table);

static inline void *table_row(const struct table *table, uint32_t number)
{
    return (char *)table->rows + number * table->row_bytes;
}

/* The memory in use. The index counts for its most, since it doubles all at once. */
static inline size_t table_bytes(const struct table *table)
{
    return table->count * (table->row_bytes + 4 * sizeof *table->slots);
}
