/* Times a call on the shadow stack. This uses no vector registers, so that a patch need not save them between
 * reading the clock and running the function. */
#pragma once

#include "base/clock.h"
#include "record/calls.h"

/* clock_gettime at first. A host may replace or patch that, so patches use the vDSO's. */
extern int (*timing_clock)(clockid_t clock, struct timespec *time) __attribute__((visibility("hidden")));

static ALWAYS_INLINE bool timing_is_possible(void)
{
    return LIKELY(!LOAD_RELAXED(clock_is_coarse));
}

static ALWAYS_INLINE uint64_t timing_now_ns(void)
{
    struct timespec time = {0};
    timing_clock(timing_is_possible() ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE, &time);
    return (uint64_t)time.tv_sec * SECOND_NS + (uint64_t)time.tv_nsec;
}

/* Once, and not in a signal handler. */
void timing_use_vdso(void);

/* For a call that node_count_call has chosen. The first returns the shift under which it was drawn. */
uint8_t timing_draw_next(struct recorder *recorder, struct node *node);
void timing_start(struct recorder *recorder, struct frame *frame);

/* Ends an entry hook that has filled `frame` and counted a call that is to be timed. */
void timing_enter(struct recorder *recorder, struct frame *frame);

/* For an exit hook that has begun, and whose frame is the top. Pops that and returns true, if it needs
 * nothing but its time added to a bucket that exists. */
bool timing_exit_quickly(struct recorder *recorder, struct frame *top);
