#include "collect/governor.h"

#include "base/clock.h"
#include "collect/governor_policy.h"
#include "collect/overhead.h"
#include "sources/patch/patch.h"

static struct clocks read_clocks(void)
{
    return (struct clocks){clock_now_ns(), clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)};
}

void governor_note_node(struct node *node)
{
    uint32_t calls = sleds.function_count ? (uint32_t)LOAD_RELAXED(node->count) - node->governed_count : 0;
    struct sled_function *function = calls && node->kind == SITE_FUNCTION ? sleds_find(node->id) : NULL;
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

static void note_every_node(void)
{
    REGISTRY_EACH_RECORDER (recorder)
        for (struct node *node = thread->is_inherited ? NULL : LOAD_ACQUIRE(recorder->trie)->root; node;
             node = LOAD_ACQUIRE(node->next))
            governor_note_node(node);
}

static struct policy policy = {
    .read_clocks = read_clocks, .count_calls = note_every_node, .apply = patch_update};
static struct sled_work unreported;

void governor_note_thread(struct recorder *recorder)
{
    struct sled_thread *own = sled_thread_of(recorder);
    uint64_t calls = clock_advance(&own->governed_calls, LOAD_RELAXED(own->calls));
    uint64_t slow_steps = clock_advance(&own->governed_slow_steps, LOAD_RELAXED(own->slow_steps));
    policy.recent.calls += calls;
    policy.recent.slow_steps += slow_steps;
    unreported.calls += calls;
    unreported.slow_steps += slow_steps;
}

void governor_begin(void)
{
    policy.functions = sleds.functions;
    policy.count = sleds.function_count;
    unreported = (struct sled_work){0};
    if (policy.count)
        policy_begin(&policy);
}

uint64_t governor_run(const struct config *config)
{
    if (policy.count && clock_now_ns() >= policy.due_ns) {
        REGISTRY_EACH_RECORDER (recorder)
            if (!thread->is_inherited)
                governor_note_thread(recorder);
        policy_check(&policy, config->interval_ns, config->budget_permyriad, overhead_hook_ps());
    }
    return policy.count ? policy.due_ns : UINT64_MAX;
}

void governor_report(struct batch *batch)
{
    if (batch && policy.count) {
        /* With no rows, the metric still says that there are sleds. */
        uint32_t series = batch_series(batch, AGENT_SERIES_NAME);
        batch_add_amount(batch, series, PATH_AGENT, METRIC_UNCOUNTED, (struct estimate){0});
        batch->sled_calls += unreported.calls;
        batch->sleds_ns += policy_cost_ns(unreported, overhead_hook_ps());
    }
    unreported = (struct sled_work){0};
}
