/* Which function each of XRay's numbers stands for. */
#pragma once

#include "symbols/elf_file.h"

bool xray_map_exists(const struct elf_file *program);

/* Appends a line for each function, from number 1: its symbol, or else its address. `debug_file` has the
 * symbols, and may be the program itself. */
MUST_USE bool xray_map_list(const struct elf_file *program, const struct elf_file *debug_file, GString *out,
                            GError **error);
