/* One value's count over many summaries, merged so that its error bound still holds.
 *
 * A merge adds each summary's floor to every value that the summary lacks. Doing that as written would take
 * time for every pair of a value and a summary. Instead a value keeps how far its summaries put it above
 * their floors, and the sum of all the floors is added once, at the end. */
#pragma once

#include "profile/profile.h"

/* Zeroed, it is empty. */
struct bounded_count {
    amount above_floors;
    amount certain;        /* The sum of count - error. */
    uint64_t last_summary; /* Two frames can have one name, and the floor must come off only once. */
};

/* `number` is not 0, and tells the summary from the one before. */
static inline void bounded_count_add(struct bounded_count *counter, const struct value_summary *summary,
                                     size_t row, uint64_t number)
{
    counter->above_floors += summary->count[row];
    counter->above_floors -= counter->last_summary == number ? 0 : summary->floor;
    counter->certain += summary->count[row] - summary->error[row];
    counter->last_summary = number;
}

/* The most that the true count can be, given the sums of the summaries' floors and totals. */
static inline amount bounded_count_most(const struct bounded_count *counter, amount floors, amount totals)
{
    return MIN(counter->above_floors + floors, totals);
}
