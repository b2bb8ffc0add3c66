#include "record/budget.h"

static _Atomic size_t limit, used;

/* How much of the budget each need must leave free, in sixteenths. */
static const size_t reserves[] = {[NEED_PATH] = 5, [NEED_DETAIL] = 3, [NEED_FUNCTION] = 1, [NEED_THREAD] = 0};

void budget_set(size_t limit_bytes)
{
    POKE(limit, limit_bytes);
}

static bool fits(size_t used_bytes, enum need need, size_t bytes, size_t held_bytes)
{
    size_t limit_bytes = PEEK(limit);
    size_t reserve_bytes = limit_bytes / 16 * reserves[need] + (need == NEED_PATH ? held_bytes + bytes : 0);
    return used_bytes + bytes + reserve_bytes <= limit_bytes;
}

bool budget_allows(enum need need, size_t bytes, size_t held_bytes)
{
    return fits(PEEK(used), need, bytes, held_bytes);
}

bool budget_take(enum need need, size_t bytes, size_t held_bytes)
{
    size_t used_bytes = PEEK(used);
    while (fits(used_bytes, need, bytes, held_bytes))
        if (atomic_compare_exchange_weak(&used, &used_bytes, used_bytes + bytes))
            return true;
    return false;
}

void budget_give_back(size_t bytes)
{
    atomic_fetch_sub(&used, bytes);
}
