/* A merged tree, written in the formats of other tools. */
#pragma once

#include "query/tree.h"

/* A semicolon in a name becomes a colon. Fails, having written nothing, if the text would pass 1 GiB. */
MUST_USE bool folded_write(const struct tree *tree, GString *out, GError **error);
