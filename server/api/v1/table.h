/* Aligned tables for terminals, and the numbers in their cells. All text is printable. */
#pragma once

#include "base/query_budget.h"
#include "base/sizes.h"

struct table {
    const char *alignment; /* 'l' or 'r' for each column. One whose cells are all empty takes no room. */
    GArray *cells;         /* const char *, row after row. */
};

struct table table_create(struct arena *arena, const char *alignment);

/* Adds cells, which it borrows. A row ends when it is full. Once the thread's budget has run out, they are
 * not even worked out. */
#define TABLE_ADD(table, ...)                                                                                \
    (void)(query_budget_has_room(0) &&                                                                       \
           g_array_append_vals((table)->cells, (const char *[]){__VA_ARGS__},                                \
                               sizeof((const char *[]){__VA_ARGS__}) / sizeof(const char *)))

void table_write(const struct table *table, GString *out);

/* Exact. */
const char *cell_decimal(struct arena *arena, amount value, unsigned decimals);
const char *cell_integer(struct arena *arena, amount value);
const char *cell_percent(struct arena *arena, amount part, amount whole);
/* A bar of up to 40 characters, for a part of at most the whole. */
const char *cell_bar(amount part, amount whole);
