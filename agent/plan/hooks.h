/* Tells which functions the compiler has given hooks or sleds of its own. */
#pragma once

#include "plan/part.h"

/* How a file gets at __cyg_profile_func_enter. Each may be 0. */
struct hooks {
    uint32_t function;
    uint32_t slots[2]; /* for its stub, and for its address */
};

/* It looks that one name up as the loader would, and reads few others. */
struct hooks hooks_find(struct object *object);

bool hooks_are_in(const struct hooks *hooks, struct object *object, const struct part *part);
