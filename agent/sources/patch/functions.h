/* The functions that can be counted by patching. They are numbered as in the shared memory, never move and
 * are never freed. Changes are made under the registry's lock; hooks and signal handlers read with none. */
#pragma once

#include "record/flat.h"
#include "record/patches.h"
#include "record/this_process.h"

struct counted_function {
    struct flat_function flat; /* whose id is the function's address, and whose key is 0 until it is needed */
    _Atomic uint8_t level;     /* an enum count_level, as the hooks are to take it */
    uint8_t pushed_words;      /* before its entry hook */
    bool logs_argument;        /* as its sled asks */
    bool is_untimed;
    bool is_loaders; /* it is not counted: see libraries.h */
    _Atomic uint32_t burst;
    const struct plan *_Atomic values; /* NULL, or a plan with nothing else in it */
    _Atomic uint32_t unpatched_epoch;  /* the first even epoch since it last left LEVEL_PATHS */

    uint32_t number, image, offset;
    uint8_t wanted_level;
    uint8_t inline_level; /* the one that its stubs have code of their own for, or LEVEL_OFF */
    uint8_t refusal;
    bool is_pinned;
    uint16_t site_count; /* the entry, and then the exits */
    const struct sled *sleds;
    struct jump *jumps; /* if it has no sleds */
};

struct counted_functions {
    struct counted_function *chunks[FUNCTION_CHUNKS];
    _Atomic uint32_t count;
    /* Goes up whenever some function leaves LEVEL_PATHS. It is odd in the middle of that, and during a pause.
     */
    _Atomic uint32_t epoch;
};

extern struct counted_functions counted_functions __attribute__((visibility("hidden")));

static ALWAYS_INLINE struct counted_function *function_at(uint32_t number)
{
    return &counted_functions.chunks[number / FUNCTIONS_PER_CHUNK][number % FUNCTIONS_PER_CHUNK];
}

#define FUNCTIONS_EACH(function)                                                                             \
    for (struct counted_function * (function) = functions_after(NULL); (function);                           \
         (function) = functions_after(function))

static inline struct counted_function *functions_after(const struct counted_function *function)
{
    uint32_t next = function ? function->number + 1 : 0;
    return next < LOAD_RELAXED(counted_functions.count) ? function_at(next) : NULL;
}

/* Returns NULL if there is no memory. */
struct counted_function *functions_add(uint32_t image, uintptr_t address);

/* The last that was added at this address, or NULL. */
struct counted_function *functions_find(uintptr_t address);

/* NULL if this process has no shared memory, or had no room in it. */
static ALWAYS_INLINE struct shared_patches *patches_now(void)
{
    const struct shared *shared = shared_now();
    return shared ? LOAD_ACQUIRE(shared->patches) : NULL;
}

static ALWAYS_INLINE struct shared_function *function_shared(const struct counted_function *function)
{
    const struct shared_patches *patches = patches_now();
    uint32_t number = function->number;
    return patches && number < LOAD_ACQUIRE(patches->function_count)
               ? &LOAD_RELAXED(patches->chunks[number / FUNCTIONS_PER_CHUNK])[number % FUNCTIONS_PER_CHUNK]
               : NULL;
}

/* Tells the collector how a function stands, as of this reading of the process's CPU clock. New ones must be
 * shown in order. */
void function_show(const struct counted_function *function, uint64_t cpu_ns, bool has_gap);
