#include "base/gate.h"

#include <sys/single_threaded.h>

#include "base/clock.h"
#include "base/event.h"

/* The parts of the gate's state. */
#define PASSES (((uint64_t)1 << 24) - 1)
#define CLOSING ((uint64_t)1 << 24) /* as soon as no pass is out */
#define CLOSED ((uint64_t)1 << 25)
#define HAS_SPECIAL_THREADS ((uint64_t)1 << 26)
#define APART ((uint64_t)1 << 27)      /* only in a pass */
#define GENERATION ((uint64_t)1 << 32) /* and up: a child of fork has the next */

#define LONGEST_WAIT_NS (2 * SECOND_NS)
#define PAUSE_NS (MILLISECOND_NS / 20)

WRITTEN_AT_FORK struct call_set gate_forbidden; /* only read, but on a page that is there anyway */
struct call_set gate_forbidden_apart;

WRITTEN_AT_FORK static _Atomic uint64_t gate;
WRITTEN_AT_FORK static const _Atomic uint32_t *_Atomic watched;

static _Thread_local struct {
    bool is_apart;
    struct gate_own_filters filters;
} here __attribute__((tls_model("initial-exec")));

static bool is_alarmed(void)
{
    const _Atomic uint32_t *alarm = LOAD_ACQUIRE(watched);
    return alarm && LOAD_RELAXED(*alarm);
}

static NOINLINE uint64_t special_state(void)
{
    return here.is_apart ? APART : here.filters.are_fatal ? CLOSED : 0;
}

struct gate_pass gate_enter(void)
{
    uint64_t state = LOAD_RELAXED(gate), next;
    uint64_t special = state & HAS_SPECIAL_THREADS ? special_state() : 0;
    if (special == APART)
        return (struct gate_pass){APART};
    do {
        bool closes = !(state & PASSES) && (state & CLOSING || is_alarmed());
        next = (state + 1) | (closes ? CLOSED : 0);
    } while (!atomic_compare_exchange_weak(&gate, &state, next));
    return (struct gate_pass){next | special};
}

void gate_leave(const struct gate_pass *pass)
{
    /* Only this thread could start a new generation. */
    if (!(pass->state & APART) && LOAD_RELAXED(gate) / GENERATION == pass->state / GENERATION)
        atomic_fetch_sub(&gate, 1);
}

bool gate_allows(struct gate_pass pass, long call)
{
    return !(pass.state & CLOSED) &&
           !call_set_has(pass.state & APART ? &gate_forbidden_apart : &gate_forbidden, call);
}

void gate_settle(bool closes)
{
    atomic_fetch_or(&gate, closes ? CLOSING : 0);
    uint64_t deadline_ns = clock_now_ns() + LONGEST_WAIT_NS;
    for (uint64_t state; (state = atomic_load(&gate)) & PASSES && !(state & CLOSED);) {
        if (__libc_single_threaded || clock_now_ns() > deadline_ns)
            break;
        event_sleep(PAUSE_NS);
    }
    /* From the moment with no pass out, any new one has closed it already. */
    atomic_fetch_or(&gate, closes ? CLOSED : 0);
}

void gate_open(void)
{
    atomic_fetch_and(&gate, ~(CLOSING | CLOSED));
}

bool gate_is_closed(void)
{
    return atomic_load(&gate) & CLOSED || is_alarmed() || gate_own_filters().are_fatal;
}

void gate_watch(const _Atomic uint32_t *alarm)
{
    STORE_RELEASE(watched, alarm);
}

void gate_leave_parent(void)
{
    uint64_t state = atomic_load(&gate);
    bool is_closed = state & CLOSED || is_alarmed();
    atomic_store(&gate, ((state & ~(PASSES | CLOSING)) + GENERATION) | (is_closed ? CLOSED : 0));
    gate_watch(NULL);
}

void gate_prepare_threads_apart(void)
{
    call_set_copy(&gate_forbidden_apart, &gate_forbidden);
    atomic_fetch_or(&gate, HAS_SPECIAL_THREADS);
}

void gate_set_thread_apart(void)
{
    here.is_apart = true;
}

struct gate_own_filters gate_own_filters(void)
{
    return LOAD_RELAXED(gate) & HAS_SPECIAL_THREADS ? here.filters : (struct gate_own_filters){0};
}

void gate_set_own_filters(struct gate_own_filters filters)
{
    if (filters.count)
        atomic_fetch_or(&gate, HAS_SPECIAL_THREADS);
    if (LOAD_RELAXED(gate) & HAS_SPECIAL_THREADS)
        here.filters = filters;
}
