/* One compilation unit's share of the code table: its scopes' address ranges, crossed with its lines. */
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"
#include "symbols/tables.h"

/* Code that the unit has nothing to say about, or that another unit has described already. */
#define SCOPE_ELSEWHERE UINT32_MAX

struct span {
    uint64_t address, end;
    uint32_t scope;
};

struct unit {
    struct arena *arena;
    struct debug_tables *tables;
    Dwarf_Die die;
    GArray *spans; /* struct span. Where they overlap the later one holds, so callers come first. */
    /* A function that the linker dropped keeps its lines, as if it started at address 0, and libdw sorts them
     * in among the real ones. So no line below this address is believed. */
    uint64_t dropped_until;

    Dwarf_Files *files;
    size_t file_count;
    uint32_t *file_texts;
};

void unit_init(struct unit *unit, struct arena *arena, struct debug_tables *tables, Dwarf_Die die);

/* The text of one of the unit's files; 0 if there is no such file. */
uint32_t unit_file(struct unit *unit, uint64_t index);

/* Appends to the code table, in the order of addresses. Fails if libdw does, and leaves the reason with it.
 */
MUST_USE bool unit_add_rows(struct unit *unit);
