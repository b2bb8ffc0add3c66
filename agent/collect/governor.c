#include "collect/governor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "collect/hot_functions.h"
#include "collect/nodes.h"
#include "collect/patch_costs.h"
#include "collect/thread_profile.h"
#include "collect/wishes.h"

#define FIRST_GAP_NS (10 * MILLISECOND_NS)
/* The host is given this much CPU time's worth of turns at once, and takes one with each sample. */
#define ROUND_NS (160 * MILLISECOND_NS)
#define LONGEST_GAP_NS (250 * MILLISECOND_NS)
/* A function that is patched all the time has its rate taken this often. A burst is no use if it is shorter
 * than the second, since another process's clock moves only with the tick. */
#define LONGEST_BURST_NS (200.0 * MILLISECOND_NS)
#define SHORTEST_BURST_NS (6.0 * MILLISECOND_NS)
#define REMEMBERED_NS (20.0 * SECOND_NS)
#define BUSY_REMEMBERED_NS (1.0 * SECOND_NS)
/* What has been spent past the budget is made up for over this long. */
#define REPAYING_NS (3.0 * SECOND_NS)
/* A function gets paths only when it has been watched for this long. */
#define NEW_NS (2000.0 * MILLISECOND_NS)
#define MOSTLY_ASLEEP 0.1 /* of a core */

/* Of the budget, some is kept in reserve, and sampling and uploads take a share of the CPU time. */
#define SPENT_PART 0.85
#define SAMPLING_COST 0.0055 /* unless the collector is seen to take more */
#define SAMPLES_COST 0.001   /* the host's own part of that */
#define LEAST_PART 0.25
/* So little is never worth a function's exact count, even in a process that has little else to do. */
#define NEGLIGIBLE_PART_OF_TIME 0.0002
/* Time follows the paths of sleds, so those are worth more. */
#define PATHS_PART 0.15
#define SLEDS_PATHS_PART 0.5
#define FIRST_SWITCH_NS 5000.0
/* Exits are patched for this part of the time, in a function that is called more often than that. */
#define TIMED_PART 0.25
#define ALWAYS_TIMED_PER_S 30000.0
/* A function with less of the time than this gets what the others leave. */
#define IMPORTANT_SHARE 0.006
#define LESSER_IMPORTANCE 0.03

enum {
    /* A function with sleds keeps its paths while it is called less often than this, or has had fewer calls.
     */
    RARE_CALLS_PER_S = 1000,
    RARE_CALLS = 2500,
    TIMED_CALLS_PER_S = 1600, /* of CPU time, with a budget the size of sampling's cost */
    LEAST_SHIFT_IN_PART = 5,
    /* Reading the tries takes no more than this part of the time. */
    READING_PART = 1000,
    TRIALS_PER_TURN = 4,
    PLANS_PER_ROUND = 40,
};

struct governor {
    struct patched patched;
    struct wishes wishes;
    struct hot_functions hot;
    struct patch_costs costs;

    uint64_t gap_ns, due_ns, next_reading_ns, next_sharing_ns;
    uint64_t turn_cpu_ns, read_cpu_ns, read_ns; /* the clocks at the last of each */
    double busy;                                /* CPU time for each unit of time, lately */
    double debt_ns;                             /* spent past the budget */
    double allowed, importance;                 /* the second is that of all functions together */
    uint64_t age_ns, round_ns; /* the CPU time that it has governed, and that the last orders are for */
    bool has_trials, has_sleds, needs_sharing;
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
    governor->allowed = SAMPLING_COST;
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
    uint32_t timed = governor && node->kind == SITE_FUNCTION ? LOAD_RELAXED(node->latency.timed) : 0;
    struct patched_function *function = calls || timed ? function_of(governor, node) : NULL;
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

static bool is_pinned(const struct patched_function *function)
{
    return LOAD_RELAXED(function->shown->is_pinned);
}

uint64_t governor_take_untimed(struct governor *governor, const struct node *node, uint64_t calls,
                               bool has_timed)
{
    struct patched_function *function = function_of(governor, node);
    if (!function || (node->frame_words && function->share.duty == 1) || is_pinned(function))
        return 0;
    uint64_t untimed = function->untimed + calls;
    function->untimed = has_timed ? 0 : untimed;
    return untimed;
}

struct estimate governor_take_missed(struct governor *governor, const struct node *node, uint64_t calls)
{
    struct patched_function *function = calls ? function_of(governor, node) : NULL;
    return function ? missed_calls_take(&function->missed, calls) : (struct estimate){0};
}

static bool is_wanted(const struct patched *patched, const struct patched_function *function)
{
    const struct known_function *known = patched_known(patched, function);
    return patched_of(patched, known) == function && !patched_refusal(patched, known) &&
           (is_pinned(function) || function->has_sleds || known->is_chosen || known->probes);
}

/* Returns whether it has cost so much more than was expected that the budget must be shared anew. */
static bool end_burst(const struct governor *governor, struct patched_function *function)
{
    struct burst burst = function->burst;
    missed_calls_add_burst(&function->missed, burst);
    double stands_for_ns = burst.length_ns + MAX(burst.gap_ns, 0);
    function->seen_ns = MIN(function->seen_ns, REMEMBERED_NS) + stands_for_ns;
    function->watched_ns += burst.length_ns;
    bool has_surged =
        function->missed.rate > 2 * function->rate && burst.cost_ns > governor->allowed / 2 * stands_for_ns;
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
        double cost_ns = patch_costs_of_calls(&governor->costs, function, known,
                                              level ? level : function->share.level, function->calls, timed) +
                         (double)slow_steps * patch_costs_of_slow_step(&governor->costs);
        patch_costs_add_spent(&governor->costs, cost_ns);
        governor->unreported_ns += cost_ns;
        governor->debt_ns += is_pinned(function) ? 0 : cost_ns;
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
    bool is_costly = function->burst.cost_ns > governor->allowed * function->burst.length_ns;
    if (function->burst.length_ns >= (is_on && !is_new && !is_costly ? LONGEST_BURST_NS : SHORTEST_BURST_NS))
        governor->needs_sharing |= end_burst(governor, function) || is_new;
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
        (double)clock_advance(&governor->patching_ns, LOAD_RELAXED(governor->patched.shared->patching_ns));
    governor->unreported_ns += patching_ns;
    governor->debt_ns +=
        (governor->age_ns ? patching_ns : 0) - governor->allowed * (double)(cpu_ns - governor->read_cpu_ns);
    governor->debt_ns = MAX(governor->debt_ns, -governor->allowed * REPAYING_NS / 4);

    double elapsed_ns = (double)MAX(start_ns - governor->read_ns, 1),
           weight = governor->busy > 0 ? MIN(elapsed_ns / BUSY_REMEMBERED_NS, 1) : 1;
    governor->busy += ((double)(cpu_ns - governor->read_cpu_ns) / elapsed_ns - governor->busy) * weight;
    governor->read_cpu_ns = cpu_ns;
    governor->read_ns = start_ns;
}

/* A timed call costs as much as a hundred others, so all functions share a fixed number. */
static void choose_timing(const struct governor *governor, struct patched_function *function)
{
    double calls_per_s = function->rate * SECOND_NS,
           most_per_s = TIMED_CALLS_PER_S * governor->allowed / SAMPLING_COST;
    function->timed_part =
        calls_per_s > ALWAYS_TIMED_PER_S * (function->timed_part < 1 ? 0.5 : 1) ? TIMED_PART : 1;
    double timed_per_s = most_per_s * MAX(function->share.importance, 0.2) / MAX(governor->importance, 10);
    double calls_per_timed = calls_per_s * function->share.duty * function->timed_part / timed_per_s;
    uint8_t shift = function->timed_part < 1 ? LEAST_SHIFT_IN_PART : calls_per_s > 0 ? 0 : 2;
    while (shift < 15 && (double)(3U << shift) / 2 < calls_per_timed)
        shift++;
    STORE_RELAXED(function->shown->timing_shift, shift);
}

static void price(struct governor *governor, struct patched_function *function)
{
    const struct known_function *known = patched_known(&governor->patched, function);
    struct share *share = &function->share;
    choose_timing(governor, function);
    double slow_cost = function->slow_rate * patch_costs_of_slow_step(&governor->costs);
    share->paths_cost =
        function->rate * patch_costs_of_call(&governor->costs, function, known, LEVEL_PATHS) + slow_cost;
    share->flat_cost = function->rate * patch_costs_of_call(&governor->costs, function, known, LEVEL_FLAT) +
                       (share->level == LEVEL_FLAT ? slow_cost : 0);
    double time_share =
        function->has_sleds ? function->rate * function->mean_ns : hot_functions_share(&governor->hot, known);
    share->importance = known->probes ? 4 : time_share >= IMPORTANT_SHARE ? 1 : LESSER_IMPORTANCE;
    share->is_new = share->level != LEVEL_PATHS && function->watched_ns < NEW_NS &&
                    governor->patched.process->settings->budget_permyriad;
    share->needs_paths = known->has_values;
    share->is_rare =
        function->has_sleds && share->level == LEVEL_PATHS &&
        (function->all_calls < RARE_CALLS || function->rate * governor->busy * SECOND_NS < RARE_CALLS_PER_S);
}

static uint64_t turn_ns(const struct governor *governor)
{
    return MAX(governor->patched.process->settings->period_ns,
               (uint64_t)(SHORTEST_TURN_NS * MAX(governor->busy, 1)));
}

static struct budget budget_of(const struct governor *governor)
{
    double budget = governor->patched.process->settings->budget_permyriad / 1e4;
    double sampling_cost = MAX(governor->patched.process->collectors_share + SAMPLES_COST, SAMPLING_COST);
    double allowed = MAX(budget * SPENT_PART - sampling_cost, budget * LEAST_PART);
    double switch_ns =
        ((double)governor->patching_ns + 100 * FIRST_SWITCH_NS) / (double)(governor->switches + 100);
    return (struct budget){
        .allowed = budget > 0 ? MAX(allowed, NEGLIGIBLE_PART_OF_TIME / MAX(governor->busy, 1e-6)) : 1e6,
        .paths_part = governor->has_sleds ? SLEDS_PATHS_PART : PATHS_PART,
        .switch_cost = 2 * switch_ns / (double)turn_ns(governor)};
}

static void share_budget(struct governor *governor)
{
    struct patched *patched = &governor->patched;
    struct share **shares = malloc(MAX(patched->count, 1) * sizeof(struct share *));
    size_t count = 0;
    double importance = 0;
    PATCHED_EACH (function, patched) {
        governor->has_sleds |= function->has_sleds;
        if (!shares || !function->is_measured || is_pinned(function) || !is_wanted(patched, function))
            continue;
        price(governor, function);
        importance += function->share.level == LEVEL_PATHS ? 0 : MAX(function->share.importance, 0.2);
        if (function->rate > 0 || function->share.level != LEVEL_PATHS)
            shares[count++] = &function->share;
    }
    struct budget budget = budget_of(governor);
    governor->allowed = budget.allowed;
    governor->importance = importance;
    budget.allowed = MAX(budget.allowed - governor->debt_ns / REPAYING_NS, budget.allowed / 8);
    if (shares)
        policy_share(shares, count, budget);
    free(shares);
    governor->needs_sharing = false;
}

static bool draw(struct governor *governor, double probability)
{
    return (double)(random_next(&governor->random) >> 11) * 0x1p-53 < probability;
}

struct turn {
    unsigned number; /* in its round */
    double load;
    unsigned trials;
};

static enum count_level level_on_trial(struct governor *governor, struct patched_function *function,
                                       struct turn *turn)
{
    governor->has_trials = true;
    if (function->share.level == LEVEL_PATHS)
        return LEVEL_PATHS;
    /* In a process that mostly sleeps, one turn is too short to measure a probe. */
    function->stays_on = patched_known(&governor->patched, function)->probes &&
                         governor->busy < MOSTLY_ASLEEP && turn->trials < TRIALS_PER_TURN;
    if ((function->has_had_trial && !function->stays_on) || turn->trials == TRIALS_PER_TURN)
        return LEVEL_OFF;
    turn->trials++;
    function->has_had_trial = true;
    return patched_known(&governor->patched, function)->has_values ? LEVEL_PATHS : LEVEL_FLAT;
}

static enum count_level level_in_turn(struct governor *governor, struct patched_function *function,
                                      struct turn *turn)
{
    struct share *share = &function->share;
    if (!is_wanted(&governor->patched, function))
        return LEVEL_OFF;
    function->has_had_trial &= turn->number > 0;
    if (!function->is_measured)
        return level_on_trial(governor, function, turn);
    if (share->duty < 1 && !policy_takes_turn(share, governor->allowed, &turn->load, &governor->random))
        return LEVEL_OFF;
    if (share->duty < 1 || !turn->number)
        function->times_next = draw(governor, function->timed_part);
    return share->level == LEVEL_PATHS ? LEVEL_PATHS : function->times_next ? LEVEL_FLAT : LEVEL_COUNT;
}

static bool takes_turns(const struct patched_function *function)
{
    return function->is_measured ? function->share.duty < 1
                                 : function->share.level != LEVEL_PATHS && !function->stays_on;
}

/* The first turn is for all functions, and the rest for those that take turns. */
static void order_round(struct governor *governor)
{
    struct patched *patched = &governor->patched;
    struct patched_function **order = malloc(MAX(patched->count, 1) * sizeof(struct patched_function *));
    size_t count = 0;
    PATCHED_EACH (function, patched)
        if (order && !is_pinned(function))
            order[count++] = function;
    governor->has_trials = false;
    governor->round_ns = 0;
    for (unsigned number = 0; count && (!number || governor->round_ns < MIN(4 * governor->age_ns, ROUND_NS));
         number++) {
        struct turn turn = {.number = number};
        if (number)
            orders_end_turn(&patched->orders);
        /* From a random place, so that none is always the one to give way. */
        for (size_t i = 0, first = random_next(&governor->random) >> 1; i < count; i++) {
            struct patched_function *function = order[(first + i) % count];
            enum count_level level = level_in_turn(governor, function, &turn);
            governor->switches += level != function->ordered_level;
            patched_order_level(patched, function, level);
        }
        size_t all = count;
        for (size_t i = count = 0; i < all; i++)
            if (takes_turns(order[i]) && is_wanted(patched, order[i]))
                order[count++] = order[i];
        governor->round_ns += count ? turn_ns(governor) : 0;
    }
    free(order);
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
            now_ns + (governor->has_trials || governor->age_ns < ROUND_NS ? pause_ns / 20 : pause_ns);
    }
    if (patched->process->settings->counts_auto)
        governor->switches += 8 * (uint64_t)hot_functions_review(&governor->hot, patched, PLANS_PER_ROUND);
    order_round(governor);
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
    bool is_due =
        used_ns >= MIN(governor->gap_ns, FIRST_GAP_NS) * 3 / 4 || governor->wishes.has_changed_probes;
    /* A process that has gone idle would never finish its round. */
    if (governor->wishes.has_changed_probes && LOAD_RELAXED(patched->shared->order_bytes)) {
        STORE_RELAXED(patched->shared->is_hurried, true);
        process_ask(patched->process, CHORE_PATCHES);
    }
    if (send_orders(governor) && (is_due || governor->wishes.has_unreviewed_pins)) {
        governor->age_ns += used_ns;
        governor->turn_cpu_ns = cpu_ns;
        governor->wishes.has_changed_probes = false;
        review(governor, now_ns);
        wishes_review_pins(&governor->wishes, patched);
        send_orders(governor);
        used_ns = 0;
    }
    /* It comes back as the last turn is about to end. */
    double left_ns =
        (double)(governor->round_ns - MIN(used_ns, governor->round_ns)) / MAX(governor->busy, 0.01);
    uint64_t soonest_ns = (uint64_t)((double)FIRST_GAP_NS / MIN(MAX(governor->busy, 0.01), 1));
    governor->gap_ns =
        MIN(governor->round_ns ? MAX((uint64_t)left_ns, soonest_ns) : 2 * governor->gap_ns, LONGEST_GAP_NS);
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
        function->last_timed = 0;
        function->untimed += missed.value;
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
