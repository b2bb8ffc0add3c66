#include "collect/governor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "collect/hot_functions.h"
#include "collect/nodes.h"
#include "collect/patch_costs.h"
#include "collect/thread_profile.h"
#include "collect/wishes.h"

#define FIRST_GAP_NS (10 * MILLISECOND_NS)
#define TURN_NS (30 * MILLISECOND_NS)
#define LONGEST_GAP_NS (250 * MILLISECOND_NS)
/* A function that is patched all the time has its rate taken this often. A burst is no use if it is shorter
 * than the second, since another process's clock moves only with the tick. */
#define LONGEST_BURST_NS (200.0 * MILLISECOND_NS)
#define SHORTEST_BURST_NS (6.0 * MILLISECOND_NS)
#define REMEMBERED_NS (1000.0 * MILLISECOND_NS)

/* Of the budget, some is kept in reserve, and sampling and uploads take a share of the CPU time. */
#define SPENT_PART 0.85
#define SAMPLING_COST 0.0045
#define LEAST_PART 0.25
/* So little is never worth a function's exact count, even in a process that has little else to do. */
#define NEGLIGIBLE_PART_OF_TIME 0.0005
/* Time follows the paths of sleds, so those are worth more. */
#define PATHS_PART 0.15
#define SLEDS_PATHS_PART 0.5
#define FIRST_SWITCH_NS 10000.0
/* A function with less of the time than this gets what the others leave. */
#define IMPORTANT_SHARE 0.006
#define LESSER_IMPORTANCE 0.03

enum {
    /* A function with sleds keeps its paths while it is called less often than this, or has had fewer calls.
     */
    RARE_CALLS_PER_S = 1000,
    RARE_CALLS = 2500,
    TIMED_CALLS_PER_S = 250, /* of CPU time, for a function at LEVEL_FLAT */
    /* Reading the tries takes no more than this part of the time. */
    READING_PART = 1000,
    TRIALS_PER_TURN = 8,
    PLANS_PER_TURN = 12,
};

struct governor {
    struct patched patched;
    struct wishes wishes;
    struct hot_functions hot;
    struct patch_costs costs;

    uint64_t gap_ns, due_ns, next_reading_ns, next_sharing_ns;
    uint64_t turn_cpu_ns, read_cpu_ns, read_ns; /* the clocks at the last of each */
    double busy;                                /* CPU time for each unit of time, lately */
    double allowed;
    bool has_turns, has_trials, has_sleds, needs_sharing;
    uint64_t random;

    uint64_t patching_ns, switches; /* so far */
    uint64_t unreported_calls;
    double unreported_ns;
};

struct governor *governor_create(struct process *process)
{
    struct patched patched;
    struct governor *governor = patched_init(&patched, process) ? calloc(1, sizeof *governor) : NULL;
    if (!governor)
        return NULL;
    governor->patched = patched;
    governor->random = clock_now_ns();
    wishes_init(&governor->wishes, process->settings);
    governor_begin(governor);
    return governor;
}

void governor_destroy(struct governor *governor)
{
    if (!governor)
        return;
    wishes_deinit(&governor->wishes);
    patched_deinit(&governor->patched);
    free(governor);
}

struct wishes *governor_wishes(struct governor *governor, struct patched **patched)
{
    *patched = governor ? &governor->patched : NULL;
    return governor ? &governor->wishes : NULL;
}

static struct patched_function *function_of(const struct governor *governor, const struct node *node)
{
    const struct patched *patched = governor ? &governor->patched : NULL;
    return patched && node->kind == SITE_FUNCTION
               ? patched_of(
                     patched,
                     patched_find_known(patched, process_module(patched->process, node->image), node->offset))
               : NULL;
}

void governor_note_node(struct governor *governor, struct node *node)
{
    uint32_t calls = governor ? (uint32_t)LOAD_RELAXED(node->count) - node->governed_count : 0;
    struct patched_function *function = calls ? function_of(governor, node) : NULL;
    if (!function)
        return;
    node->governed_count += calls;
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

struct estimate governor_take_missed(struct governor *governor, const struct node *node, uint64_t calls)
{
    struct patched_function *function = calls ? function_of(governor, node) : NULL;
    return function ? missed_calls_take(&function->missed, calls) : (struct estimate){0};
}

static bool is_pinned(const struct patched_function *function)
{
    return LOAD_RELAXED(function->shown->is_pinned);
}

static bool is_wanted(const struct patched *patched, const struct patched_function *function)
{
    const struct known_function *known = patched_known(patched, function);
    return patched_of(patched, known) == function && !patched_refusal(patched, known) &&
           (is_pinned(function) || function->has_sleds || known->is_chosen || known->probes);
}

static void end_burst(struct patched_function *function)
{
    struct burst burst = function->burst;
    missed_calls_add_burst(&function->missed, burst);
    double weight =
        function->is_measured ? MIN((burst.length_ns + burst.gap_ns / 2) / REMEMBERED_NS, 0.3) : 1;
    /* The budget must hold, so a rise is believed at once. */
    weight = function->missed.rate > 2 * function->rate ? MAX(weight, 0.7) : weight;
    function->rate += (function->missed.rate - function->rate) * weight;
    /* The first calls make the nodes. */
    double slow_rate = function->is_measured ? (double)function->slow_steps / burst.length_ns : 0;
    function->slow_rate += (slow_rate - function->slow_rate) * weight;
    function->is_measured = true;
    function->burst = (struct burst){0};
    function->slow_steps = 0;
}

static void read_function(struct governor *governor, struct patched_function *function, uint64_t cpu_ns)
{
    struct known_function *known = patched_known(&governor->patched, function);
    uint64_t watch = LOAD_RELAXED(function->shown->watch),
             slow_steps = READ_AND_ZERO(function->shown->slow_steps);
    int64_t watched_ns = watch_cpu_ns(watch, cpu_ns) - function->watch_ns;
    function->watch_ns += watched_ns;
    if (function->calls || slow_steps) {
        enum count_level level = LOAD_RELAXED(function->shown->level);
        double cost_ns =
            (double)function->calls * patch_costs_of_call(&governor->costs, function, known,
                                                          level ? level : function->share.level) +
            (double)slow_steps * patch_costs_of_slow_step(&governor->costs);
        patch_costs_add_spent(&governor->costs, cost_ns);
        governor->unreported_ns += cost_ns;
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

    bool is_on = watch % 2, is_new = !function->is_measured;
    bool has_surged =
        (double)function->burst.calls > 3 * function->rate * function->burst.length_ns + RARE_CALLS;
    if (function->burst.length_ns >=
        (is_on && !is_new && !has_surged ? LONGEST_BURST_NS : SHORTEST_BURST_NS)) {
        end_burst(function);
        governor->needs_sharing |= is_new || has_surged;
    }
    if (patched_of(&governor->patched, known) == function)
        patched_set_watched(&governor->patched, known,
                            is_wanted(&governor->patched, function) &&
                                (known->is_watched || is_on || watched_ns > 0));
}

static void read_counts(struct governor *governor)
{
    struct process *process = governor->patched.process;
    uint64_t start_ns = clock_now_ns();
    patched_follow(&governor->patched);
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
    governor->unreported_ns +=
        (double)clock_advance(&governor->patching_ns, LOAD_RELAXED(governor->patched.shared->patching_ns));

    double elapsed_ns = (double)MAX(start_ns - governor->read_ns, 1),
           weight = governor->busy > 0 ? MIN(elapsed_ns / REMEMBERED_NS, 1) : 1;
    governor->busy += ((double)(cpu_ns - governor->read_cpu_ns) / elapsed_ns - governor->busy) * weight;
    governor->read_cpu_ns = cpu_ns;
    governor->read_ns = start_ns;
}

static void choose_timing(struct patched_function *function)
{
    double calls_per_timed = function->rate * SECOND_NS * function->share.duty / TIMED_CALLS_PER_S;
    uint8_t shift = 0;
    while (shift < 15 && (double)(3U << shift) / 2 < calls_per_timed)
        shift++;
    STORE_RELAXED(function->shown->timing_shift, shift);
}

static void price(struct governor *governor, struct patched_function *function)
{
    const struct known_function *known = patched_known(&governor->patched, function);
    struct share *share = &function->share;
    choose_timing(function);
    double slow_cost = function->slow_rate * patch_costs_of_slow_step(&governor->costs);
    share->paths_cost =
        function->rate * patch_costs_of_call(&governor->costs, function, known, LEVEL_PATHS) + slow_cost;
    share->flat_cost = function->rate * patch_costs_of_call(&governor->costs, function, known, LEVEL_FLAT) +
                       (share->level == LEVEL_FLAT ? slow_cost : 0);
    double time_share =
        function->has_sleds ? function->rate * function->mean_ns : hot_functions_share(&governor->hot, known);
    share->importance = known->probes ? 4 : time_share >= IMPORTANT_SHARE ? 1 : LESSER_IMPORTANCE;
    share->needs_paths = known->has_values;
    share->is_rare =
        function->has_sleds && share->level == LEVEL_PATHS &&
        (function->all_calls < RARE_CALLS || function->rate * governor->busy * SECOND_NS < RARE_CALLS_PER_S);
}

static struct budget budget_of(const struct governor *governor)
{
    double budget = governor->patched.process->settings->budget_permyriad / 1e4;
    double allowed = MAX(budget * SPENT_PART - SAMPLING_COST, budget * LEAST_PART);
    double switch_ns =
        ((double)governor->patching_ns + 100 * FIRST_SWITCH_NS) / (double)(governor->switches + 100);
    return (struct budget){
        .allowed = budget > 0 ? MAX(allowed, NEGLIGIBLE_PART_OF_TIME / MAX(governor->busy, 1e-6)) : 1e6,
        .paths_part = governor->has_sleds ? SLEDS_PATHS_PART : PATHS_PART,
        .switch_cost = 2 * switch_ns / TURN_NS};
}

static void share_budget(struct governor *governor)
{
    struct patched *patched = &governor->patched;
    struct share **shares = malloc(MAX(patched->count, 1) * sizeof(struct share *));
    size_t count = 0;
    PATCHED_EACH (function, patched) {
        governor->has_sleds |= function->has_sleds;
        if (!shares || !function->is_measured || is_pinned(function) || !is_wanted(patched, function))
            continue;
        price(governor, function);
        if (function->rate > 0 || function->share.level != LEVEL_PATHS)
            shares[count++] = &function->share;
    }
    struct budget budget = budget_of(governor);
    governor->allowed = budget.allowed;
    if (shares)
        policy_share(shares, count, budget);
    free(shares);
    governor->needs_sharing = false;
}

static enum count_level level_in_turn(struct governor *governor, struct patched_function *function,
                                      double *load, unsigned *trials)
{
    struct share *share = &function->share;
    if (!is_wanted(&governor->patched, function))
        return LEVEL_OFF;
    if (!function->is_measured) {
        governor->has_trials = true;
        bool needs_paths = patched_known(&governor->patched, function)->has_values;
        return function->ordered_level || ++*trials > TRIALS_PER_TURN ? function->ordered_level
               : needs_paths                                          ? LEVEL_PATHS
                                                                      : LEVEL_FLAT;
    }
    governor->has_turns |= share->duty < 1;
    return share->duty == 1 || policy_takes_turn(share, governor->allowed, load, &governor->random)
               ? share->level
               : LEVEL_OFF;
}

static void take_turn(struct governor *governor)
{
    struct patched *patched = &governor->patched;
    double load = 0;
    unsigned trials = 0;
    governor->has_turns = governor->has_trials = false;
    /* From a random place, so that none is always the one to give way. */
    for (uint32_t i = 0, first = (uint32_t)random_next(&governor->random) >> 1; i < patched->count; i++) {
        struct patched_function *function = &patched->functions[(first + i) % patched->count];
        enum count_level level =
            is_pinned(function) ? function->ordered_level : level_in_turn(governor, function, &load, &trials);
        governor->switches += level != function->ordered_level;
        patched_order_level(patched, function, level);
    }
}

static bool send_orders(struct governor *governor)
{
    return orders_send(&governor->patched.orders, governor->patched.process, governor->patched.shared);
}

static void review(struct governor *governor, uint64_t now_ns)
{
    struct patched *patched = &governor->patched;
    if (now_ns >= governor->next_reading_ns) {
        uint64_t start_cpu_ns = clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID);
        read_counts(governor);
        if (governor->needs_sharing || now_ns >= governor->next_sharing_ns) {
            share_budget(governor);
            governor->next_sharing_ns = now_ns + 2 * LONGEST_GAP_NS;
        }
        /* At first, the cost of not looking is the greater. */
        uint64_t pause_ns = (clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns) * READING_PART;
        governor->next_reading_ns =
            governor->has_trials || governor->gap_ns < TURN_NS ? now_ns + pause_ns / 20 : now_ns + pause_ns;
    }
    take_turn(governor);
    if (patched->process->settings->counts_auto) {
        unsigned planned = hot_functions_review(&governor->hot, patched, PLANS_PER_TURN);
        governor->has_trials |= planned > 0;
        governor->switches += 4 * (uint64_t)planned;
    }
}

void governor_review_soon(struct governor *governor)
{
    if (!governor)
        return;
    governor->gap_ns = FIRST_GAP_NS;
    governor->due_ns = governor->next_reading_ns = clock_now_ns() + governor->gap_ns;
}

void governor_begin(struct governor *governor)
{
    if (!governor)
        return;
    struct process *process = governor->patched.process;
    governor->read_cpu_ns = governor->turn_cpu_ns =
        governor->read_ns ? process_cpu_ns(process) : process->start_cpu_ns;
    governor->read_ns = clock_now_ns();
    patched_follow(&governor->patched);
    PATCHED_EACH (function, &governor->patched) {
        uint64_t watch = LOAD_RELAXED(function->shown->watch);
        function->watch_ns = watch_cpu_ns(watch, governor->read_cpu_ns);
        if (watch % 2 && is_wanted(&governor->patched, function))
            patched_set_watched(&governor->patched, patched_known(&governor->patched, function), true);
    }
    governor->unreported_calls = 0;
    governor->unreported_ns = 0;
    governor_review_soon(governor);
}

/* Their samples may be read before the host is next heard from. */
static void watch_ordered(struct governor *governor)
{
    TABLE_EACH (struct known_function, known, &governor->patched.known)
        if (known->is_ordered && !known->refusal && !known->patched && !known->probes)
            patched_set_watched(&governor->patched, known, true);
}

void governor_answer_host(struct governor *governor)
{
    if (!governor || !LOAD_RELAXED(governor->patched.shared->is_waiting))
        return;
    size_t known_count = governor->patched.known.count;
    patched_follow(&governor->patched);
    wishes_follow_loads(&governor->wishes, &governor->patched, false);
    if (governor->patched.process->settings->counts_auto)
        hot_functions_take_whole(&governor->hot, &governor->patched);
    if (known_count != governor->patched.known.count)
        watch_ordered(governor);
    send_orders(governor);
    governor_review_soon(governor);
}

bool governor_pin_now(struct governor *governor)
{
    if (!governor)
        return false;
    wishes_follow_loads(&governor->wishes, &governor->patched, false);
    watch_ordered(governor);
    return !send_orders(governor);
}

uint64_t governor_run(struct governor *governor)
{
    if (!governor)
        return UINT64_MAX;
    uint64_t now_ns = clock_now_ns();
    if (now_ns < governor->due_ns)
        return governor->due_ns;
    struct patched *patched = &governor->patched;
    if (LOAD_RELAXED(patched->shared->is_waiting))
        governor_answer_host(governor);
    else
        wishes_follow_loads(&governor->wishes, patched, true);

    uint64_t cpu_ns = process_cpu_ns(patched->process), used_ns = cpu_ns - MIN(governor->turn_cpu_ns, cpu_ns);
    bool is_due = used_ns >= MIN(governor->gap_ns, TURN_NS) * 3 / 4 || governor->wishes.has_changed_probes;
    if (send_orders(governor) && (is_due || governor->wishes.has_unreviewed_pins)) {
        governor->turn_cpu_ns = cpu_ns;
        governor->wishes.has_changed_probes = false;
        review(governor, now_ns);
        wishes_review_pins(&governor->wishes, patched);
        send_orders(governor);
    }
    bool is_lively = used_ns > governor->gap_ns / 16 && (governor->has_turns || governor->has_trials);
    governor->gap_ns = MIN(2 * governor->gap_ns, is_lively ? TURN_NS : LONGEST_GAP_NS);
    return governor->due_ns = now_ns + governor->gap_ns;
}

void governor_note_sample(struct governor *governor, const struct location *frames, size_t stride_bytes,
                          size_t depth, uint64_t weight_ns)
{
    if (!governor || !depth)
        return;
    const struct location *innermost =
        (const struct location *)((const char *)frames + (depth - 1) * stride_bytes);
    if (location_equals(*innermost, LOCATION_HOOK))
        patch_costs_add_sample(&governor->costs, weight_ns);
    if (governor->patched.process->settings->counts_auto)
        hot_functions_add_sample(&governor->hot, &governor->patched, frames, stride_bytes, depth, weight_ns);
}

bool governor_watches(const struct governor *governor, struct location location)
{
    const struct known_function *known =
        governor && location.image ? patched_find_known(&governor->patched, location.image, location.function)
                                   : NULL;
    if (known && known->owner && !known->patched)
        known = table_row(&governor->patched.known, known->owner - 1);
    return known && known->is_watched;
}

uint32_t governor_watch_serial(const struct governor *governor)
{
    return governor ? governor->patched.watch_serial : 0;
}

void governor_begin_harvest(struct governor *governor)
{
    if (!governor)
        return;
    read_counts(governor);
    if (!governor->patched.orders.end && !LOAD_RELAXED(governor->patched.shared->order_bytes))
        wishes_review_pins(&governor->wishes, &governor->patched);
    PATCHED_EACH (function, &governor->patched) {
        missed_calls_add_gap(&function->missed, function->burst.gap_ns);
        function->burst.gap_ns = MIN(function->burst.gap_ns, 0);
    }
}

static void report_gaps(struct governor *governor, struct batch *batch, uint64_t elapsed_ns)
{
    PATCHED_EACH (function, &governor->patched) {
        struct shared_function *shown = function->shown;
        bool has_gap = LOAD_RELAXED(shown->has_gap);
        if (has_gap)
            STORE_RELAXED(shown->has_gap, LOAD_RELAXED(shown->level) == LEVEL_OFF);
        /* It has had no burst in this interval. */
        struct estimate missed = missed_calls_take(&function->missed, UINT64_MAX);
        bool matters = function->has_sleds || is_pinned(function) ||
                       function->all_calls != function->reported_calls ||
                       patched_known(&governor->patched, function)->is_watched;
        function->reported_calls = function->all_calls;
        if (!batch || !function->module)
            continue;
        if ((has_gap && matters) || missed.value)
            batch_add_uncounted(batch, function->module, function->offset, elapsed_ns);
        if (missed.value)
            batch_add_amount(batch, SERIES_OTHER, batch_flat_path(batch, function->module, function->offset),
                             METRIC_MISSED_CALLS, missed);
        batch->has_counts |= patched_known(&governor->patched, function)->is_watched;
    }
}

void governor_report(struct governor *governor, uint64_t elapsed_ns)
{
    if (!governor)
        return;
    struct batch *batch = governor->patched.process->batch;
    if (governor->has_sleds)
        process_ask(governor->patched.process, CHORE_SLEDS);
    report_gaps(governor, batch, elapsed_ns);
    if (batch && governor->patched.count) {
        /* With no rows, the metric still says that there is a governor. */
        uint32_t series = batch_series(batch, AGENT_SERIES_NAME);
        batch_add_amount(batch, series, PATH_AGENT, METRIC_UNCOUNTED, (struct estimate){0});
        batch->patched_calls += governor->unreported_calls;
        batch->patches_ns += (uint64_t)MIN(governor->unreported_ns, 0x1p60);
    }
    governor->unreported_calls = 0;
    governor->unreported_ns = 0;
}

bool governor_is_stale(const struct governor *governor, const struct thread *thread, uintptr_t address)
{
    uint32_t epoch = governor ? LOAD_RELAXED(thread->shared->patch_epoch) : 0;
    if (!governor || epoch == LOAD_RELAXED(governor->patched.shared->epoch))
        return false;
    struct mapping mapping = process_locate(thread->process, address);
    const struct patched_function *function =
        patched_of(&governor->patched, patched_find_known(&governor->patched, mapping.image,
                                                          (uint32_t)(address - mapping.start)));
    return function && LOAD_RELAXED(function->shown->unpatched_epoch) > epoch;
}
