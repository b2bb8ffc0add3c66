/* An ELF file by its section headers, which is how a debug file must be read. */
#pragma once

#include "elf/symtab.h"

struct sections {
    struct elf_source source;
    Elf64_Shdr *headers;
    size_t count;
    char *names;
    size_t names_bytes;
};

/* There are none if the source is missing, or is no ELF file. */
void sections_init(struct sections *sections, struct elf_source source);

/* Each returns the first such section, or NULL. */
const Elf64_Shdr *sections_of_type(const struct sections *sections, uint32_t type);
const Elf64_Shdr *sections_named(const struct sections *sections, const char *name);
const Elf64_Shdr *sections_linked(const struct sections *sections, const Elf64_Shdr *section);

/* Its content, with a terminator, in scratch memory; or NULL. Accepts NULL. */
void *sections_load(const struct sections *sections, const Elf64_Shdr *section);
