/* The table of functions that Go's runtime keeps for its own tracebacks, from Go 1.18 on. Stripping leaves
 * it, and it is all that a Go program has in place of .eh_frame. Whatever the file holds, the worst is a
 * wrong answer.
 */
#pragma once

#include "elf/symtab.h"

struct go_table {
    uint64_t text;                              /* the address that functions count from */
    uint64_t names, value_tables, descriptions; /* where each starts in the file */
    struct go_entry *entries;                   /* by address, and one more for the end of the last */
    uint32_t count;
    uint8_t instruction_bytes, flags_at;
};

struct go_function {
    uint64_t address;
    uint64_t name, depths; /* where each starts in the file; the second may be 0 */
    bool is_outermost, switches_stacks;
};

/* Returns false if the file has none, or there is no memory. */
bool go_table_init(struct go_table *table, struct elf_source source);
void go_table_deinit(struct go_table *table);

/* Addresses are in the file's own address space. */
MUST_USE bool go_table_find(const struct go_table *table, struct elf_source source, uint64_t address,
                            struct go_function *function);

/* How far the function has moved the stack pointer down by that address, or -1. */
int32_t go_table_depth_at(const struct go_table *table, struct elf_source source,
                          const struct go_function *function, uint64_t address);
