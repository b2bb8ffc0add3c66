#include "record/latency.h"

enum {
    /* Timing a call costs about 70 ns, so once in this much of a path's time is about 0.1%. */
    AFFORDABLE_PERIOD_NS = 65536,
    TIMED_PER_HALVING = 32,
};

unsigned latency_choose_shift(const struct latency *latency)
{
    unsigned shift = MIN(LOAD_RELAXED(latency->timed) / TIMED_PER_HALVING, LATENCY_MAX_SHIFT);
    while (shift > 0 && (uint64_t)LOAD_RELAXED(latency->mean_ns) << (shift - 1) >= AFFORDABLE_PERIOD_NS)
        shift--;
    return shift;
}

uint32_t latency_draw_countdown(unsigned shift, uint64_t *random)
{
    /* Tosses `shift` coins for each of 64 calls at once. The result is exactly geometric, so no
     * pattern in the host's calls can line up with it. */
    uint32_t countdown = 1;
    for (; countdown < (1 << 16) - 64; countdown += 64) {
        uint64_t all_heads = UINT64_MAX;
        for (unsigned toss = 0; toss < shift; toss++)
            all_heads &= random_next(random);
        if (all_heads)
            return countdown + (uint32_t)__builtin_ctzll(all_heads);
    }
    return countdown;
}

static _Atomic uint64_t *latency_cell(struct latency *latency, struct arena *arena, uint32_t bucket)
{
    for (struct latency_block *_Atomic *link = &latency->blocks;; link = &LOAD_RELAXED(*link)->next) {
        struct latency_block *block = LOAD_RELAXED(*link);
        if (!block) {
            block = arena ? arena_alloc(arena, sizeof *block, PRIORITY_DETAIL) : NULL;
            if (!block)
                return NULL;
            STORE_RELEASE(*link, block);
        }
        for (_Atomic uint64_t *cell = block->cells; cell < block->cells + ARRAY_LEN(block->cells); cell++) {
            if (!LOAD_RELAXED(*cell))
                STORE_RELAXED(*cell, bucket + 1);
            if ((LOAD_RELAXED(*cell) & LATENCY_BUCKET_MASK) == bucket + 1)
                return cell;
        }
    }
}

bool latency_add(struct latency *latency, struct arena *arena, uint64_t duration_ns, unsigned shift)
{
    _Atomic uint64_t *cell = latency_cell(latency, arena, latency_bucket(duration_ns));
    if (!cell && !arena)
        return false;
    uint32_t capped_ns = (uint32_t)MIN(duration_ns, UINT32_MAX), mean_ns = LOAD_RELAXED(latency->mean_ns);
    STORE_RELAXED(latency->mean_ns, mean_ns ? mean_ns - mean_ns / 8 + capped_ns / 8 : capped_ns);
    if (cell)
        atomic_fetch_add_explicit(cell, (uint64_t)1 << shift << LATENCY_BUCKET_BITS, memory_order_relaxed);
    if (duration_ns > LOAD_RELAXED(latency->max_ns))
        STORE_RELAXED(latency->max_ns, duration_ns);
    /* Last, because the reporter skips the buckets while this is 0. */
    atomic_fetch_add_explicit(&latency->timed, 1, memory_order_release);
    return cell != NULL;
}

void latency_drain(struct latency_block *block,
                   void (*visit)(void *context, uint32_t bucket, uint64_t weight), void *context)
{
    for (_Atomic uint64_t *cell = block->cells; cell < block->cells + ARRAY_LEN(block->cells); cell++) {
        if (LOAD_RELAXED(*cell) <= LATENCY_BUCKET_MASK)
            continue;
        uint64_t taken = atomic_fetch_and_explicit(cell, LATENCY_BUCKET_MASK, memory_order_relaxed);
        uint32_t bucket = (uint32_t)(taken & LATENCY_BUCKET_MASK) - 1;
        if (bucket <= latency_bucket(UINT64_MAX))
            visit(context, bucket, taken >> LATENCY_BUCKET_BITS);
    }
}
