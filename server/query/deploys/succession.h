/* Follows which of a label's values is the stable one, that most processes run, and notes a deploy when
 * another arrives or takes its place. */
#pragma once

#include "query/deploys/deploys.h"

/* Values that can take each other's place, and one of them. They live as long as the arena. */
struct succession;
struct candidate;

struct succession *succession_create(struct arena *arena, const char *key);
struct candidate *candidate_create(struct succession *succession, const char *value);

/* Appends struct deploy. The candidates may be of several successions, and a release may have none. They can
 * be followed only once. */
void succession_follow(struct arena *arena, const GArray *observations, struct candidate *const *by_release,
                       GArray *deploys);
