/* For metrics that say how things stand rather than what happened: for how long each upload's values hold.
 *
 * A gauge holds for its upload's span. With no span it holds until the process's next snapshot, so that
 * processes that are scraped at different instants add up. One that is the last for a while holds as long as
 * the one before it did. A count since the process started holds until the process's next upload. */
#pragma once

#include "profile/profile.h"

/* Half-open. */
struct span {
    int64_t from_ms, until_ms;
};

struct snapshots;

/* Lives as long as the arena. */
struct snapshots *snapshots_create(struct arena *arena, const char *metric, enum aggregation aggregation,
                                   struct span range);

/* A profile_visitor, which needs only totals. Give it every upload that may reach into the range, and their
 * neighbours, and then call snapshots_finish, before any of the functions below. */
void snapshots_add_profile(void *snapshots, const struct profile *profile);
void snapshots_finish(struct snapshots *snapshots);

enum aggregation snapshots_aggregation(const struct snapshots *snapshots);
size_t snapshots_size_bytes(const struct snapshots *snapshots);

/* The part of the range for which an upload's values hold. It may be empty. */
struct span snapshots_span(struct snapshots *snapshots, const struct profile *profile);

/* The result for the whole range is the sum of each value times the weight of that span; for a gauge, over
 * the divisor. */
int64_t snapshots_weight(const struct snapshots *snapshots, struct span span);
int64_t snapshots_divisor(const struct snapshots *snapshots);

/* For how much of `within` some gauge holds. A time with no data is not a time when the value was 0. */
int64_t snapshots_covered_ms(const struct snapshots *snapshots, struct span within);

/* An average has this many more decimal places than its metric. */
#define AVERAGE_DECIMALS 3

/* Divides one value after another, and carries each remainder on, so that the results add up to their sum's.
 */
struct division {
    int64_t divisor;
    amount carried;
};

amount division_apply(struct division *division, amount value);
