#include "collect/governor_parts.h"
#include "collect/nodes.h"
#include "collect/thread_profile.h"

/* A function that is patched all the time has its rate taken this often. A burst is no use if it is shorter
 * than the second, since another process's clock moves only with the tick. */
#define LONGEST_BURST_NS (200.0 * MILLISECOND_NS)
#define SHORTEST_BURST_NS (6.0 * MILLISECOND_NS)
#define MOST_REPAYINGS 10 /* An older debt is forgotten. */
#define REMEMBERED_NS (20.0 * SECOND_NS)
#define BUSY_REMEMBERED_NS (1.0 * SECOND_NS)

void governor_note_node(struct governor *governor, struct node *node)
{
    uint32_t calls = governor ? (uint32_t)LOAD_RELAXED(node->count) - node->governed_count : 0;
    uint32_t timed = governor && node->kind == SITE_FUNCTION ? LOAD_RELAXED(node->latency.timed) : 0;
    struct patched_function *function = calls || timed ? patched_of_node(&governor->patched, node) : NULL;
    if (!function)
        return;
    node->governed_count += calls;
    function->timed += timed;
    function->calls += calls;
    function->missed.counted += calls;
    if (calls >= function->busiest_calls) {
        function->busiest_calls = calls;
        function->mean_ns = LOAD_RELAXED(node->latency.mean_ns);
    }
}

static void note_node(void *governor, struct node *node)
{
    governor_note_node(governor, node);
}

/* Returns whether it has cost so much more than was expected that the budget must be shared anew. */
static bool end_burst(const struct governor *governor, struct patched_function *function, bool was_cut)
{
    struct burst burst = function->burst;
    missed_calls_add_burst(&function->missed, burst);
    double stands_for_ns = burst.length_ns + MAX(burst.gap_ns, 0);
    function->seen_ns = MIN(function->seen_ns, REMEMBERED_NS) + stands_for_ns;
    function->watched_ns += burst.length_ns;
    bool has_surged = function->missed.rate > 2 * function->rate &&
                      (was_cut || burst.cost_ns > governor->allowed / 2 * stands_for_ns);
    double weight = MAX(stands_for_ns / function->seen_ns, has_surged ? 0.7 : 0);
    function->rate += (function->missed.rate - function->rate) * weight;
    /* The first calls make the nodes. */
    double slow_rate = function->is_measured ? (double)function->slow_steps / burst.length_ns : 0;
    function->slow_rate += (slow_rate - function->slow_rate) * weight;
    function->is_measured = true;
    function->burst = (struct burst){0};
    function->slow_steps = 0;
    return has_surged;
}

static void read_function(struct governor *governor, struct patched_function *function, uint64_t cpu_ns)
{
    struct known_function *known = patched_known(&governor->patched, function);
    uint64_t watch = LOAD_RELAXED(function->shown->watch),
             slow_steps = READ_AND_ZERO(function->shown->slow_steps);
    int64_t watched_ns = watch_cpu_ns(watch, cpu_ns) - function->watch_ns;
    function->watch_ns += watched_ns;
    uint64_t timed = function->timed - MIN(function->last_timed, function->timed);
    function->last_timed = function->timed;
    if (function->calls || slow_steps) {
        enum count_level level = LOAD_RELAXED(function->shown->level);
        double cost_ns =
            patch_costs_of_calls(
                &governor->costs, function, known, level ? level : function->share.level,
                (struct priced_calls){(double)function->calls, (double)timed, (double)MAX(watched_ns, 0)}) +
            (double)slow_steps * patch_costs_of_slow_step(&governor->costs);
        patch_costs_add_spent(&governor->costs, cost_ns);
        governor->unreported_ns += cost_ns;
        governor->debt_ns += patched_is_pinned(function) ? 0 : cost_ns;
        governor->unreported_calls += function->calls;
        function->burst.cost_ns += cost_ns;
    }
    function->burst.calls += function->calls;
    function->burst.length_ns += (double)watched_ns;
    function->burst.gap_ns += known->is_watched && LOAD_RELAXED(function->shown->has_gap)
                                  ? (double)((int64_t)(cpu_ns - governor->read_cpu_ns) - watched_ns)
                                  : 0;
    function->slow_steps += slow_steps;
    function->all_calls += function->calls;
    function->calls = function->busiest_calls = 0;

    struct allowance *allowance = &function->shown->allowance;
    bool was_cut = READ_AND_ZERO(allowance->spent) > LOAD_RELAXED(allowance->limit);
    bool is_on = watch % 2, is_new = !function->is_measured;
    bool is_costly = function->burst.cost_ns > governor->allowed * function->burst.length_ns;
    if (function->burst.length_ns >=
        (is_on && !is_new && !is_costly && !was_cut ? LONGEST_BURST_NS : SHORTEST_BURST_NS))
        governor->needs_sharing |= end_burst(governor, function, was_cut) || is_new;
    if (patched_of(&governor->patched, known) == function)
        patched_set_watched(&governor->patched, known,
                            patched_is_wanted(&governor->patched, function) &&
                                (known->is_watched || is_on || watched_ns > 0));
}

void governor_read_counts(struct governor *governor)
{
    struct process *process = governor->patched.process;
    uint64_t start_ns = clock_now_ns();
    patched_follow(&governor->patched);
    PATCHED_EACH (function, &governor->patched)
        function->timed = 0;
    THREADS_EACH(thread, process)
    {
        if (process->settings->counts_auto)
            thread_profile_read_queue(thread);
        if (thread->shared)
            nodes_each(process, LOAD_ACQUIRE(thread->shared->trie), note_node, governor);
    }
    uint64_t cpu_ns = MAX(process_cpu_ns(process), governor->read_cpu_ns);
    PATCHED_EACH (function, &governor->patched)
        read_function(governor, function, cpu_ns);
    double patching_ns =
        governor_patching_factor(governor) *
        (double)clock_advance(&governor->patching_ns, LOAD_RELAXED(governor->patched.shared->patching_ns));
    double used_ns = (double)(cpu_ns - governor->read_cpu_ns);
    double copies_ns =
        used_ns *
        MIN(governor->sharing.page_cost * LOAD_RELAXED(governor->patched.shared->copied_pages), 0.5);
    governor->unreported_ns += patching_ns + copies_ns;
    governor->debt_ns += (governor->age_ns ? patching_ns : 0) + copies_ns - governor->allowed * used_ns;
    double repayable_ns = governor->allowed * REPAYING_NS;
    governor->debt_ns = MIN(MAX(governor->debt_ns, -repayable_ns / 4), MOST_REPAYINGS * repayable_ns);

    double elapsed_ns = (double)MAX(start_ns - governor->read_ns, 1),
           weight = governor->busy > 0 ? MIN(elapsed_ns / BUSY_REMEMBERED_NS, 1) : 1;
    governor->busy += (used_ns / elapsed_ns - governor->busy) * weight;
    governor->read_cpu_ns = cpu_ns;
    governor->read_ns = start_ns;
}
