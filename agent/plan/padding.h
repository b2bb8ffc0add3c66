/* Finds padding that nothing runs. The host may overwrite it. */
#pragma once

#include "plan/body.h"

/* How many bytes of it follow an instruction of the body, whose exits have been found. */
uint32_t padding_after(struct body *body, const struct part *part, const struct step *step);

struct pad_list {
    ARRAY(uint32_t) offsets;
};

/* Adds the pads that a short jump at `offset` can reach, unless the list has them. Returns how many those
 * are. */
unsigned padding_find_pads(struct body *body, uint32_t offset, struct pad_list *pads);
