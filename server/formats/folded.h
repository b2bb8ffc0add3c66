/* Folded stacks: one "root;child;leaf WEIGHT" a line. */
#pragma once

#include "formats/importer.h"
#include "query/tree.h"

/* True of any text. */
bool folded_recognise(struct cursor file);
importer folded_read;

/* A semicolon in a name becomes a colon. Fails, having written nothing, if the text would pass 1 GiB. */
MUST_USE bool folded_write(const struct tree *tree, GString *out, GError **error);
