/* GET /compare, as tables. */
#pragma once

#include "api/v1/sides.h"
#include "compare/verdict.h"

extern const char *const cause_names[CAUSE_GONE + 1], *const gate_names[GATE_UNDECIDED + 1];

void compare_write_text(const struct reply *reply, const struct sides *sides, const struct verdict *verdict);
