/* Tells the fragments of a file's functions by their names: "f.cold", and "f.part.0", which gcc splits off
 * the start of "f". The server adds them to "f", so counting them would count some calls twice. A part stands
 * for its function only if the start has been inlined everywhere. */
#pragma once

#include "plan/symbols.h"

/* Whether that code is one. The first question about a file reads its full symbol table, if it has one. The
 * answers for the last few files are kept from one request to the next. */
bool fragments_include(const struct object *object, uint32_t offset);
