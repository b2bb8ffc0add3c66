/* The functions that have XRay sleds, in the program and the libraries that were loaded with it. Those of
 * dlopen are left alone, since they could be unloaded in the middle of a patch. */
#pragma once

#include "sources/patch/machine.h"
#include "sources/source.h"

/* A row of xray_instr_map, as clang 11 and later write it. Each address counts from itself. The section may
 * start at any address. */
struct __attribute__((packed)) sled {
    int64_t address, function;
    uint8_t kind, is_always_instrumented, version, unused[13];
};

static inline uintptr_t sled_address(const struct sled *sled)
{
    return (uintptr_t)sled + offsetof(struct sled, address) + (uintptr_t)sled->address;
}

struct sled_function {
    uintptr_t address;
    const struct sled *sleds; /* the entry, and then the exits */
    uint16_t sled_count;
    bool logs_argument;
    bool is_pinned; /* by an attribute or a list, and so beyond the governor's reach */
    atomic_bool is_patched;
    _Atomic uint32_t unpatched_epoch; /* the first even epoch since it was last unpatched */

    /* Under the registry's lock. */
    bool is_dropped; /* the governor wants it unpatched */
    bool is_foreign; /* something else has written to its sleds */
};

/* The code of one file, whose functions are those from `first` up to `end`. */
struct sled_image {
    uintptr_t code_start, code_end;
    uintptr_t routes[SLED_KINDS];
    uint32_t first, end;
};

/* But for the epoch, set once, before any sled is patched. */
struct sleds {
    struct sled_function *functions; /* by address */
    struct sled_image *images;
    uint32_t function_count, image_count;
    /* Goes up with each change to what is patched. It is odd in the middle of one, and during a pause. */
    _Atomic uint32_t epoch;
};

extern struct sleds sleds __attribute__((visibility("hidden")));

/* Once, after images_init. Posts a warning if there are sleds that cannot be used. */
void sleds_load(void);

/* NULL if no function with sleds starts there. Signal-safe. */
struct sled_function *sleds_find(uintptr_t address);

/* The jumps that lead to a trampoline have no unwind rules, so a thread that is at one is taken to have made
 * it. Signal-safe. */
uintptr_t sleds_follow_route(uintptr_t pc);

/* A function that is unpatched while it runs leaves a stale frame, whose exit hook will never run. Until its
 * thread drops it, it gets no samples, and its end counts as no unwind. Any thread; signal-safe. */
bool stale_frames_include(const struct recorder *recorder, const struct frame *frame);

/* Drops the stale frames, except those that are patched again and that the thread is seen to be in. Owner
 * only, in a critical section, with no interrupted hook. */
void stale_frames_drop(struct recorder *recorder);
