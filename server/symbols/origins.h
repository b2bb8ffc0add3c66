/* The source functions that DWARF's bodies and inlined calls are copies of, and what to call each one.
 *
 * An inlined call must get the name that the function's out-of-line copy has in the symbol table. Usually
 * DWARF holds it. But gcc leaves it out for whatever is local to a file, and C libraries export their
 * functions under aliases: then it comes from such a copy or, where there is none, is built from the
 * enclosing scopes. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/tables.h"

/* The namespace, class or function that something is declared in. */
struct owner {
    Dwarf_Die die;
    struct owner *outer;
    struct owner *kept; /* For origins.c; start it as NULL. */
};

struct origins;

/* Lives as long as the arena. Names become texts of `tables`. */
struct origins *origins_create(struct arena *arena, struct debug_tables *tables);

/* Takes every DW_TAG_subprogram that has an owner, since libdw cannot find an entry's parent. */
void origins_note_owner(struct origins *origins, Dwarf_Die *function, struct owner *owner);

/* The number of the function that a body or an inlined call is a copy of. `symbol` is a body's, or 0. */
uint32_t origins_add(struct origins *origins, Dwarf_Die *copy, uint32_t symbol);

uint32_t origin_start_line(const struct origins *origins, uint32_t origin);

/* Once everything has been added: each one's name, by its number. */
const uint32_t *origins_name_all(struct origins *origins);
