/* Numbers series from 0 by their values of some labels. */
#pragma once

#include "base/intern.h"
#include "profile/labels.h"

/* In place of a label key. No label has it. */
#define GROUP_BY_SERVICE ""

/* Callers read the keys. */
struct groups {
    const GArray *keys; /* const char *. */
    struct intern_table *identities;
    GString *buffer;
};

/* Lives as long as the arena. */
struct groups groups_create(struct arena *arena, const GArray *keys);

/* The group is new if its number equals the count before the call. */
uint32_t groups_add(struct groups *groups, const char *service, struct labels labels);

/* A text that tells the group from the others, and sorts as its values do. */
const char *group_identity(const struct groups *groups, uint32_t group);

/* One for each key. That of a missing label is empty. */
const char *const *group_values(const struct groups *groups, struct arena *arena, uint32_t group);

/* Such as "host=a,thread=b". */
const char *group_describe(struct arena *arena, const GArray *keys, const char *const *values);
