/* The files that another process's loader has loaded, and their dynamic symbols. Every walk is bounded, since
 * the process may change or forge what is read. */
#pragma once

#include <elf.h>

#include "elf/image.h"
#include "outside/attach/target.h"

struct loaded_file {
    struct image image;
    uintptr_t start, bias;
    uintptr_t name;                             /* where the loader has it */
    uintptr_t code_end;                         /* of its last executable segment */
    uintptr_t symbols, strings, gnu_hash, hash; /* each may be 0 */
    bool is_from_go;                            /* by its notes, which a C linker may leave out */
};

static inline bool loaded_file_contains(const struct loaded_file *file, uintptr_t address)
{
    return address - file->start < file->image.size_bytes;
}

/* The file whose ELF header is at `start`. */
MUST_USE bool loaded_file_read(struct target *target, uintptr_t start, struct loaded_file *out);

/* Finds a symbol that the file defines. */
MUST_USE bool loaded_file_find(const struct target *target, const struct loaded_file *file, const char *name,
                               Elf64_Sym *out);

/* Its address, or 0. */
uintptr_t loaded_file_symbol(const struct target *target, const struct loaded_file *file, const char *name);

/* Reads the list that starts in `_r_debug`, the program first. Returns how many files it has filled in. */
size_t link_map_read(struct target *target, uintptr_t r_debug, uintptr_t program_start,
                     struct loaded_file *files, size_t capacity);
