/* What the comparing endpoints share: a second selection in the base_ parameters, and what to divide by. */
#pragma once

#include "api/v1/reply.h"
#include "compare/sides.h"

/* Opens the reply, whose query is the current side. See sides_compare. */
MUST_USE bool request_compare(struct request *request, struct arena *arena, bool with_shifts,
                              struct reply *reply, struct sides *sides, GError **error);

/* Opens the reply's object, and says what was compared. */
void sides_write_header(GString *out, const struct sides *sides);

/* Such as "per call of handle". */
const char *sides_describe_basis(const struct sides *sides);
