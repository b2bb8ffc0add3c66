/* What was seen at each machine instruction of each build: what a compiler's profile is made from. */
#pragma once

#include "merge/counts.h"

struct call_target {
    uint32_t function;
    amount count; /* At least. */
};

struct address_sums {
    uint64_t address;          /* As its frames have it. */
    amount own;                /* The metric, with this instruction innermost. */
    amount entries;            /* Counted calls of the function that starts here... */
    const struct count *count; /* ...and, if there are any, what is known of the others. */
    amount calls;              /* Indirect calls made here. */
    GArray *targets;           /* struct call_target; or NULL. */
};

struct build {
    struct module module;
    struct intern_table *numbers;
    GArray *sums; /* struct address_sums */
};

/* Callers read the first part. */
struct addresses {
    struct frames *frames;
    GArray *builds; /* struct build */

    struct arena *arena;
    const char *metric;
    const struct counts *counts;
    struct intern_table *build_keys, *target_keys;
    GArray *target_places; /* By target key, its index in its address's targets. */
    int64_t stacks_id;
    GArray *module_builds; /* For those stacks: 1 + a module's build, or 0 until it is met. */
};

/* Lives as long as the arena. The metric is a sum, and the counts are finished. */
struct addresses *addresses_create(struct arena *arena, struct frames *frames, const char *metric,
                                   const struct counts *counts);

/* A profile_visitor, for the metric, calls and values of stacks that have addresses. */
void addresses_add_profile(void *context, const struct profile *profile);

/* The build of the file called `name`, or with NULL of the program. Fails unless there is exactly one. */
MUST_USE bool addresses_find_build(const struct addresses *addresses, const char *name,
                                   const struct build **out, GError **error);
