/* The governor's decisions: when to check the cost of counting, which functions to drop, and when to try them
 * again. They depend only on what is passed in, so that tests can run them against a simulated program. */
#pragma once

#include "base/base.h"

enum {
    /* A function that is called less often than this is never dropped. */
    POLICY_SAFE_CALLS_PER_S = 1000,
    /* Nor is one with fewer calls in all, as in a burst at the start. They have cost under 1 ms. */
    POLICY_SAFE_CALLS = 2500,
};

/* What the governor knows of a function that has sleds. */
struct governed_function {
    uint64_t address;
    bool is_pinned;     /* by an attribute or a list, and so beyond the governor's reach */
    bool is_dropped;    /* the governor wants it unpatched */
    uint8_t drop_count; /* how often it has been dropped */
    uint32_t retry_round;
    uint32_t mean_ns; /* of a call, on its busiest path */
    uint32_t busiest_calls;
    uint64_t calls, slow_steps; /* in the governor's window */
    uint64_t all_calls;
};

struct sled_work {
    uint64_t calls, slow_steps;
};

struct clocks {
    uint64_t time_ns, cpu_ns;
};

/* The period over which some calls and slow steps were counted. */
struct window {
    uint64_t elapsed_ns;
    uint64_t cpu_ns;           /* of the process, counting included */
    uint64_t hook_ps;          /* overhead_hook_ps() */
    uint32_t budget_permyriad; /* 0 for no limit */
};

struct policy {
    /* Set by the caller. */
    struct governed_function *functions;
    uint32_t count;
    struct clocks (*read_clocks)(struct policy *policy);
    void (*count_calls)(struct policy *policy); /* brings the functions' `calls` up to date, which is slow */
    void (*apply)(struct policy *policy);       /* patches exactly the functions that are not dropped */
    struct sled_work recent;                    /* of all threads; the caller adds to it */

    struct clocks recent_since,
        functions_since; /* when `recent` and the functions' counts were last zeroed */
    uint64_t gap_ns, due_ns, next_round_ns, random;
    uint32_t round;
};

uint64_t policy_cost_ns(struct sled_work work, uint64_t hook_ps);

enum verdict {
    VERDICT_AFFORDABLE,
    VERDICT_DROPPED,
    VERDICT_TOO_SOON, /* too costly, but no function has been called often enough to drop */
};

/* If the functions cost too much, sets `is_dropped` on the hottest and shortest until the rest are well
 * within the budget. */
enum verdict policy_drop(struct governed_function *functions, uint32_t count, const struct window *window);

/* Forgets what has been counted so far. */
void policy_begin(struct policy *policy);

/* Call it at `due_ns`, which it moves on. */
void policy_check(struct policy *policy, uint64_t interval_ns, uint32_t budget_permyriad, uint64_t hook_ps);
