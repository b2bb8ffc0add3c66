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
    IMAGES_MAX_SEGMENTS = 2 * IMAGES_MAX_PERMANENT,
    FINGERPRINT_BYTES = 64,
};

/* Offsets count from the image's first page. */
struct image {
    uint64_t first_address; /* of that page, in the file's own address space */
    uint64_t file_id;       /* with no build id, what images_find_new was told of its file; or 0 */
    uint32_t size_bytes;
    uint32_t unwind_index;             /* the offset of .eh_frame_hdr, or 0 */
    uint32_t unwind_start, unwind_end; /* the segment that holds it */
    uint32_t code_start;               /* of its first executable segment */
    uint32_t dynamic;                  /* the offset of its dynamic section, or 0 */

    /* Bytes that tell it from other files: its build id, or failing that the start of its unwind index. */
    uint8_t fingerprint[FINGERPRINT_BYTES];
    uint32_t fingerprint_bytes, fingerprint_offset, fingerprint_file_offset;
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

/* An executable segment of a permanent image. A program has several after BOLT, for one. */
struct segment {
    uintptr_t start, end;
    uint32_t image;
};

/* Numbers the program, and those of its libraries that are sure to stay. Once, first. */
void images_init(void);

/* Whether it is one of those, whose memory can be read with no precautions. */
bool image_is_permanent(uint32_t image);

/* Returns NULL if that number is not in use. */
struct image *image_get(uint32_t image);

/* No image has this number or a higher one. */
uint32_t images_end(void);

/* Those of all permanent images. The last is followed by one of IMAGE_NONE. */
const struct segment *images_segments(void);

/* The one that holds the address, or NULL. Keeps errno. */
const struct segment *images_find_segment(uintptr_t address);

/* Returns IMAGE_NONE, with an empty range, if no loaded file holds the address. */
struct mapping images_find(uintptr_t address);

/* The same for a library that has just been loaded. Two builds with no build id can look alike in memory, and
 * `file_id` tells them apart. */
struct mapping images_find_new(uintptr_t address, uint64_t file_id);

/* Whether it is still where it was last seen. */
bool image_is_loaded(uint32_t image);

/* As images_find, or else the newest image that held it when last seen. */
struct mapping images_recall(uintptr_t address);
