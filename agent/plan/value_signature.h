/* A function's parameters and result, and where each is when the hooks run.
 *
 * DWARF alone will not do: without optimisation it gives only where the prologue stores a parameter. Nor will
 * the ABI, since an optimiser may change how a local function is called. So the ABI is followed where it must
 * hold and DWARF does not contradict it, and DWARF is followed elsewhere. */
#pragma once

#include "plan/types.h"
#include "plan/value.h"
#include "plan/value_place.h"

#define SIGNATURE_MOST_PARAMETERS 32

struct parameter {
    const char *name;   /* or NULL */
    bool is_artificial; /* as `this` is */
    struct type type;
    struct place place;
    const char *trouble; /* if the place is unknown: a clause that says why */
};

struct signature {
    struct parameter result, parameters[SIGNATURE_MOST_PARAMETERS];
    unsigned count;
};

/* Returns false if the DWARF does not describe the function with its types. */
MUST_USE bool signature_read(Dwarf *dwarf, const struct value_function *function, struct signature *out);

/* Whether the symbol is that of a copy which the compiler has made, such as parse.isra.0. */
bool signature_is_of_clone(const char *symbol);
