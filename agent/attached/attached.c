/* The library that `emberline attach` puts into a process: a recorder that samples CPU time while it has a
 * lease.
 *
 * It also patches functions, if it is asked to. It has no thread, wrapper or fork handler. Between leases it
 * has no timer, no patch and no shared memory, and each lease starts with new memory. It stays loaded, with
 * its signal handler and the threads' signal stacks. */
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/gate.h"
#include "control/link.h"
#include "record/hooks.h"
#include "record/lease.h"
#include "sources/cpu/cpu_timer.h"
#include "sources/cpu/timer_signal.h"
#include "sources/patch/patch.h"
#include "threads/chores.h"
#include "threads/registry.h"

static bool is_set_up;

/* The collector's last heartbeat, and when that was first seen. Its clock may be another than ours. */
static _Atomic uint32_t last_beat;
static _Atomic uint64_t heard_ns;

/* A copy of the collector's word. The gate must not watch memory that is unmapped, or that a child lacks. */
static _Atomic uint32_t has_unknown_filter;

/* Deletes the timers. The memory goes too, unless a handler other than the caller's own may be using it.
 * Returns whether it has gone. Under the registry's lock. */
static bool end_lease(enum lease why, unsigned own_handlers)
{
    struct shared *shared = shared_now();
    if (!shared)
        return true;
    atomic_compare_exchange_strong(&shared->lease, &(uint32_t){LEASE_HELD}, why);
    registry_set_recording(false);
    /* Changing the code interrupts every processor, so a hook either is seen to have begun or sees its
     * request. */
    patch_withdraw(LOAD_RELAXED(shared->lease) == LEASE_EXPIRED);
    if (timer_signal_handlers_running() > own_handlers || atomic_load(&patch_slow_steps_running) ||
        registry_has_begun_hook())
        return false;
    registry_leave_shared();
    shared_destroy();
    return true;
}

static bool has_lease(struct shared *shared)
{
    atomic_fetch_add_explicit(&shared->lease_checks, 1, memory_order_relaxed);
    uint32_t beat = LOAD_RELAXED(shared->heartbeat);
    uint64_t now_ns = clock_now_ns();
    if (beat != LOAD_RELAXED(last_beat)) {
        STORE_RELAXED(heard_ns, now_ns);
        STORE_RELEASE(last_beat, beat);
    }
    atomic_thread_fence(memory_order_acquire);
    return LOAD_ACQUIRE(shared->lease) == LEASE_HELD && now_ns < LOAD_RELAXED(heard_ns) + LEASE_NS;
}

static void after_sample(const struct trace *trace)
{
    (void)trace;
    struct shared *shared = shared_now();
    bool is_held = has_lease(shared);
    /* Only now, since a collector that leaves tells of a filter just before it gives up the lease. */
    STORE_RELAXED(has_unknown_filter, LOAD_RELAXED(shared->has_unknown_filter));
    if (is_held || !lock_try(&registry.lock))
        return;
    /* Behind a closed gate the timers cannot be deleted, and are left to the next visit. */
    if (gate_is_closed())
        atomic_store(&recording.is_on, false);
    else
        end_lease(LEASE_EXPIRED, 1);
    lock_release(&registry.lock);
}

/* A child of fork has its parent's patches, and finds that out at its first hook. */
static struct shared *open_shared(bool is_only_sampling)
{
    (void)is_only_sampling;
    if (!LOAD_RELAXED(this_process->pid) && atomic_exchange(&recording.is_on, false))
        patch_withdraw(false);
    return shared_now();
}

static bool set_up(void)
{
    if (!this_process_init())
        return false;
    registry_init();
    registry.callbacks[0] = &cpu_source.thread;
    registry.callbacks[1] = &patch_source.thread;
    registry.open_shared = open_shared;
    registry.after_sample = after_sample;
    recording.mode = MODE_SAMPLE;
    own_address_space_init();
    own_address_space.landmarks.hooks_start = (uintptr_t)__start_emberline_hooks;
    own_address_space.landmarks.hooks_end = (uintptr_t)__stop_emberline_hooks;
    patch_may_lose_memory = true;
    link_configure(&(struct collector_address){.secret = LEASE_SECRET});
    return is_set_up = true;
}

/* A child has neither its parent's timers nor its shared memory, whose addresses may be in other use by now.
 */
static bool leave_parent(void)
{
    if (KERNEL(gettid) != KERNEL(getpid))
        return false;
    shared_pool = (struct pool){0};
    STORE_RELAXED(recording.is_on, false);
    cpu_source.leave_parent();
    STORE_RELAXED(patch_slow_steps_running, 0);
    patch_withdraw(false);
    return registry_leave_parent();
}

/* Later segments are mapped from the first, and so are kept from children too. */
static void fill(struct shared *shared)
{
    gate_watch(&has_unknown_filter);
    for (unsigned i = 0; i < POOL_SEGMENTS && LOAD_RELAXED(shared_pool.segments[i]); i++)
        KERNEL(madvise, LOAD_RELAXED(shared_pool.segments[i]), pool_segment_bytes(i), MADV_DONTFORK);
    STORE_RELAXED(shared->requests.wanted, WANT_RECORDING);
    patch_source.share(shared);
}

/* The collector takes the second socket as it is made: see outside/attach/inject.h. */
static bool send_memory(void)
{
    static const struct settings none;
    int pair[2];
    if (KERNEL(socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) != 0)
        return false;
    KERNEL(close, pair[1]);
    bool is_sent = link_send_memory(pair[0], (struct greeting){.kind = GREETING_ATTACHED}, &none, fill);
    KERNEL(close, pair[0]);
    return is_sent;
}

static enum lease_answer begin(const struct lease_request *request)
{
    if (!end_lease(LEASE_TAKEN, 0))
        return LEASE_BUSY;
    recording.period_ns = request->period_ns;
    memory_budget_set(request->memory_bytes);
    patch_begin_lease(request->may_plan, request->budget_permyriad);
    if (!send_memory()) {
        end_lease(LEASE_EXPIRED, 0);
        return LEASE_NO_RESOURCES;
    }
    STORE_RELAXED(heard_ns, clock_now_ns());
    atomic_store(&recording.is_on, true);
    for (size_t i = 0; i < LEASE_MOST_THREADS && request->tids[i]; i++)
        registry_adopt(request->tids[i]);
    return LEASE_GRANTED;
}

/* Another collector may have begun a lease since. */
static enum lease_answer end(enum lease_step step)
{
    if (shared_now() && LOAD_RELAXED(shared_now()->lease) == LEASE_HELD)
        return LEASE_NO_RESOURCES;
    end_lease(LEASE_GIVEN_UP, 0);
    if (step == LEASE_RESTORE)
        patch_restore();
    return LEASE_GRANTED;
}

/* An injected_function. */
__attribute__((visibility("default"))) long ember_attach(const struct lease_request *request);

long ember_attach(const struct lease_request *request)
{
    if (request->layout != GREETING_LAYOUT)
        return LEASE_OTHER_VERSION;
    /* The injector has read every filter that the process has now. */
    if (request->kind == LEASE_BEGIN) {
        STORE_RELAXED(has_unknown_filter, false);
        gate_watch(NULL);
        gate_open();
    }
    if (!is_set_up && !set_up())
        return LEASE_NO_RESOURCES;
    if (!LOAD_RELAXED(this_process->pid) && !leave_parent())
        return LEASE_NEEDS_FIRST_THREAD;

    /* glibc takes the signal for itself as it starts a process's first thread. */
    cpu_source.after_thread_creation();
    if (request->kind == LEASE_DO_CHORES) {
        chores_try(~0U);
        return LEASE_GRANTED;
    }
    if (!lock_try(&registry.lock))
        return LEASE_BUSY;
    enum lease_answer answer = request->kind == LEASE_BEGIN ? begin(request) : end(request->kind);
    lock_release(&registry.lock);
    return answer;
}
