/* A service's deploys, each with the two sides that a person would compare. docs/reference/deploys.md has the
 * rules. */
#pragma once

#include "query/query.h"

enum deploy_kind {
    DEPLOY_FIRST,    /* The current side was first seen, on one host or on all. */
    DEPLOY_ROLLOUT,  /* Most processes moved to it, long after that or after a rollback. */
    DEPLOY_ROLLBACK, /* Most processes moved from it to the base, or the base was first seen. */
};

struct deploy_side {
    const char *value;
    /* From its first upload until it stopped being the stable one, or else to its last upload. */
    struct span span;
};

struct deploy {
    int64_t time_ms;
    enum deploy_kind kind;
    const char *key;                  /* "version" or "build": the label whose values the sides are. */
    struct deploy_side base, current; /* The older and the newer, in a rollback too. */
};

/* An array of struct deploy, in order of time: the latest `limit` of those in the selection's range. All the
 * data before the range's end is taken into account. */
MUST_USE bool deploys_find(struct arena *arena, const struct query *query, size_t limit, GArray **out,
                           GError **error);
