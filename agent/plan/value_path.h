/* Follows a path such as c->argv[0]->type from a parameter to the object that it names. */
#pragma once

#include "plan/value_signature.h"

struct object {
    struct type type;
    struct place place;
    unsigned first_bit, bit_count; /* of a bit-field, from the place's offset on */
};

struct path {
    Dwarf *dwarf; /* or NULL */
    const struct value_function *function;
    const char *text;
    struct planned_value *out; /* for its note, and whether it is at the exit */

    /* The rest is its own. */
    const char *at;
};

/* All of these return false with a note. This leaves `at` where the path ends. */
MUST_USE bool path_follow(struct path *path, struct object *out);

/* Replaces a pointer by what it points to, and a record by its only field. */
MUST_USE bool path_dereference(struct path *path, struct object *object);
bool path_unwrap(struct object *object);

/* Fills in how to fetch the object's bits, or else its address. */
MUST_USE bool path_load(struct path *path, const struct object *object, struct plan_value *value);
MUST_USE bool path_take_address(struct path *path, const struct object *object, struct plan_value *value);

/* Adds to the note, and returns false. The second adds the names of a record's fields. */
__attribute__((format(printf, 2, 3))) bool path_refuse(struct path *path, const char *format, ...);
bool path_offer_fields(struct path *path, struct type record);
