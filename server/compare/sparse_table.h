/* A sparse table of sums, with a row for each path, say, and a column for each slice of time. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

#define NO_ROW UINT32_MAX

struct sparse_table_entry {
    uint32_t row;
    double value;
};

struct sparse_table {
    size_t slice_count;
    GArray **slices; /* Of struct sparse_table_entry. A row may be in one several times. */
    GArray *latest;  /* By row: where it was last added to. */
};

/* Lives as long as the arena. */
struct sparse_table sparse_table_create(struct arena *arena, size_t slice_count);

/* It takes the least room if a slice's sums come together. */
void sparse_table_add(struct sparse_table *table, uint32_t row, uint32_t slice, double value);

/* Adds a slice to an array by row. */
void sparse_table_add_slice_to(const struct sparse_table *table, size_t slice, double *by_row);

/* A dense table of `count` rows, one after another. Each of the table's goes to `targets[row]`, unless that
 * is NO_ROW. */
const double *sparse_table_gather(const struct sparse_table *table, struct arena *arena,
                                  const uint32_t *targets, size_t count);
