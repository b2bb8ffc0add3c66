/* Tells from DWARF which of the functions that a user has named the compiler has inlined. No patch can count
 * those calls. */
#pragma once

#include "plan/matches.h"
#include "plan/reply.h"

/* Adds a refusal for each that has no code of its own, which counts as a match, and a note for each that has.
 * That means reading all of the DWARF. So unless it is to be thorough, it looks only where there is little,
 * and where something has matched. */
void inlined_report(struct object *object, const struct matches *matches, struct query *queries, size_t count,
                    bool is_thorough, struct reply *reply);
