#include "base/query_budget.h"

#include <malloc.h>

#define REVIEW_PERIOD_US 10000
#define QUESTIONS_BETWEEN_CHECKS 4096
/* After a job that held more, or a quarter of what it might, its thread gives the memory back to the system.
 */
#define KEPT_BYTES (32 << 20)

_Thread_local struct query_budget *query_budget_current;

void query_budget_begin(struct query_budget *budget)
{
    query_budget_current = budget;
}

bool query_budget_end(GError **error)
{
    struct query_budget *budget = g_steal_pointer(&query_budget_current);
    if (budget->peak_bytes > MIN(KEPT_BYTES, budget->most_bytes / 4))
        malloc_trim(0);
    if (!budget->refusal)
        return true;
    g_clear_error(error);
    g_propagate_error(error, g_steal_pointer(&budget->refusal));
    return false;
}

bool query_budget_check(size_t more_bytes, GError **error)
{
    struct query_budget *budget = query_budget_current;
    if (!budget)
        return true;
    int64_t needed_bytes = budget->held_bytes + (int64_t)more_bytes, now_us = g_get_monotonic_time();
    if (!budget->refusal && (needed_bytes > budget->most_bytes || now_us >= budget->next_review_us)) {
        budget->next_review_us = now_us + REVIEW_PERIOD_US;
        budget->review(budget, needed_bytes, &budget->refusal);
    }
    budget->unchecked = budget->refusal ? 0 : QUESTIONS_BETWEEN_CHECKS;
    return error_check(budget->refusal, error);
}
