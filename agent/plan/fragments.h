/* Tells the fragments of a file's functions by their names: "f.cold", and "f.part.0", which gcc splits off
 * the start of "f". The server adds them to "f", so counting them would count some calls twice. A part stands
 * for its function only if the start has been inlined everywhere. */
#pragma once

#include "plan/symbols.h"

/* Whether that code is one. The first question about a file reads its full symbol table, if it has one. The
 * answers for the last few files are kept from one request to the next. */
bool fragments_include(const struct object *object, uint32_t offset);

/* These add to a plan's `parts`, as far as there is room: one, or those that are named after a function. */
void fragments_add_part(uint32_t parts[PLAN_MOST_PARTS], uint32_t offset);
void fragments_add_owned(const struct object *object, uint32_t function, uint32_t parts[PLAN_MOST_PARTS]);
