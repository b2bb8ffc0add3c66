/* A module's code and unwind tables, read from its file. That works where the process's memory cannot be
 * read, and after it has gone. The file is the host's, and may hold anything. */
#pragma once

#include "elf/symtab.h"
#include "unwind/address_space.h"

struct module_segment {
    uint64_t offset; /* from the image's first page */
    uint64_t file_offset, size_bytes;
    uint32_t flags; /* as in a program header */
};

struct module_code {
    /* The image as it would be loaded at address 0, before relocation. */
    struct foreign_memory memory;
    struct elf_source source;
    uint64_t first_address; /* as in struct image */
    struct module_segment segments[16];
    unsigned segment_count;
};

/* Borrows the source. Returns false, and leaves nothing to copy, if it is no ELF file. */
bool module_code_init(struct module_code *code, struct elf_source source);

/* Fills in a zeroed image. */
MUST_USE bool module_code_read_image(struct module_code *code, struct image *image);

/* Or NULL. */
const struct module_segment *module_code_segment_at(const struct module_code *code, uint64_t offset);

/* Copies bytes that no process changes. Returns false if they are not such. */
bool module_code_copy(const struct module_code *code, void *to, uint64_t offset, size_t bytes);

/* The offset in the image of an executable mapping that starts at this offset in the file. */
uint64_t module_code_offset_of(const struct module_code *code, uint64_t file_offset);
