#include "threads/brief_threads.h"

#include "record/shared.h"

enum {
    ROUTINE_BITS = 4,
    ONE_IN = 8,
    FIRST_STREAK_BITS = 8,
    STREAK_BITS_PER_MISS = 4,
    MOST_MISSES = 6,
};

/* A routine that takes over an entry starts a new streak. A lost update only delays a decision. */
static struct routine {
    _Atomic uintptr_t address;
    _Atomic uint64_t streak, random;
    _Atomic unsigned misses;
} routines[1 << ROUTINE_BITS];

static struct routine *entry_of(uintptr_t routine)
{
    return &routines[routine * 0x9e3779b97f4a7c15 >> (64 - ROUTINE_BITS)];
}

unsigned brief_threads_draw(uintptr_t routine)
{
    struct routine *entry = entry_of(routine);
    unsigned streak_bits = FIRST_STREAK_BITS + STREAK_BITS_PER_MISS * LOAD_RELAXED(entry->misses);
    if (LOAD_RELAXED(entry->address) != routine || !(LOAD_RELAXED(entry->streak) >> streak_bits))
        return 1;
    uint64_t random = LOAD_RELAXED(entry->random);
    bool is_drawn = random_next(&random) % ONE_IN == 0;
    STORE_RELAXED(entry->random, random);
    return is_drawn ? ONE_IN : 0;
}

void brief_threads_note(uintptr_t routine, uint64_t cpu_ns, bool had_timer)
{
    struct routine *entry = entry_of(routine);
    bool is_brief = cpu_ns < BRIEF_THREAD_NS, is_same = LOAD_RELAXED(entry->address) == routine;
    STORE_RELAXED(entry->streak, is_brief && is_same ? LOAD_RELAXED(entry->streak) + 1 : 0);
    STORE_RELAXED(entry->address, routine);
    if (!is_brief && !had_timer)
        STORE_RELAXED(entry->misses, MIN(LOAD_RELAXED(entry->misses) + 1, MOST_MISSES));
}
