/* For metrics that say how things stand rather than what happened: for how long each upload's values hold.
 *
 * A gauge holds for its upload's span. With no span it holds until the process's next snapshot, so that
 * processes that are scraped at different instants add up. One that is the last for a while holds as long as
 * the one before it did. A count since the process started holds until the process's next upload. */
#pragma once

#include "profile/profile.h"

struct snapshots;

/* Lives as long as the arena. */
struct snapshots *snapshots_create(struct arena *arena, const char *metric, enum aggregation aggregation);

/* A profile_visitor, which needs only totals. Give it the neighbours of every upload that has no span of its
 * own, and then call snapshots_sort, before snapshots_span. */
void snapshots_add_profile(void *snapshots, const struct profile *profile);
void snapshots_sort(struct snapshots *snapshots);

enum aggregation snapshots_aggregation(const struct snapshots *snapshots);

/* The part of its `within` for which an upload's values hold. It may be empty, as it is for a rollup. */
struct span snapshots_span(struct snapshots *snapshots, const struct profile *profile);

/* An average has this many more decimal places than its metric. */
#define AVERAGE_DECIMALS 3

/* Divides one value after another, and carries each remainder on, so that the results add up to their sum's.
 */
struct division {
    int64_t divisor;
    amount carried;
};

amount division_apply(struct division *division, amount value);
