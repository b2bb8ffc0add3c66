/* What one thread's job, such as a query, may take. Its memory is measured where it is allocated (see
 * cli/metered_malloc.c), so that nothing is left out, whichever library holds it.
 *
 * Nothing interrupts the job. Code that can run long or grow much asks as it goes, and on a refusal cuts its
 * work short and leaves what it has made fit to be freed. A refusal is final, and the job's result is then
 * thrown away. A thread with no budget is refused nothing. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Set the first two, and zero the rest. */
struct query_budget {
    int64_t most_bytes;
    /* Asked every few milliseconds, and whenever the job needs more than `most_bytes`, which it may raise. */
    bool (*review)(struct query_budget *budget, int64_t needed_bytes, GError **error);

    int64_t held_bytes, peak_bytes;
    int64_t next_review_us;
    int unchecked; /* Questions that may yet be answered with no look at the clock. */
    GError *refusal;
};

extern _Thread_local struct query_budget *query_budget_current;

void query_budget_begin(struct query_budget *budget);

/* Fails if there has been a refusal, which then replaces any other error. */
MUST_USE bool query_budget_end(GError **error);

/* Whether the job may go on, and take so much more memory. `error` may be NULL. */
bool query_budget_check(size_t more_bytes, GError **error);

/* The same for an inner loop. */
static inline bool query_budget_has_room(size_t more_bytes)
{
    struct query_budget *budget = query_budget_current;
    return !budget ||
           (budget->held_bytes + (int64_t)more_bytes <= budget->most_bytes && --budget->unchecked > 0) ||
           query_budget_check(more_bytes, NULL);
}

/* Negative for what is freed. */
static inline void query_budget_charge(struct query_budget *budget, int64_t size_bytes)
{
    budget->held_bytes += size_bytes;
    budget->peak_bytes = MAX(budget->peak_bytes, budget->held_bytes);
}
