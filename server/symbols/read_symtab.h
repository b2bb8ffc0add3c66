/* Reads an ELF symbol table. For the sandboxed child alone: it trusts libelf with the file. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/tables.h"

/* Fills `tables->symbols`, and counts the functions. A file with no table has none. */
MUST_USE bool read_symtab(const struct elf_file *file, struct debug_tables *tables, size_t *function_count,
                          GError **error);
