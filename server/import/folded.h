/* Folded stacks: one "root;child;leaf WEIGHT" a line. */
#pragma once

#include "import/importer.h"

/* True of any text. */
bool folded_recognise(struct cursor file);
importer folded_read;
