/* Functions that take the place of others: one has gone, and its main caller now calls a new one that costs
 * about as much, or less. */
#pragma once

#include "compare/comparison.h"

/* By function: the new one that has replaced it, or else itself. `costs` are by function too. */
const uint32_t *renames_find(struct arena *arena, const struct comparison *comparison,
                             const double (*costs)[SIDES]);
