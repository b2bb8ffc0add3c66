/* Counts and times calls with no frame on the shadow stack. That costs half as much, and such a function can
 * be switched on and off without changing any other's path.
 *
 * Its node is a child of [any caller]. The few calls that are timed wait in a list, by stack pointer; or in
 * a process with fibers, in record/flat_table.h. */
#pragma once

#include "record/allowance.h"
#include "record/node.h"

struct recorder;

#define FLAT_MOST_TIMED 12
/* Below every stack pointer, so that no stub passes over a call. */
#define FLAT_IN_TABLE 0

/* A function as it is counted here. */
struct flat_function {
    uintptr_t id;
    uint32_t key;                  /* from flat_key */
    const _Atomic uint32_t *burst; /* changes with its hooks, and is odd while its calls are timed */
};

struct flat_call {
    uintptr_t sp;
    const struct flat_function *function;
    uint64_t start_ns;
    uint32_t burst;
    uint8_t timing_shift;
};

/* One call in about 2^shift is drawn, and charged. It is timed too, unless the function's exits have no
 * hooks. */
struct flat_timing {
    struct allowance *allowance;
    uint8_t shift;
    bool has_exits;
};

/* It reads the shared memory, and so is called only once a hook has begun. */
typedef struct flat_timing flat_timing_reader(const struct flat_function *function);

struct flat_calls {
    struct node *_Atomic parent; /* [any caller]; or no_parent, until a slow step has found that */
    uintptr_t timed_sp;          /* of the innermost timed call, or UINTPTR_MAX, or FLAT_IN_TABLE */
    unsigned timed_count;
    struct flat_call timed[FLAT_MOST_TIMED];
};

/* Has no children. */
extern struct node no_parent __attribute__((visibility("hidden")));

#define FLAT_CALLS_NONE ((struct flat_calls){.parent = &no_parent, .timed_sp = UINTPTR_MAX})

/* Stands for the site's pc. Functions that are numbered from 0 up get slots of their own. */
static inline uint32_t flat_key(uint32_t number)
{
    const uint32_t inverse_of_hash = 0x0e8b2f51;
    return (number << 15 | 1) * inverse_of_hash;
}

static ALWAYS_INLINE void flat_pop(struct flat_calls *calls)
{
    calls->timed_sp = calls->timed_count > 1 ? calls->timed[calls->timed_count - 2].sp : UINTPTR_MAX;
    SIGNAL_FENCE();
    calls->timed_count--;
}

/* The two quick steps use no vector registers. They are for a hook that has begun and interrupted no other,
 * and return false, having done nothing, if the slow one is needed. `sp` is as at the function's entry. */
bool flat_enter_quickly(struct recorder *recorder, const struct flat_function *function, uintptr_t sp,
                        struct flat_timing timing);
bool flat_exit_quickly(struct recorder *recorder, const struct flat_function *function, uintptr_t sp);

/* With any recorder or none, from a hook that has not begun. */
void flat_enter(const struct flat_function *function, uintptr_t sp, flat_timing_reader *timing_of);
void flat_exit(const struct flat_function *function, uintptr_t sp);
