/* How much process time something had in any span. Each observation's is spread evenly over its own span. */
#pragma once

#include "query/deploys/history.h"

struct presence;

/* Lives as long as the arena. */
struct presence *presence_create(struct arena *arena);

void presence_add(struct presence *presence, const struct observation *observation);

/* Call it once, after the last observation. */
void presence_finish(struct presence *presence);

double presence_within(const struct presence *presence, int64_t from_ms, int64_t until_ms);
