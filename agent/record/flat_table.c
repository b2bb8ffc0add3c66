#include "record/flat_table.h"

#include "record/fibers.h"
#include "record/this_process.h"

enum {
    WAYS = 8,
    PARTS_OF_BUDGET = 12,
    /* In place of a stack pointer. */
    WAY_FREE = 0,
    WAY_FILLING = 1,
};

struct waiting_call {
    const struct flat_function *_Atomic function;
    _Atomic uint64_t start_ns;
    _Atomic uint32_t burst;
    _Atomic uint16_t era;
    _Atomic uint8_t timing_shift;
};

/* A call that is not timed reads only the first cache line. */
struct set {
    _Atomic uintptr_t sps[WAYS];
    struct waiting_call calls[WAYS];
};

static atomic_bool has_started;
static struct set *_Atomic sets;
static size_t set_count;

bool flat_table_start(void)
{
    if (atomic_exchange(&has_started, true))
        return false;
    for (set_count = 1; 2 * set_count * sizeof(struct set) <= memory_budget_bytes() / PARTS_OF_BUDGET;)
        set_count *= 2;
    STORE_RELEASE(sets, fibers_alloc(set_count * sizeof(struct set)));
    return true;
}

bool flat_table_has_started(void)
{
    return LOAD_RELAXED(has_started);
}

static ALWAYS_INLINE struct set *set_of(uintptr_t sp)
{
    struct set *all = LOAD_ACQUIRE(sets);
    uint64_t hash = sp * 0x9e3779b97f4a7c15;
    return all ? &all[(hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 32 & (set_count - 1)] : NULL;
}

/* WAYS if there is none. */
static ALWAYS_INLINE unsigned way_of(const struct set *set, uintptr_t sp)
{
    unsigned way = set ? 0 : WAYS;
    while (way < WAYS && LOAD_ACQUIRE(set->sps[way]) != sp)
        way++;
    return way;
}

static uint16_t era(void)
{
    return (uint16_t)(LOAD_RELAXED(fibers.forks) + LOAD_RELAXED(fibers.pauses));
}

static unsigned oldest_way(const struct set *set)
{
    unsigned oldest = 0;
    for (unsigned way = 1; way < WAYS; way++)
        if (LOAD_RELAXED(set->calls[way].start_ns) < LOAD_RELAXED(set->calls[oldest].start_ns))
            oldest = way;
    return oldest;
}

/* Whether its exit can still be timed. A function that takes turns leaves some behind as each burst ends. */
static bool is_live(const struct waiting_call *call)
{
    return LOAD_RELAXED(call->era) == era() &&
           LOAD_RELAXED(call->burst) == LOAD_RELAXED(*LOAD_RELAXED(call->function)->burst);
}

void flat_table_add(const struct flat_call *call)
{
    struct set *set = set_of(call->sp);
    unsigned way = way_of(set, WAY_FREE);
    if (set && way == WAYS)
        way = oldest_way(set);
    uintptr_t old_sp = set ? LOAD_RELAXED(set->sps[way]) : WAY_FILLING;
    if (old_sp == WAY_FILLING || !atomic_compare_exchange_strong(&set->sps[way], &old_sp, WAY_FILLING))
        return shared_count_loss(LOST_TIMINGS, 1);
    struct waiting_call *waiting = &set->calls[way];
    if (old_sp != WAY_FREE && is_live(waiting))
        shared_count_loss(LOST_TIMINGS, 1);
    STORE_RELAXED(waiting->function, call->function);
    STORE_RELAXED(waiting->start_ns, call->start_ns);
    STORE_RELAXED(waiting->burst, call->burst);
    STORE_RELAXED(waiting->era, era());
    STORE_RELAXED(waiting->timing_shift, call->timing_shift);
    STORE_RELEASE(set->sps[way], call->sp);
}

bool flat_table_find(uintptr_t sp, struct flat_call *call)
{
    const struct set *set = set_of(sp);
    unsigned way = way_of(set, sp);
    if (LIKELY(way == WAYS))
        return false;
    const struct waiting_call *waiting = &set->calls[way];
    call->sp = sp;
    call->function = LOAD_ACQUIRE(waiting->era) == era() ? LOAD_ACQUIRE(waiting->function) : NULL;
    call->start_ns = LOAD_ACQUIRE(waiting->start_ns);
    call->burst = LOAD_ACQUIRE(waiting->burst);
    call->timing_shift = LOAD_ACQUIRE(waiting->timing_shift);
    return LOAD_RELAXED(set->sps[way]) == sp;
}

void flat_table_remove(uintptr_t sp)
{
    struct set *set = set_of(sp);
    unsigned way = way_of(set, sp);
    if (way < WAYS)
        atomic_compare_exchange_strong(&set->sps[way], &sp, WAY_FREE);
}
