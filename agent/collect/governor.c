#include "collect/governor.h"

#include <stdlib.h>

#include "base/clock.h"
#include "collect/governor_parts.h"

#define FIRST_GAP_NS (10 * MILLISECOND_NS)

/* Reading the tries takes no more than one part in this many of the time. */
#define READING_PART 1000

struct governor *governor_create(struct process *process)
{
    struct patched patched;
    struct governor *governor = patched_init(&patched, process) ? calloc(1, sizeof *governor) : NULL;
    if (!governor)
        return NULL;
    governor->patched = patched;
    governor->random = clock_now_ns();
    governor->allowed = SAMPLING_COST;
    code_sharing_init(&governor->sharing, process);
    wishes_init(&governor->wishes, process->settings);
    governor_begin(governor);
    return governor;
}

void governor_destroy(struct governor *governor)
{
    if (!governor)
        return;
    code_sharing_deinit(&governor->sharing, governor->patched.process);
    wishes_deinit(&governor->wishes);
    patched_deinit(&governor->patched);
    free(governor);
}

struct wishes *governor_wishes(struct governor *governor, struct patched **patched)
{
    *patched = governor ? &governor->patched : NULL;
    return governor ? &governor->wishes : NULL;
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
        governor_read_counts(governor);
        uint64_t pause_ns = governor->reading_pause_ns =
            (clock_cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns) * READING_PART;
        if (governor->needs_sharing || now_ns >= governor->next_sharing_ns) {
            governor_share_budget(governor);
            governor->next_sharing_ns = now_ns + 2 * LONGEST_GAP_NS;
        }
        /* At first, the cost of not looking is the greater. */
        governor->next_reading_ns =
            now_ns + (governor->has_trials || governor->age_ns < ROUND_NS ? pause_ns / 20 : pause_ns);
    }
    if (patched->process->settings->counts_auto && governor_can_take_more(governor, false))
        governor->switches += 8 * (uint64_t)hot_functions_review(&governor->hot, patched);
    governor_order_round(governor);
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
        if (watch % 2 && patched_is_wanted(&governor->patched, function))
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
    /* The collector wakes once for all the processes that are in no hurry. */
    return governor->due_ns = governor->gap_ns == LONGEST_GAP_NS ? roundup(now_ns + 1, LONGEST_GAP_NS)
                                                                 : now_ns + governor->gap_ns;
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
