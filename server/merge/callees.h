/* The functions that stored stacks have below one that is not counted. A value's path has only counted calls,
 * so this is all that ties a value site to such a function. */
#pragma once

#include "merge/frames.h"

/* Callers read the first part. */
struct callees {
    bool is_counted; /* The function is, after all. It then has no callees here. */

    struct frames *frames;
    GArray *is_callee; /* bool, by function. */
};

/* Of the frames' focus. Lives as long as the arena. */
struct callees callees_create(struct arena *arena, struct frames *frames);

/* A stacks_visitor. */
void callees_add_stacks(void *context, const struct stacks *stacks);

static inline bool callees_include(const struct callees *callees, uint32_t function)
{
    return !callees->is_counted && function < callees->is_callee->len &&
           g_array_index(callees->is_callee, bool, function);
}
