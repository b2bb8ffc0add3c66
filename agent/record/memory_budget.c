#include "record/memory_budget.h"

#include <sys/resource.h>

#include "base/kernel.h"

#define PARTS_OF_ADDRESS_SPACE 64

WRITTEN_AT_FORK static _Atomic size_t limit, used;

/* How much of the memory budget each priority must leave free, in sixteenths. */
static const size_t reserves[] = {
    [PRIORITY_PATH] = 5, [PRIORITY_DETAIL] = 3, [PRIORITY_FUNCTION] = 1, [PRIORITY_THREAD] = 0};

void memory_budget_set(size_t limit_bytes)
{
    STORE_RELAXED(limit, MIN(limit_bytes, kernel_limit(RLIMIT_AS) / PARTS_OF_ADDRESS_SPACE));
}

size_t memory_budget_bytes(void)
{
    return LOAD_RELAXED(limit);
}

static bool fits(size_t used_bytes, enum priority priority, size_t bytes, size_t held_bytes)
{
    size_t limit_bytes = LOAD_RELAXED(limit);
    size_t reserve_bytes =
        limit_bytes / 16 * reserves[priority] + (priority == PRIORITY_PATH ? held_bytes + bytes : 0);
    return used_bytes + bytes + reserve_bytes <= limit_bytes;
}

bool memory_budget_allows(enum priority priority, size_t bytes, size_t held_bytes)
{
    return fits(LOAD_RELAXED(used), priority, bytes, held_bytes);
}

bool memory_budget_take(enum priority priority, size_t bytes, size_t held_bytes)
{
    size_t used_bytes = LOAD_RELAXED(used);
    while (fits(used_bytes, priority, bytes, held_bytes))
        if (atomic_compare_exchange_weak(&used, &used_bytes, used_bytes + bytes))
            return true;
    return false;
}

void memory_budget_give_back(size_t bytes)
{
    atomic_fetch_sub(&used, bytes);
}

void memory_budget_restart(size_t held_bytes)
{
    STORE_RELAXED(used, held_bytes);
}
