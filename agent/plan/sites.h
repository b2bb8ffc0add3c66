/* Chooses the points of a function's entry and exits, and writes their stubs' code. */
#pragma once

#include "plan/hooks.h"
#include "plan/padding.h"

struct sites_query {
    uint32_t function;
    uint32_t symbol_bytes;   /* or 0 */
    uint32_t kept_registers; /* a mask of the DWARF numbers that the entry hook reads */
    const struct hooks *hooks;
};

/* It starts zeroed, and can be used again for the same file. */
struct sites {
    ARRAY(struct plan_point) points;
    ARRAY(struct plan_pad) pads;
    unsigned count;
    enum refusal refusal;
    uint32_t parts[PLAN_MOST_PARTS]; /* as in a plan */
    struct gaps gaps;
};

void sites_find(struct object *object, struct sites_query query, struct sites *sites);
void sites_refuse(struct sites *sites, enum refusal refusal);
