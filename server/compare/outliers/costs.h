/* What each function costs each member. It takes memory for members times functions, and
 * not for members times paths. */
#pragma once

#include "compare/outliers/fleet.h"

struct cost {
    float total, self; /* With its callees, and without. */
};

/* Callers read it. */
struct costs {
    struct functions *functions;
    GArray **by_member;     /* Each of struct cost, by function, and perhaps cut short. */
    const uint32_t *depths; /* By function: the least at which it was seen. */
};

/* Each member's costs are of its own window, in the unit of its cells. They live as long as the arena. */
MUST_USE bool costs_read(struct arena *arena, struct fleet *fleet, const struct window *windows,
                         struct costs *out, GError **error);

static inline struct cost costs_get(const struct costs *costs, size_t member, uint32_t function)
{
    const GArray *own = costs->by_member[member];
    return function < own->len ? g_array_index(own, struct cost, function) : (struct cost){0};
}
