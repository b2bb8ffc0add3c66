/* Finds debug files on this machine, in the places where gdb looks. Only one with the right build id counts.
 */
#pragma once

#include "symbols/elf_file.h"

#define DEFAULT_DEBUG_DIR "/usr/lib/debug"

/* Where a package would install the debug file of a build. */
const char *locate_installed_path(struct arena *arena, const char *debug_dir, const char *build_id);

/* Whichever tells most of `program` itself, the file installed for its build id, and the one that its
 * .gnu_debuglink names. `program` has a path and a build id. */
struct elf_file locate_debug_file(struct arena *arena, const char *debug_dir, const struct elf_file *program);

/* False if `file` has no supplement, or it is nowhere to be found. `file` has a path. */
bool locate_supplement(struct arena *arena, const char *debug_dir, const struct elf_file *file,
                       struct elf_file *out);
