/* What the headers of a loaded ELF file say of it. */
#pragma once

#include "base/memory_reader.h"

#define FINGERPRINT_BYTES 64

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
    uint8_t has_build_id;

    /* For a table of images to set. */
    _Atomic uint8_t is_ready;
    _Atomic uint8_t has_nodes; /* some trie holds addresses in it */
    const char *name;          /* the loader's: it may be relative, and is empty for the program */
    _Atomic uintptr_t start;   /* where it was last seen */
};

/* Fills in a zeroed image from the file whose first page is at `start`. The reader's window must hold an ELF
 * header. Signal-safe, whatever the memory holds. */
MUST_USE bool image_read(struct image *image, struct memory_reader *reader, uintptr_t start);

/* The same, given where its program headers are. */
bool image_read_headers(struct image *image, struct memory_reader *reader, uintptr_t start, uintptr_t headers,
                        size_t count);

/* Whether these bytes are the image's fingerprint. */
bool image_has_fingerprint(const struct image *image, const uint8_t *fingerprint);
