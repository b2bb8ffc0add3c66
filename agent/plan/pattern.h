/* Tells whether a symbol is what a user has named.
 *
 * A pattern is compared with the whole demangled name, of which it may leave out what people leave out:
 * leading scopes, templates, parameters and qualifiers. So it also matches each of the shorter names that the
 * server shows. `*` stands for any text, but never reaches into brackets that the pattern has not opened. */
#pragma once

#include "base/base.h"

struct pattern {
    const char *text;
    char *word;       /* that every matching symbol has in it, or "" */
    bool is_anchored; /* it starts with "::", so it has all its scopes */
    bool has_wildcard;
    bool is_everything;
};

/* Borrows the text. */
void pattern_init(struct pattern *pattern, const char *text);
void pattern_deinit(struct pattern *pattern);

/* A function's copies and parts match as it does. */
bool pattern_matches(const struct pattern *pattern, const char *symbol);

/* Whether it is this very symbol, with its endings. */
bool pattern_spells(const struct pattern *pattern, const char *symbol);
