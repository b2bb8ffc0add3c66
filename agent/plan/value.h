/* Turns what follows the function and its colon in --value into a struct plan_value.
 * docs/guides/record-values.md has the forms. What cannot be read rightly is refused. */
#pragma once

#include <elfutils/libdw.h>

#include "record/plan.h"

#define VALUE_MOST_ENUMERATORS 1024
#define VALUE_NOTE_BYTES 512

struct value_function {
    uint64_t address; /* as linked */
    const char *symbol;
    bool is_local;            /* by its symbol's binding */
    uint32_t first_words[64]; /* of its code */
};

struct planned_value {
    struct plan_value value; /* with no name */
    struct plan_enumerator enumerators[VALUE_MOST_ENUMERATORS];
    char note[VALUE_NOTE_BYTES]; /* if it is refused: why, as a clause in lower case */
};

/* `dwarf` is NULL if there is none, and otherwise has been given any supplement that it needs. */
MUST_USE bool value_plan(Dwarf *dwarf, const struct value_function *function, const char *text,
                         struct planned_value *out);
