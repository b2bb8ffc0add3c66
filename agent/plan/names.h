/* From a raw symbol to the names that people read. They must agree with those of server/symbols. */
#pragma once

#include "base/base.h"

#define NAME_MOST_BYTES (16 * KIB)

/* Its length without a version, or any of the endings that compilers give to copies and parts of a function.
 */
size_t name_stem_length(const char *symbol);

/* Whether it has that ending, such as ".cold". */
bool name_has_ending(const char *symbol, const char *ending);

enum name_style {
    NAME_PLAIN,       /* with its parameters */
    NAME_WITH_RESULT, /* and the type that a template returns */
    NAME_WITH_HASH,   /* Rust's */
};

/* Writes the demangled stem, or else the stem itself. Returns whether it was mangled. */
bool name_demangle(const char *symbol, enum name_style style, char name[NAME_MOST_BYTES]);

/* Past the bracket that closes the one at `at`; or NULL if that is no bracket, or is never closed. */
const char *name_after_brackets(const char *at);

/* Leaves out templates and parameters, in place. */
void name_shorten(char *name);

static inline bool name_is_word_char(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$' || c & 0x80;
}
