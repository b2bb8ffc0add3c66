#include "compare/ledger.h"

struct place {
    uint32_t slice; /* From 1. */
    uint32_t index;
};

struct ledger ledger_create(struct arena *arena, size_t slice_count)
{
    struct ledger ledger = {.slice_count = slice_count,
                            .slices = ARENA_NEW(arena, GArray *, slice_count),
                            .latest = arena_array(arena, sizeof(struct place))};
    for (size_t i = 0; i < slice_count; i++)
        ledger.slices[i] = arena_array(arena, sizeof(struct ledger_entry));
    return ledger;
}

void ledger_add(struct ledger *ledger, uint32_t row, uint32_t slice, double value)
{
    if (row >= ledger->latest->len)
        g_array_set_size(ledger->latest, row + 1024);
    struct place *place = &g_array_index(ledger->latest, struct place, row);
    GArray *entries = ledger->slices[slice];
    if (place->slice == slice + 1) {
        g_array_index(entries, struct ledger_entry, place->index).value += value;
        return;
    }
    *place = (struct place){slice + 1, entries->len};
    g_array_append_vals(entries, &(struct ledger_entry){row, value}, 1);
}

void ledger_add_slice_to(const struct ledger *ledger, size_t slice, double *by_row)
{
    const struct ledger_entry *entries = (const struct ledger_entry *)ledger->slices[slice]->data;
    for (size_t i = 0; i < ledger->slices[slice]->len; i++)
        by_row[entries[i].row] += entries[i].value;
}

const double *ledger_gather(const struct ledger *ledger, struct arena *arena, const uint32_t *targets,
                            size_t count)
{
    double *table = ARENA_NEW(arena, double, count * ledger->slice_count);
    for (size_t slice = 0; slice < ledger->slice_count; slice++) {
        const struct ledger_entry *entries = (const struct ledger_entry *)ledger->slices[slice]->data;
        for (size_t i = 0; i < ledger->slices[slice]->len; i++)
            if (targets[entries[i].row] != NO_ROW)
                table[targets[entries[i].row] * ledger->slice_count + slice] += entries[i].value;
    }
    return table;
}
