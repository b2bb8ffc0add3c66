/* The part of the shared memory for functions that are counted by patching: those with sleds, and those that
 * have been planned. The collector gives orders, and the host carries them out and says how things stand. */
#pragma once

#include "elf/images.h"
#include "record/allowance.h"
#include "record/plan.h"

enum count_level {
    LEVEL_OFF,
    LEVEL_COUNT, /* its calls, with no callers: see record/flat.h. Only its entry is patched. */
    LEVEL_FLAT,  /* their latency too */
    LEVEL_PATHS, /* as with the compilers' hooks */
};

enum {
    FUNCTIONS_PER_CHUNK = 1024,
    FUNCTION_CHUNKS = 512,
    ORDERS_BYTES = 128 * KIB,
};

struct shared_function {
    uint32_t image, offset;
    _Atomic uint64_t watch;           /* see watch_cpu_ns */
    _Atomic uint32_t slow_steps;      /* added by the hooks, taken by the governor */
    _Atomic uint32_t unpatched_epoch; /* see sources/patch/functions.h */
    _Atomic uint8_t level;            /* an enum count_level */
    _Atomic uint8_t refusal;          /* an enum refusal */
    _Atomic uint8_t has_gap;          /* it has been off since the collector last took this */
    _Atomic uint8_t is_pinned;
    uint8_t has_sleds;
    uint8_t is_untimed; /* its exits could not be patched */

    struct allowance allowance;
};

/* One word is a stopwatch that runs on the process's CPU clock while a function is patched. */
static inline uint64_t watch_toggled(uint64_t watch, uint64_t cpu_ns)
{
    return watch % 2 ? watch - 1 + 2 * cpu_ns : watch + 1 - 2 * cpu_ns;
}

static inline int64_t watch_cpu_ns(uint64_t watch, uint64_t cpu_ns)
{
    return (int64_t)(watch % 2 ? watch_toggled(watch, cpu_ns) : watch) / 2;
}

/* Sets a function's level. If a plan follows, the function is that one of an image, and is added if it is
 * new. If not, it is the one with that number. */
struct order {
    uint32_t size_bytes; /* with the plan */
    union {
        uint32_t image, number;
    };
    uint8_t level;
    uint8_t is_pinned;
    uint8_t is_late;   /* it may have been called since recording began */
    uint8_t ends_turn; /* the orders after it wait for the next sample, or the one after */
    uint8_t unused[4];
};

/* No turn is shorter, however many threads take samples. */
#define SHORTEST_TURN_NS 6000000

struct shared_patches {
    /* Functions are numbered in order of arrival, and never removed. */
    struct shared_function *_Atomic chunks[FUNCTION_CHUNKS];
    _Atomic uint32_t function_count;
    _Atomic uint32_t epoch;
    _Atomic uint64_t patching_ns; /* the CPU time that orders have taken */
    _Atomic uint8_t has_surge;    /* some function has spent its allowance */

    /* The collector says whether other processes run the same code: see sources/patch/page_copies.h. */
    _Atomic uint8_t shares_code;
    _Atomic uint32_t copied_pages;

    /* Each goes up when that image is loaded. The first goes up after any of the rest. */
    _Atomic uint32_t all_loads;
    _Atomic uint8_t loads[IMAGES_MAX];
    _Atomic uint8_t is_waiting; /* none of the code that has just been loaded has run yet */

    uint8_t *orders;
    _Atomic uint32_t
        order_bytes; /* The collector fills the orders while this is 0, and the host zeroes it. */
    _Atomic uint8_t has_more_orders;
    _Atomic bool is_hurried; /* the turns that are left are not to wait for samples */
};

/* `--count auto` counts every function of a program with no more code than this from its start, and so does
 * the host wait for that. */
static inline bool patches_take_whole(const struct image *program, uint32_t budget_permyriad)
{
    return !budget_permyriad || program->unwind_index - program->code_start <= 128 * KIB;
}
