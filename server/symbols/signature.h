/* A demangled name as a tree: a term is text with lists in brackets, and a list is terms. A list is parsed
 * only when it is opened, since templates nest deeply and little of them is ever shown. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

struct term {
    const char *text;  /* Without its lists, and without the scopes of its names. */
    const char *scope; /* That of its first name, such as "std::". It goes at `scope_offset`. */
    size_t scope_offset;
    struct term_list *lists; /* In the order of their offsets. */
    size_t list_count;
    struct term_list *parent;
    bool is_shown, shows_scope;
};

struct term_list {
    const char *start, *end; /* In the name, with its brackets. */
    const char *qualifiers;  /* Such as " const", after a function's parameters. */
    size_t offset;           /* In its parent's text. */
    struct term *terms;      /* NULL until it is opened. */
    size_t term_count;
    struct term *parent;
    bool is_shown;
};

/* A term whose text is the short name, with the lists of the full one in their places. Borrows both. */
struct term *signature_parse(struct arena *arena, const char *name, const char *short_name);

void signature_open_list(struct arena *arena, struct term_list *list);

/* Appends the text and what is marked as shown, with "…" for the other terms of a list. */
void signature_append(GString *out, const struct term *term);
