/* The ELF files that the process has run code from, each under a number that outlives dlclose.
 *
 * An image is known by its build id and size, not its address, so a library that is loaded again
 * keeps its number and one that takes its place does not. All but images_init is lock-free and
 * signal-safe. */
#pragma once

#include <dlfcn.h>

#include "elf/image.h"

enum {
    IMAGE_NONE, /* code in no file, or in one too many */
    IMAGE_PROGRAM,
    IMAGES_MAX = 4096,
    IMAGES_MAX_PERMANENT = 128,
    IMAGES_MAX_SEGMENTS = 2 * IMAGES_MAX_PERMANENT,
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

/* Numbers the program, and those of its libraries that are sure to stay. Returns how many those are. Once,
 * first. */
uint32_t images_init(void);

/* NULL, or what to call when a library is seen for the first time or at a new address. Set once. */
extern void (*images_on_move)(uint32_t image) __attribute__((visibility("hidden")));

/* _dl_find_object, past any wrapper of the agent's. */
extern __typeof__(_dl_find_object) *_Atomic images_find_object __attribute__((visibility("hidden")));

/* Whether it is one of those, whose memory can be read with no precautions. */
bool image_is_permanent(uint32_t image);

/* Returns NULL if that number is not in use. */
struct image *image_get(uint32_t image);

/* No image has this number or a higher one. */
uint32_t images_end(void);

/* Those of all permanent images. The last is followed by one of IMAGE_NONE. */
const struct segment *images_segments(void);

/* The one that holds the address, or NULL. */
const struct segment *images_find_segment(uintptr_t address);

/* Returns IMAGE_NONE, with an empty range, if no loaded file holds the address. */
struct mapping images_find(uintptr_t address);

/* The same for a library that has just been loaded. Two builds with no build id can look alike in memory, and
 * `file_id` tells them apart. */
struct mapping images_find_new(uintptr_t address, uint64_t file_id);

/* Whether it is still where it was last seen. */
bool image_is_loaded(uint32_t image);
