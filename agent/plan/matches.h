/* Finds the code that queries stand for. */
#pragma once

#include "plan/pattern.h"
#include "plan/symbols.h"

struct query {
    uint32_t number;
    uint32_t offset;
    const char *written;    /* or NULL, if it is by its offset */
    const char *value;      /* or NULL */
    struct pattern pattern; /* with no text unless it is for symbols */
    bool has_matched;
    bool has_bad_value; /* in some function, which a note has told of */
};

/* Its bit in a function's mask. */
static inline uint64_t query_bit(const struct query *query)
{
    return query->number < 64 ? (uint64_t)1 << query->number : 0;
}

struct match {
    uint64_t offset;
    struct query *query;
    const struct symbol *symbol; /* or NULL. The code may be one version of an indirect one. */
    bool is_wanted; /* it has been singled out, so it is to be told of even if it is no function */
};

struct matches {
    ARRAY(struct match) all;
    struct symbols symbols; /* read only if some query needs them */
    bool has_symbols;
};

void matches_add(struct matches *matches, struct object *object, struct query *query);

/* By offset. At each, those with the best name come first. */
void matches_sort(struct matches *matches);
