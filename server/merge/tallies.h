/* Adds up, by function, what its count is made from. A patched program has its calls on paths of counted
 * frames and its time on unwound stacks, so the two meet only by function. Scopes are left out. */
#pragma once

#include "merge/frames.h"

/* The root of the calls that were counted with no path. */
#define ANY_CALLER "[any caller]"

enum tally_clock {
    TALLY_CPU,
    TALLY_WALL,
    TALLY_CLOCKS
};

extern const char *const tally_clock_names[TALLY_CLOCKS];

/* TALLY_CLOCKS for any other metric. */
enum tally_clock tally_clock_of(const char *metric);

/* Times include callees. Each path's goes to the outermost frame of the function that was not inlined. */
struct tally {
    amount counted_ns[TALLY_CLOCKS]; /* While its calls were being counted, or estimated. */
    amount other_ns[TALLY_CLOCKS];
    amount calls, nested_calls; /* The second were seen to be within another of its own. */
    amount missed_calls;
    double missed_variance;
    bool has_missed_calls; /* If only a row of 0. */
    bool is_watched;       /* Some of its frames were FRAME_WATCHED. */
    bool is_flat;          /* Some of its calls are under ANY_CALLER. */
    bool is_recursive;
};

static inline bool tally_has_other_time(const struct tally *tally)
{
    return tally->other_ns[TALLY_CPU] > 0 || tally->other_ns[TALLY_WALL] > 0;
}

/* Is told of each part of a function's missed calls, and of its other CPU time, as that is added. */
typedef void tally_observer(void *context, uint32_t function, amount missed_calls, amount other_cpu_ns);

/* Callers use the first part. */
struct tallies {
    GArray *by_function; /* struct tally, as of the last flush. */
    bool has_hooks;      /* Some time was on counted frames, where a compiler's hooks and sleds put it. */
    tally_observer *observe;
    void *context;

    struct frames *frames;
    /* Rows wait on a copy of the paths that they are on, since many uploads share those. */
    int64_t stacks_id;
    GArray *nodes, *path_nodes, *frame_roles, *pending;
    GArray *depths; /* By function: how often it is on the path that a flush has reached. */
};

/* Lives as long as the arena. */
struct tallies tallies_create(struct arena *arena, struct frames *frames);

/* Takes the clocks, the calls and the missed calls of every series. */
void tallies_add_profile(struct tallies *tallies, const struct profile *profile);

/* Brings `by_function` up to date. */
void tallies_flush(struct tallies *tallies);
