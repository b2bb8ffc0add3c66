/* The ELF files that the process has run code from, each under a number that outlives dlclose.
 *
 * An image is known by its build id and size, not its address, so a library that is loaded again
 * keeps its number and one that takes its place does not. All but images_init is lock-free and
 * signal-safe, and may change errno. */
#pragma once

#include "base/base.h"

enum {
    IMAGE_NONE, /* code in no file, or in one too many */
    IMAGE_PROGRAM,
    IMAGES_MAX = 4096,
    IMAGES_MAX_PERMANENT = 128,
    IMAGE_STAMP_BYTES = 64,
};

/* Offsets count from the image's first page. */
struct image {
    uint64_t first_address; /* of that page, in the file's own address space */
    uint32_t size_bytes;
    uint32_t unwind_index;             /* the offset of .eh_frame_hdr, or 0 */
    uint32_t unwind_start, unwind_end; /* the segment that holds it */
    uint32_t code_start, code_end;

    /* Bytes that tell it from other files: its build id, or failing that the start of its unwind index. */
    uint8_t stamp[IMAGE_STAMP_BYTES];
    uint32_t stamp_bytes, stamp_offset, stamp_file_offset;
    bool has_build_id;

    atomic_bool is_ready;
    atomic_bool has_nodes;   /* some trie holds addresses in it */
    const char *name;        /* the loader's: it may be relative, and is empty for the program */
    _Atomic uintptr_t start; /* where it was last seen */
};

/* An image where it is loaded now. */
struct mapping {
    uint32_t image;
    uintptr_t start, end;
};

/* Numbers the program, and those of its libraries that are sure to stay. Once, first. */
void images_init(void);

/* Whether it is one of those, whose memory can be read with no precautions. */
bool image_is_permanent(uint32_t image);

/* Returns NULL if that number is not in use. */
struct image *image_get(uint32_t image);

/* No image has this number or a higher one. */
uint32_t images_end(void);

/* The permanent image whose code holds the address, or IMAGE_NONE. Keeps errno. */
uint32_t images_find_permanent(uintptr_t address);

/* Returns IMAGE_NONE, with an empty range, if no loaded file holds the address. */
struct mapping images_find(uintptr_t address);

/* The same, or else the newest image that held it when last seen. */
struct mapping images_recall(uintptr_t address);
