/* What the launcher needs to know of an ELF file that it does not trust. A confined child parses it. */
#pragma once

#include "client/client.h"

#define MAX_BLANKS 128

/* The texts are terminated, and may otherwise be any bytes. */
struct outline {
    char build_id[256], supplement_id[256];
    char link[256], supplement_path[1024];
    uint32_t has_dwarf, blank_count;
    struct byte_range blanks[MAX_BLANKS]; /* As debug_upload_blanks gives them. */
};

/* While a collector runs, the calling thread must have a name with LAUNCHERS_PREFIX, for the child to
 * inherit.
 */
MUST_USE bool outline_read(int fd, struct outline *out);
