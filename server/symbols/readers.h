/* Reading a file's DWARF and its symbol table. For the sandboxed child alone: these trust libdw and libelf
 * with the file, and libdw tries to open others that the file names. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/tables.h"

/* Why some inlined calls could not be read. */
enum dwarf_gap {
    GAP_NONE,
    GAP_SPLIT,      /* They are in .dwo files. */
    GAP_SUPPLEMENT, /* Their names are in a supplement that was not given. */
};

/* Fills the scopes (inlined calls) and the code (source lines) of tables that have their symbols.
 * `supplement` may be NULL. */
MUST_USE bool read_dwarf(const struct elf_file *file, const struct elf_file *supplement,
                         struct debug_tables *tables, enum dwarf_gap *gap, GError **error);

/* Fills `tables->symbols`, and counts the functions. A file with no table has none. */
MUST_USE bool read_symtab(const struct elf_file *file, struct debug_tables *tables, size_t *function_count,
                          GError **error);
