#include "collect/governor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "collect/governor_policy.h"
#include "collect/nodes.h"
#include "collect/overhead.h"

struct governor {
    struct policy policy;
    struct process *process;
    struct shared_function *shown; /* as many as the policy's, in the same order */
    struct sled_work unreported;
};

static struct governor *governor_of(struct policy *policy)
{
    return (struct governor *)policy;
}

static struct clocks read_clocks(struct policy *policy)
{
    return (struct clocks){clock_now_ns(), process_cpu_ns(governor_of(policy)->process)};
}

static struct governed_function *find(const struct governor *governor, uintptr_t address)
{
    const struct policy *policy = &governor->policy;
    size_t at = lower_bound(policy->functions, policy->count, sizeof *policy->functions, address);
    return at < policy->count && policy->functions[at].address == address ? &policy->functions[at] : NULL;
}

void governor_note_node(struct governor *governor, struct node *node)
{
    uint32_t calls = governor ? (uint32_t)LOAD_RELAXED(node->count) - node->governed_count : 0;
    struct governed_function *function =
        calls && node->kind == SITE_FUNCTION ? find(governor, node->id) : NULL;
    if (!function)
        return;
    node->governed_count += calls;
    function->calls += calls;
    function->all_calls += calls;
    if (calls >= function->busiest_calls) {
        function->busiest_calls = calls;
        function->mean_ns = LOAD_RELAXED(node->latency.mean_ns);
    }
}

static void note_node(void *governor, struct node *node)
{
    governor_note_node(governor, node);
}

static void count_calls(struct policy *policy)
{
    struct governor *governor = governor_of(policy);
    THREADS_EACH(thread, governor->process)
    if (thread->shared)
        nodes_each(governor->process, LOAD_ACQUIRE(thread->shared->trie), note_node, governor);
    for (uint32_t i = 0; i < policy->count; i++)
        policy->functions[i].slow_steps += READ_AND_ZERO(governor->shown[i].slow_steps);
}

static void apply(struct policy *policy)
{
    for (uint32_t i = 0; i < policy->count; i++)
        STORE_RELAXED(governor_of(policy)->shown[i].is_dropped, policy->functions[i].is_dropped);
    process_ask(governor_of(policy)->process, CHORE_SLEDS);
}

struct governor *governor_create(struct process *process)
{
    struct shared *shared = process->view.shared;
    uint32_t count = shared ? LOAD_ACQUIRE(shared->function_count) : 0;
    struct shared_function *shown =
        count ? view_at(&process->view, shared->functions, count * sizeof *shown) : NULL;
    struct governor *governor =
        shown ? malloc(sizeof *governor + count * sizeof(struct governed_function)) : NULL;
    if (!governor)
        return NULL;
    *governor = (struct governor){
        .policy = {(struct governed_function *)(governor + 1), count, read_clocks, count_calls,
                   .apply = apply},
        .process = process,
        .shown = shown,
    };
    for (uint32_t i = 0; i < count; i++)
        governor->policy.functions[i] =
            (struct governed_function){.address = shown[i].address,
                                       .is_pinned = shown[i].is_pinned,
                                       .is_dropped = LOAD_RELAXED(shown[i].is_dropped)};
    governor_begin(governor);
    return governor;
}

void governor_destroy(struct governor *governor)
{
    free(governor);
}

void governor_note_thread(struct governor *governor, struct thread *thread)
{
    if (!governor || !thread->shared)
        return;
    uint64_t calls = clock_advance(&thread->governed_calls, LOAD_RELAXED(thread->shared->sled_calls));
    uint64_t slow_steps =
        clock_advance(&thread->governed_slow_steps, LOAD_RELAXED(thread->shared->sled_slow_steps));
    governor->policy.recent.calls += calls;
    governor->policy.recent.slow_steps += slow_steps;
    governor->unreported.calls += calls;
    governor->unreported.slow_steps += slow_steps;
}

void governor_begin(struct governor *governor)
{
    if (!governor)
        return;
    governor->unreported = (struct sled_work){0};
    policy_begin(&governor->policy);
}

uint64_t governor_run(struct governor *governor)
{
    if (!governor)
        return UINT64_MAX;
    if (clock_now_ns() >= governor->policy.due_ns) {
        const struct settings *settings = governor->process->settings;
        THREADS_EACH(thread, governor->process)
        governor_note_thread(governor, thread);
        policy_check(&governor->policy, settings->interval_ns, settings->budget_permyriad,
                     overhead_hook_ps());
    }
    return governor->policy.due_ns;
}

static void report_gaps(struct governor *governor, uint64_t elapsed_ns)
{
    struct process *process = governor->process;
    struct mapping mapping = {0};
    process_ask(process, CHORE_SLEDS);
    for (uint32_t i = 0; i < governor->policy.count; i++) {
        uintptr_t address = governor->policy.functions[i].address;
        bool has_gap = LOAD_RELAXED(governor->shown[i].has_gap);
        if (has_gap)
            STORE_RELAXED(governor->shown[i].has_gap, LOAD_RELAXED(governor->shown[i].is_uncounted));
        if (!has_gap || !process->batch)
            continue;
        if (address < mapping.start || address >= mapping.end)
            mapping = process_locate(process, address);
        batch_add_uncounted(process->batch, mapping, address, elapsed_ns);
    }
}

void governor_report(struct governor *governor, uint64_t elapsed_ns)
{
    if (!governor)
        return;
    report_gaps(governor, elapsed_ns);
    struct batch *batch = governor->process->batch;
    if (batch) {
        /* With no rows, the metric still says that there are sleds. */
        uint32_t series = batch_series(batch, AGENT_SERIES_NAME);
        batch_add_amount(batch, series, PATH_AGENT, METRIC_UNCOUNTED, (struct estimate){0});
        batch->sled_calls += governor->unreported.calls;
        batch->sleds_ns += policy_cost_ns(governor->unreported, overhead_hook_ps());
    }
    governor->unreported = (struct sled_work){0};
}

bool governor_is_stale(const struct governor *governor, const struct thread *thread, uintptr_t address)
{
    const struct governed_function *function = governor ? find(governor, address) : NULL;
    return function && LOAD_RELAXED(governor->shown[function - governor->policy.functions].unpatched_epoch) >
                           LOAD_RELAXED(thread->shared->sled_epoch);
}
