/* Finds padding that nothing runs. The host may overwrite it. */
#pragma once

#include "plan/body.h"

/* How many bytes of it follow an instruction of the body, whose exits have been found. */
uint32_t padding_after(struct body *body, const struct part *part, const struct step *step);

struct pad_list {
    ARRAY(uint32_t) offsets;
};

/* Remembers what follows the functions that were last looked at. It starts zeroed. */
struct gaps {
    struct gap {
        struct step before;
        uint32_t number, size_bytes;
        bool is_read;
    } recent[64];
};

/* Returns how many pads a short jump at `offset` can reach. They are added to the list, unless it has them or
 * is NULL. */
unsigned padding_find_pads(struct body *body, struct gaps *gaps, uint32_t offset, struct pad_list *pads);
