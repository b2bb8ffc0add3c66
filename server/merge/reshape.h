/* Other ways to draw the paths of a merge. */
#pragma once

#include "merge/merge.h"

/* Both fill a new merge with the same frames, and set where each of the old paths' own values has gone. They
 * stop short if the thread's budget does. */

/* A call goes back onto an earlier one of the same function, if every function in between is also on the way
 * to that one. So each function keeps its self, total and calls. */
void reshape_fold_recursion(const struct merge *from, struct merge *into, uint32_t *places);

/* Paths start at the function that has the value, and go out through its callers. They have no calls. That
 * can take far more room. */
void reshape_invert(const struct merge *from, struct merge *into, uint32_t *places);
