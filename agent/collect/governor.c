#include "collect/governor.h"

#include "base/clock.h"
#include "collect/governor_policy.h"
#include "collect/overhead.h"
#include "sources/patch/patch.h"
#include "threads/registry.h"

#define SHORTEST_GAP_NS (10 * MILLISECOND_NS)
#define LONGEST_GAP_NS (250 * MILLISECOND_NS)
/* What has been counted for this long is forgotten. */
#define WINDOW_NS SECOND_NS
/* A turn is an interval, but no shorter than this. */
#define SHORTEST_ROUND_NS SECOND_NS

enum {
    /* A dropped function is tried again after 2 to 4 turns, then twice as many, and so on. */
    FIRST_RETRY_ROUNDS = 2,
    MOST_DOUBLINGS = 5,
    /* Going through the tries in vain takes no more than this part of the time. */
    WALK_SHARE = 500,
};

/* Both clocks, as some stretch of time began. */
struct mark {
    uint64_t time_ns, cpu_ns;
};

static struct {
    struct mark threads_mark, functions_mark; /* for `recent`, and for the functions' own counts */
    struct {
        uint64_t calls, slow_steps;
    } recent, unreported;
    uint64_t gap_ns, due_ns, next_round_ns, reported_ns, random;
    uint32_t round;
} governor;

static struct mark mark_now(void)
{
    return (struct mark){clock_now_ns(), clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)};
}

static struct window window_since(struct mark start, struct mark now, const struct config *config)
{
    return (struct window){now.time_ns - start.time_ns, now.cpu_ns - MIN(start.cpu_ns, now.cpu_ns),
                           overhead_hook_ps(), config->budget_permyriad};
}

void governor_note_thread(struct recorder *recorder)
{
    uint64_t calls = clock_advance(&recorder->governed.calls, LOAD_RELAXED(recorder->sled_work.calls));
    uint64_t slow_steps =
        clock_advance(&recorder->governed.slow_steps, LOAD_RELAXED(recorder->sled_work.slow_steps));
    governor.recent.calls += calls;
    governor.recent.slow_steps += slow_steps;
    governor.unreported.calls += calls;
    governor.unreported.slow_steps += slow_steps;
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

static void restart_threads_window(struct mark now)
{
    governor.threads_mark = now;
    governor.recent.calls = governor.recent.slow_steps = 0;
}

static void restart_functions_window(struct mark now)
{
    governor.functions_mark = now;
    for (uint32_t i = 0; i < sleds.function_count; i++) {
        struct sled_function *function = &sleds.functions[i];
        if (function->calls | LOAD_RELAXED(function->slow_steps)) {
            function->calls = function->busiest_calls = 0;
            STORE_RELAXED(function->slow_steps, 0);
        }
    }
}

static void check_again_soon(uint64_t now_ns)
{
    governor.gap_ns = SHORTEST_GAP_NS;
    governor.due_ns = now_ns + governor.gap_ns;
}

void governor_begin(void)
{
    if (!sleds.function_count)
        return;
    struct mark now = mark_now();
    restart_threads_window(now);
    restart_functions_window(now);
    check_again_soon(now.time_ns);
    governor.unreported = governor.recent;
    governor.reported_ns = governor.random = now.time_ns;
}

static void note_every_node(void)
{
    REGISTRY_EACH_RECORDER (recorder)
        for (struct node *node = thread->is_inherited ? NULL : LOAD_ACQUIRE(recorder->trie)->root; node;
             node = LOAD_ACQUIRE(node->next))
            governor_note_node(node);
}

static void schedule_retries(void)
{
    for (struct sled_function *function = sleds.functions; function < sleds.functions + sleds.function_count;
         function++) {
        if (!function->is_dropped || function->retry_round > governor.round)
            continue;
        uint32_t rounds = FIRST_RETRY_ROUNDS << function->drop_count;
        function->retry_round =
            governor.round + rounds + (uint32_t)(random_next(&governor.random) % (rounds + 1));
        function->drop_count = MIN(function->drop_count + 1, MOST_DOUBLINGS);
    }
}

static void cut_costs(struct mark now, const struct config *config)
{
    note_every_node();
    struct window window = window_since(governor.functions_mark, now, config);
    enum verdict verdict = policy_drop(sleds.functions, sleds.function_count, &window);
    if (verdict == VERDICT_DROPPED) {
        schedule_retries();
        patch_update(true);
    }

    struct mark after = mark_now();
    if (verdict != VERDICT_TOO_SOON || window.elapsed_ns >= WINDOW_NS)
        restart_functions_window(after);
    /* If they were affordable, a long window has hidden what is new. */
    if (verdict == VERDICT_DROPPED || (verdict == VERDICT_AFFORDABLE && window.elapsed_ns >= WINDOW_NS)) {
        restart_threads_window(after);
        check_again_soon(after.time_ns);
    } else if (verdict == VERDICT_AFFORDABLE || window.elapsed_ns >= WINDOW_NS) {
        governor.due_ns = MAX(governor.due_ns, now.time_ns + (after.time_ns - now.time_ns) * WALK_SHARE);
    }
}

static void begin_round(struct mark now, const struct config *config)
{
    governor.next_round_ns = now.time_ns + MAX(config->interval_ns, SHORTEST_ROUND_NS);
    governor.round++;
    bool has_any = false;
    for (struct sled_function *function = sleds.functions; function < sleds.functions + sleds.function_count;
         function++) {
        if (function->is_dropped && (function->retry_round <= governor.round || !config->budget_permyriad)) {
            function->is_dropped = false;
            has_any = true;
        }
    }
    if (!has_any)
        return;
    note_every_node();
    restart_functions_window(now);
    restart_threads_window(now);
    patch_update(true);
    check_again_soon(clock_now_ns());
}

uint64_t governor_run(const struct config *config)
{
    if (!sleds.function_count || clock_now_ns() < governor.due_ns)
        return sleds.function_count ? governor.due_ns : UINT64_MAX;

    struct mark now = mark_now();
    governor.gap_ns = MIN(2 * governor.gap_ns, LONGEST_GAP_NS);
    governor.due_ns = now.time_ns + governor.gap_ns;
    REGISTRY_EACH_RECORDER (recorder)
        if (!thread->is_inherited)
            governor_note_thread(recorder);

    struct window window = window_since(governor.threads_mark, now, config);
    uint64_t cost_ns = policy_cost_ns(governor.recent.calls, governor.recent.slow_steps, window.hook_ps);
    if (window.elapsed_ns >= WINDOW_NS)
        restart_threads_window(now);
    if (config->budget_permyriad && policy_is_too_costly(&window, cost_ns))
        cut_costs(now, config);
    else if (now.time_ns >= governor.next_round_ns)
        begin_round(now, config);
    return governor.due_ns;
}

void governor_report(struct batch *batch, uint32_t series)
{
    if (!sleds.function_count)
        return;
    uint64_t elapsed_ns = clock_advance(&governor.reported_ns, clock_now_ns());
    for (const struct sled_image *image = sleds.images; image < sleds.images + sleds.image_count; image++)
        for (uint32_t number = image->first; number < image->end; number++)
            if (patch_take_gap(image, number) && batch)
                batch_add_uncounted(batch, series, sleds.functions[number].address, elapsed_ns);

    if (batch) {
        /* With no rows, the metric still says that there are sleds. */
        batch_add_amount(batch, series, PATH_AGENT, METRIC_UNCOUNTED, (struct estimate){0});
        batch->sled_calls += governor.unreported.calls;
        batch->sleds_ns +=
            policy_cost_ns(governor.unreported.calls, governor.unreported.slow_steps, overhead_hook_ps());
    }
    governor.unreported.calls = governor.unreported.slow_steps = 0;
}
