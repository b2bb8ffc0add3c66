/* Unwind rules for the code that .eh_frame_hdr leaves out: a static program's, which has .eh_frame but no
 * index to it; Go's; and musl's. */
#pragma once

#include "elf/go_table.h"
#include "observe/module_code.h"

struct module_rules {
    struct fallback_rules fallback;
    struct module_code code;
    struct go_table go;
    /* Once it is needed, a bit for each byte of one executable segment, set where a function seems to start.
     */
    const struct module_segment *text;
    uint8_t *entries;
};

/* Borrows the source, which may be changed in `code` for another with the same contents. Returns NULL if
 * there is no memory. */
struct module_rules *module_rules_create(const struct image *image, struct elf_source source);
void module_rules_destroy(struct module_rules *rules); /* accepts NULL */
