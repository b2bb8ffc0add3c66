/* The file that is being planned, read as it would be loaded. Only what is asked for is read. Addresses in
 * the planner are offsets from the image's first page, and 0 stands for none. */
#pragma once

#include <elfutils/libdw.h>

#include "plan/planner.h"
#include "plan/sections.h"

struct object_segment {
    uint32_t start, end; /* of what the file has of it */
    uint64_t file_offset;
    bool is_code;
};

struct object {
    struct foreign_memory memory; /* by offset */
    struct image image;
    bool is_fixed; /* it is not position-independent, so its code has absolute addresses */
    struct sections sections, debug_sections;
    bool lacks_supplement; /* as object_dwarf has found */

    /* The rest is its own. */
    struct object_segment segments[16];
    unsigned segment_count;
    uint64_t loaded_bytes; /* from the start of the file */
    struct object_cache *cache;
    int supplement_file;
    Elf *debug_elf, *supplement_elf;
    Dwarf *dwarf, *supplement;
};

/* Returns false unless it is a file for this machine that holds the image. Even then, or if the request is
 * abandoned, call object_deinit. */
MUST_USE bool object_init(struct object *object, const struct elf_source files[PLANNER_FILES],
                          const struct image *image);
void object_deinit(struct object *object);

/* Fails unless they all lie in one segment. */
MUST_USE bool object_read(struct object *object, uint32_t offset, void *to, size_t bytes);

/* Gives zeros for whatever lies past the segment. */
void object_peek(struct object *object, uint32_t offset, void *to, size_t bytes);

bool object_is_code(const struct object *object, uint32_t offset);

/* The offset of an address as the file was linked, or 0 if that is outside the image. */
uint32_t object_offset_of(const struct object *object, uint64_t address);

/* Where a pointer in the file's data leads once it is relocated, if that is in the image; or 0. */
uint32_t object_read_pointer(struct object *object, uint32_t offset);

/* Those of the debug file if that has DWARF, or else of the file itself if it has; or NULL. */
const struct sections *object_dwarf_sections(const struct object *object);

/* The same file for libdw, or NULL. They stay the object's. */
Elf *object_debug_elf(struct object *object);
Dwarf *object_dwarf(struct object *object);
