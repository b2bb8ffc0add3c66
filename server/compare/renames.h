/* Functions that take the place of others: one has gone, and a new one has its name in another scope or with
 * other parameters, or has its main caller and costs about as much. */
#pragma once

#include "compare/comparison.h"

/* By function: the new one that has replaced it, or else itself. `costs` are by function too. */
const uint32_t *renames_find(struct arena *arena, const struct comparison *comparison,
                             const double (*costs)[SIDES]);
