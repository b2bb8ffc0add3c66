/* What the collector knows of one process's patched functions, and of those that its samples have met. */
#pragma once

#include "collect/governor_policy.h"
#include "collect/missed_calls.h"
#include "collect/orders.h"
#include "record/node.h"

/* A function of a module. */
struct known_function {
    uint64_t key;     /* see patched_key */
    uint32_t patched; /* 1 + its number, if the host has it */
    uint32_t owner;   /* 1 + the row of the function that it is only a part of, or 0 */
    uint32_t last_sample;
    uint32_t samples;
    uint8_t refusal; /* the planner's */
    bool is_ordered; /* or has been refused */
    bool is_watched; /* its calls are being counted or estimated */
    bool is_chosen;  /* by `auto` */
    uint8_t probes;  /* that want it */
    bool has_values;
    uint8_t reads;  /* of memory, for each call's values */
    double time_ns; /* of the samples that it is in, with old ones forgotten */
};

struct patched_function {
    struct shared_function *shown;
    uint32_t module, offset;
    uint32_t known; /* its row */
    uint8_t ordered_level;
    bool may_be_cut; /* by the host, since that order: see record/allowance.h */
    bool has_sleds;
    struct share share;

    /* Since the last reading. */
    uint64_t calls;
    uint32_t busiest_calls, mean_ns; /* of its busiest path */

    uint64_t timed, last_timed; /* since the last harvest, as of this reading and the last */

    /* Since its last burst was ended. */
    struct burst burst;
    uint64_t slow_steps;
    int64_t watch_ns; /* as last read */

    double seen_ns, watched_ns; /* the time that its bursts have stood for, and lasted */
    uint64_t untimed;           /* calls that no histogram stands for yet */
    double timed_part;          /* of the time that it is patched at a lower level, for which its exits are */
    double timing_debt;         /* bursts that it has been timed in, beyond that part */
    bool times_next, has_had_trial;
    bool is_measured;
    bool stays_on;          /* until it is, and not for one turn only */
    double rate, slow_rate; /* of calls and slow steps, in each nanosecond of the process's CPU time */
    uint64_t all_calls, reported_calls;
    struct missed_calls missed;
};

struct patched {
    struct process *process;
    struct shared_patches *shared;
    struct orders orders;
    struct table known;
    struct patched_function *functions; /* by the host's number */
    uint32_t count, capacity;
    uint32_t watch_serial; /* changes with any `is_watched` */
};

#define PATCHED_EACH(function, patched)                                                                      \
    for (struct patched_function * (function) = (patched)->functions;                                        \
         (function) && (function) < (patched)->functions + (patched)->count; (function)++)

static inline uint64_t patched_key(uint32_t module, uint32_t offset)
{
    return (uint64_t)module << 32 | offset;
}

/* Returns false if the process has no patches. */
bool patched_init(struct patched *patched, struct process *process);
void patched_deinit(struct patched *patched);

/* Each returns NULL if there is none. The second adds one if there is room. They last until the next is
 * added. */
struct known_function *patched_find_known(const struct patched *patched, uint32_t module, uint32_t offset);
struct known_function *patched_know(struct patched *patched, uint32_t module, uint32_t offset);

/* Either may be NULL. */
static inline struct patched_function *patched_of(const struct patched *patched,
                                                  const struct known_function *known)
{
    return known && known->patched ? &patched->functions[known->patched - 1] : NULL;
}

static inline struct known_function *patched_known(const struct patched *patched,
                                                   const struct patched_function *function)
{
    return table_row(&patched->known, function->known);
}

/* NULL unless the node is of a patched function. */
struct patched_function *patched_of_node(const struct patched *patched, const struct node *node);

static inline bool patched_is_pinned(const struct patched_function *function)
{
    return LOAD_RELAXED(function->shown->is_pinned);
}

/* Whether anybody wants it counted, and it can be. */
bool patched_is_wanted(const struct patched *patched, const struct patched_function *function);

/* Takes in the functions that the host has added. */
void patched_follow(struct patched *patched);

/* The number by which the host knows a module that it has loaded, or IMAGE_NONE. */
uint32_t patched_image_of(const struct patched *patched, uint32_t module);

/* Has the host add a function, or give it this plan's values. Returns its row, or NULL. */
struct known_function *patched_order_plan(struct patched *patched, uint32_t image, const struct plan *plan,
                                          struct order order);
void patched_order_level(struct patched *patched, struct patched_function *function, enum count_level level);

/* REFUSAL_NONE if it is counted, or may yet be. */
enum refusal patched_refusal(const struct patched *patched, const struct known_function *known);

void patched_set_watched(struct patched *patched, struct known_function *known, bool is_watched);
