#include "compare/sparse_table.h"

struct place {
    uint32_t slice; /* From 1. */
    uint32_t index;
};

struct sparse_table sparse_table_create(struct arena *arena, size_t slice_count)
{
    struct sparse_table table = {.slice_count = slice_count,
                                 .slices = ARENA_NEW(arena, GArray *, slice_count),
                                 .latest = arena_array(arena, sizeof(struct place))};
    for (size_t i = 0; i < slice_count; i++)
        table.slices[i] = arena_array(arena, sizeof(struct sparse_table_entry));
    return table;
}

void sparse_table_add(struct sparse_table *table, uint32_t row, uint32_t slice, double value)
{
    if (row >= table->latest->len)
        g_array_set_size(table->latest, row + 1024);
    struct place *place = &g_array_index(table->latest, struct place, row);
    GArray *entries = table->slices[slice];
    if (place->slice == slice + 1) {
        g_array_index(entries, struct sparse_table_entry, place->index).value += value;
        return;
    }
    *place = (struct place){slice + 1, entries->len};
    g_array_append_vals(entries, &(struct sparse_table_entry){row, value}, 1);
}

void sparse_table_add_slice_to(const struct sparse_table *table, size_t slice, double *by_row)
{
    const struct sparse_table_entry *entries = (const struct sparse_table_entry *)table->slices[slice]->data;
    for (size_t i = 0; i < table->slices[slice]->len; i++)
        by_row[entries[i].row] += entries[i].value;
}

const double *sparse_table_gather(const struct sparse_table *table, struct arena *arena,
                                  const uint32_t *targets, size_t count)
{
    double *dense = ARENA_NEW(arena, double, count * table->slice_count);
    for (size_t slice = 0; slice < table->slice_count; slice++) {
        const struct sparse_table_entry *entries =
            (const struct sparse_table_entry *)table->slices[slice]->data;
        for (size_t i = 0; i < table->slices[slice]->len; i++)
            if (targets[entries[i].row] != NO_ROW)
                dense[targets[entries[i].row] * table->slice_count + slice] += entries[i].value;
    }
    return dense;
}
