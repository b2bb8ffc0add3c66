#include "base/allowance.h"

#include <malloc.h>

#define REVIEW_PERIOD_US 10000
#define QUESTIONS_BETWEEN_CHECKS 4096
/* After a job that held more, or a quarter of what it might, its thread gives the memory back to the system.
 */
#define KEPT_BYTES (32 << 20)

_Thread_local struct allowance *allowance_current;

void allowance_begin(struct allowance *allowance)
{
    allowance_current = allowance;
}

bool allowance_end(GError **error)
{
    struct allowance *allowance = g_steal_pointer(&allowance_current);
    if (allowance->peak_bytes > MIN(KEPT_BYTES, allowance->most_bytes / 4))
        malloc_trim(0);
    if (!allowance->refusal)
        return true;
    g_clear_error(error);
    g_propagate_error(error, g_steal_pointer(&allowance->refusal));
    return false;
}

bool allowance_check(size_t more_bytes, GError **error)
{
    struct allowance *allowance = allowance_current;
    if (!allowance)
        return true;
    int64_t needed_bytes = allowance->held_bytes + (int64_t)more_bytes, now_us = g_get_monotonic_time();
    if (!allowance->refusal &&
        (needed_bytes > allowance->most_bytes || now_us >= allowance->next_review_us)) {
        allowance->next_review_us = now_us + REVIEW_PERIOD_US;
        allowance->review(allowance, needed_bytes, &allowance->refusal);
    }
    allowance->unchecked = allowance->refusal ? 0 : QUESTIONS_BETWEEN_CHECKS;
    if (allowance->refusal && error)
        g_propagate_error(error, g_error_copy(allowance->refusal));
    return !allowance->refusal;
}
