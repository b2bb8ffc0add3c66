/* What the governor's own files share. Costs are shares of the process's CPU time. */
#pragma once

#include "base/clock.h"
#include "collect/code_sharing.h"
#include "collect/governor.h"
#include "collect/hot_functions.h"
#include "collect/patch_costs.h"
#include "collect/wishes.h"

/* The host is given this much CPU time's worth of turns at once, and takes one with each sample. */
#define ROUND_NS (160 * MILLISECOND_NS)
#define LONGEST_GAP_NS (250 * MILLISECOND_NS) /* between two looks */
/* What has been spent past the budget is made up for over this long. */
#define REPAYING_NS (3.0 * SECOND_NS)
/* Of sampling and uploads, unless the collector is seen to take more. */
#define SAMPLING_COST 0.0055

struct governor {
    struct patched patched;
    struct wishes wishes;
    struct hot_functions hot;
    struct patch_costs costs;
    struct code_sharing sharing;

    uint64_t reading_pause_ns, gap_ns, due_ns, next_reading_ns, next_sharing_ns;
    uint64_t turn_cpu_ns, read_cpu_ns, read_ns; /* the clocks at the last of each */
    double busy;                                /* CPU time for each unit of time, lately */
    double debt_ns;                             /* spent past the budget */
    double allowed, importance;                 /* the second is that of all functions together */
    uint64_t age_ns, round_ns; /* the CPU time that it has governed, and that the last orders are for */
    bool has_trials, has_sleds, needs_sharing;
    uint64_t random;

    uint64_t patching_ns, switches; /* so far */
    uint64_t unreported_calls;
    double unreported_ns;
};

/* What the host loses for each unit of time that it spends on patching. It has to fill the TLB again, and the
 * caches too for each page that it has copied or dropped. */
static inline double governor_patching_factor(const struct governor *governor)
{
    return governor->sharing.is_shared ? 3.5 : 1.8;
}

/* governor_rates.c: reads how often each function has been called, and what that has cost. */
void governor_read_counts(struct governor *governor);

/* governor_budget.c: gives each function its level and its part of the time. */
void governor_share_budget(struct governor *governor);

/* The CPU time from one of the host's turns to the next. */
uint64_t governor_turn_ns(const struct governor *governor);

/* A new function has to be planned, and tried before its cost is known. That waits while much is owed. */
static inline bool governor_can_take_more(const struct governor *governor, bool is_probed)
{
    return governor->debt_ns < governor->allowed * REPAYING_NS * (is_probed ? 1 : 0.5);
}

/* governor_rounds.c: orders the turns of the next round. */
void governor_order_round(struct governor *governor);
