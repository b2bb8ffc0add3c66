/* Finds what a user may have meant by a pattern that matches nothing. */
#pragma once

#include "plan/matches.h"
#include "plan/reply.h"

/* Adds notes with the few nearest names, for each query that has not matched. A distance is 1 for a
 * difference of case or scope, 2 for each letter that is wrong, and 3 or more for a part of a name. */
void near_suggest(const struct symbols *symbols, const struct query *queries, size_t count,
                  struct reply *reply);
