/* The types that DWARF describes, as far as it takes to say where a value lies. */
#pragma once

#include <elfutils/libdw.h>

#include "base/base.h"

/* Of types within each other. Damaged DWARF may have one that holds itself. */
#define TYPE_MOST_DEPTH 24

enum type_kind {
    TYPE_UNKNOWN, /* such as a vector, or one that cannot be read */
    TYPE_VOID,
    TYPE_UNTYPED, /* a word of which there is no debug information */
    TYPE_INTEGER,
    TYPE_BOOL,
    TYPE_ENUM,
    TYPE_FLOAT,
    TYPE_COMPLEX,
    TYPE_POINTER,
    TYPE_REFERENCE,
    TYPE_FUNCTION,
    TYPE_ARRAY,
    TYPE_RECORD, /* a struct, class or union */
};

/* With its typedefs and qualifiers taken off. */
struct type {
    Dwarf_Die die;
    enum type_kind kind;
    uint64_t size_bytes; /* 0 if it is not known */
    bool is_signed;
    bool is_incomplete; /* a record that its unit only declares */
    unsigned dimension; /* of an array: how many of the die's have been indexed */
};

/* That of a parameter or a member, what a pointer points to, or what a function returns. */
struct type type_of(Dwarf_Die *die);

/* For messages. Never NULL. */
const char *type_name(struct type type);

/* Looks through the other units for the definition of an incomplete record. Returns false if there is none,
 * or there are several that differ. */
bool type_complete(struct type *type, Dwarf *dwarf);

/* Of an array. The length is 0 if it is not fixed. */
struct type type_element(struct type array);
uint64_t type_length(struct type array);

bool type_is_character(struct type type);

/* A field, or a base class. */
struct member {
    Dwarf_Die die;
    const char *name; /* or NULL */
    struct type type;
    uint64_t offset_bits;
    unsigned bit_count; /* 0 unless it is a bit-field */
    bool is_base;
    bool has_no_offset; /* as with a virtual base, whose place depends on the object */
};

/* Start with a zeroed member. */
bool type_next_member(struct type record, struct member *member);

/* Whether C++ passes it by a hidden pointer, because copying or destroying it runs code. */
enum copying {
    COPYING_TRIVIAL,
    COPYING_BY_CODE,
    COPYING_UNKNOWN
};
enum copying type_copying(struct type type, Dwarf *dwarf);

/* Steps through a die's children. Start with a zeroed one. */
bool die_next_child(Dwarf_Die *parent, Dwarf_Die *child);
#define DIE_EACH_CHILD(child, parent) for (Dwarf_Die child = {0}; die_next_child(parent, &(child));)

/* An attribute, perhaps of the declaration or the abstract instance. A flag is 0 or 1. */
uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise);

/* Returns false if it is no constant. */
bool die_constant(Dwarf_Die *die, unsigned name, int64_t *number);

/* Returns false, leaving `out` as it was, unless the die itself has that reference. */
bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *out);
