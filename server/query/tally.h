/* One value's count over many summaries, merged so that its error bound still holds.
 *
 * A merge adds each summary's floor to every value that the summary lacks. Doing that as written would take
 * time for every pair of a value and a summary. Instead a value keeps how far its summaries put it above
 * their floors, and the sum of all the floors is added once, at the end. */
#pragma once

#include "profile/profile.h"

/* Zeroed, it is empty. */
struct tally {
    amount above_floors;
    amount certain;        /* The sum of count - error. */
    uint64_t last_summary; /* Two frames can have one name, and the floor must come off only once. */
};

/* `number` is not 0, and tells the summary from the one before. */
static inline void tally_add(struct tally *tally, const struct value_summary *summary, size_t row,
                             uint64_t number)
{
    tally->above_floors += summary->count[row];
    tally->above_floors -= tally->last_summary == number ? 0 : summary->floor;
    tally->certain += summary->count[row] - summary->error[row];
    tally->last_summary = number;
}

/* The most that the true count can be, given the sums of the summaries' floors and totals. */
static inline amount tally_count(const struct tally *tally, amount floors, amount totals)
{
    return MIN(tally->above_floors + floors, totals);
}
