#include "collect/overhead.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/warning.h"
#include "record/hooks.h"

/* Less CPU time than this says too little about a program to warn of. */
#define ENOUGH_CPU_NS (50 * MILLISECOND_NS)

enum {
    WARN_PERCENT = 10,
    TRIALS = 8,
    CALLS_PER_TRIAL = 1000,
};

static NOINLINE void probe(void)
{
    __cyg_profile_func_enter((void *)probe, __builtin_return_address(0));
    __cyg_profile_func_exit((void *)probe, __builtin_return_address(0));
}

/* Runs the real hooks on a recorder that no thread owns. Returns 0 if there is no memory for one. */
static uint64_t measure_call_ps(void)
{
    struct shared_thread shared = {0};
    struct known_stack own_stack = gettid() == getpid() ? known_stack_of_main() : (struct known_stack){0};
    struct recorder *recorder = this_thread.active = recorder_create(&shared, &private_pool, own_stack, NULL);
    if (!recorder)
        return 0;
    uint64_t best_ns = UINT64_MAX;
    for (unsigned trial = 0; trial < TRIALS; trial++) {
        uint64_t start_ns = clock_now_ns();
        for (unsigned call = 0; call < CALLS_PER_TRIAL; call++)
            probe();
        uint64_t elapsed_ns = clock_now_ns() - start_ns;
        best_ns = MIN(best_ns, elapsed_ns);
    }
    this_thread.active = NULL;
    recorder_destroy(recorder);
    recorder_free_tries(&shared);
    return best_ns * 1000 / CALLS_PER_TRIAL;
}

uint64_t overhead_hook_ps(void)
{
    static uint64_t call_ps;
    if (!call_ps)
        call_ps = measure_call_ps();
    return call_ps;
}

void overhead_review(struct batch *batch)
{
    uint64_t call_ps = batch->has_counts ? overhead_hook_ps() : 0, calls = 0, cpu_ns = 0;
    TABLE_EACH (struct batch_cell, cell, &batch->cells) {
        calls += cell->metrics[METRIC_CALLS];
        cpu_ns += cell->metrics[METRIC_CPU];
    }
    calls -= MIN(calls, batch->patched_calls);
    /* In a program of nothing but calls, the estimate can come out above the whole. */
    uint64_t overhead_ns =
        (uint64_t)MIN((__uint128_t)calls * call_ps / 1000 + batch->patches_ns, cpu_ns - cpu_ns / 10);
    uint64_t own_ns = cpu_ns - overhead_ns;
    batch->health.overhead_ns = overhead_ns;
    if (batch->patches_ns || !call_ps || cpu_ns < ENOUGH_CPU_NS || overhead_ns <= own_ns / 100 * WARN_PERCENT)
        return;

    warning_post(
        WARNING_OVERHEAD,
        "counting %.0f million calls per CPU second adds about %llu%% to this program's CPU time. "
        "To see which functions to leave out, open the dashboard or run \"emberline-query overhead\"",
        (double)calls * 1e3 / (double)cpu_ns, (unsigned long long)(overhead_ns / (own_ns / 100)));
}
