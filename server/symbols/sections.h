/* Readies a file's sections for libdw, which would inflate all of them, and ignore any that it cannot. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

/* Changes the file's headers in memory. Nothing that it makes is freed: it is for a process that soon exits.
 */
MUST_USE bool sections_begin_dwarf(const struct elf_file *file, Dwarf **out, GError **error);
