/* What the comparing endpoints share: a second selection in the base_ parameters, and what to divide by. */
#pragma once

#include "api/v1/reply.h"
#include "compare/sides.h"
#include "compare/verdict.h"

/* Opens the reply, whose query is the current side. The sides are then ready to be read. */
MUST_USE bool request_open_sides(struct request *request, struct arena *arena, struct reply *reply,
                                 struct sides *sides, GError **error);

void json_pair(GString *out, const char *key, double base, double current);

/* Opens the reply's object, and says what was compared. */
void sides_write_header(GString *out, const struct sides *sides);

/* For JSON, and for text. */
extern const char *const basis_names[BASIS_CALL + 1], *const basis_phrases[BASIS_CALL];

/* Such as "per call of handle". */
const char *sides_describe_basis(const struct sides *sides);

extern const char *const cause_names[CAUSE_GONE + 1], *const gate_names[GATE_UNDECIDED + 1];

/* GET /compare, as tables. */
void compare_write_text(const struct reply *reply, const struct sides *sides, const struct verdict *verdict);
