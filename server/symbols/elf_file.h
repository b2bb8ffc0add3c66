/* What the headers of an ELF file say: which build it is of, and what it has to tell about it. */
#pragma once

#include <gelf.h>

#include "base/arena.h"
#include "base/error.h"
#include "symbols/tables.h"

struct elf_file {
    Elf *elf;
    const char *path; /* NULL, with an `fd` of -1, for one in memory. */
    int fd;
    size_t size_bytes;
    const char *build_id;   /* In hexadecimal; empty if it has none. */
    enum debug_level level; /* The most that its sections could give. */

    /* dwz moves the DWARF that a package's files share into a supplement. Both are NULL if there is none. */
    const char *supplement_path, *supplement_id;
};

/* Both refuse what is not ELF, or is cut short. The arena holds the file open. `bytes` may be written to. */
MUST_USE bool elf_file_open(struct arena *arena, const char *path, struct elf_file *out, GError **error);
MUST_USE bool elf_file_over(struct arena *arena, char *bytes, size_t size, struct elf_file *out,
                            GError **error);

/* Refuses what no profile could refer to: anything but a program or library that has a build id. */
MUST_USE bool elf_file_check_program(const struct elf_file *file, GError **error);

/* What to add to an offset in the program's code to get its address as linked; -1 if there is no code. */
int64_t elf_file_code_bias(const struct elf_file *file);

/* For walking the sections: start with a zeroed one. */
struct elf_section {
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section);

/* NULL unless the file has the section's contents. */
Elf_Scn *elf_file_find_section(const struct elf_file *file, const char *name);
