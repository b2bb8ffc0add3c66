/* Folded stacks: one "root;child;leaf WEIGHT" a line. */
#pragma once

#include "profile/profile.h"
#include "query/tree.h"

/* Fills in the stacks and one series, with the metric "samples". `text` is not empty, and holds no NUL.
 * Sets *warning if a weight had to be rounded. */
MUST_USE bool folded_read(struct arena *arena, const char *text, size_t size, struct profile *out,
                          const char **warning, GError **error);

/* A semicolon in a name becomes a colon. Fails, having written nothing, if the text would pass 1 GiB. */
MUST_USE bool folded_write(const struct tree *tree, GString *out, GError **error);
