/* The tables by which the dynamic loader links a loaded file. */
#pragma once

#include <dlfcn.h>
#include <link.h>

#include "base/base.h"

struct relocations {
    const Elf64_Rela *first;
    size_t count;
};

/* Addresses in memory. What the file lacks is 0. */
struct dynamic {
    const Elf64_Sym *symbols;
    const char *strings;
    size_t symbol_count, strings_bytes;
    const uint32_t *gnu_hash;
    struct relocations data;  /* less those that are known to name no symbol */
    struct relocations calls; /* which may be left until the first call */
};

/* For a file that may be unloaded meanwhile, which is read only through `copy`. `section` is where its
 * dynamic section is, and `bias` is what the loader has added to its addresses. */
MUST_USE bool dynamic_read(bool (*copy)(void *to, uintptr_t address, size_t bytes), uintptr_t section,
                           uintptr_t bias, struct dynamic *out);

/* The loaded file that holds an address, or NULL. Signal-safe. */
static inline const struct link_map *link_map_at(uintptr_t address)
{
    struct dl_find_object found;
    return _dl_find_object((void *)address, &found) == 0 ? found.dlfo_link_map : NULL;
}

/* For a library that the calling thread is loading. */
MUST_USE bool dynamic_of_loading(const struct link_map *library, struct dynamic *out);

/* These two read the tables in place. The first returns NULL if the file defines no such symbol. */
const Elf64_Sym *dynamic_find_export(const struct dynamic *dynamic, const char *name);
bool dynamic_imports(const struct dynamic *dynamic, const char *name);

/* These two are for a callback of dl_iterate_phdr. */

/* False if the file has no such tables, or another thread has yet to relocate it. */
MUST_USE bool dynamic_of(const struct dl_phdr_info *file, struct dynamic *out);

/* Writes an aligned word, even to a page that the loader has made read-only. If the system forbids that,
 * returns false and sets errno. */
bool dynamic_overwrite(const struct dl_phdr_info *file, uintptr_t address, uintptr_t value);
