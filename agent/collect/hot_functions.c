#include "collect/hot_functions.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/warning.h"
#include "observe/plan_cache.h"

/* Well under the 1% that is promised, since a share is known only from a few samples. */
#define HOT_SHARE 0.004
#define COLD_SHARE 0.001
#define PLAN_NS 250e3
#define REMEMBERED_NS (60.0 * SECOND_NS)

enum {
    /* While there are few, one sample is enough. */
    FEW_FUNCTIONS = 128,
    MOST_AT_ONCE = 40,
    /* So many are planned at once, and the rest as the budget allows. */
    FIRST_PLANS = 64,
    FEWEST_AT_ONCE = 8, /* or asking would cost more than planning */
    SAMPLES_TO_BE_COLD = 2000,
};

static void pay_for_plans(struct process *process, uint64_t cpu_ns)
{
    double paid = process->settings->budget_permyriad / 1e4 * PLANNING_PART * (double)cpu_ns / PLAN_NS;
    process->modules->unpaid_plans = MAX(process->modules->unpaid_plans - paid, 0);
}

void hot_functions_add_sample(struct hot_functions *hot, struct patched *patched,
                              const struct location *frames, size_t stride_bytes, size_t depth,
                              uint64_t weight_ns)
{
    hot->samples++;
    hot->time_ns += (double)weight_ns;
    pay_for_plans(patched->process, weight_ns);
    for (size_t i = 0; i < depth; i++) {
        const struct location *frame = (const struct location *)((const char *)frames + i * stride_bytes);
        struct known_function *known =
            frame->image ? patched_know(patched, frame->image, frame->function) : NULL;
        if (!known || known->last_sample == hot->samples)
            continue;
        known->last_sample = hot->samples;
        known->samples++;
        known->time_ns += (double)weight_ns;
    }
}

static void forget_old_samples(struct hot_functions *hot, struct patched *patched)
{
    if (hot->time_ns < REMEMBERED_NS)
        return;
    hot->time_ns /= 2;
    TABLE_EACH (struct known_function, known, &patched->known)
        known->time_ns /= 2;
}

static void order_plan(struct patched *patched, uint32_t image, const struct plan *plan, struct order order)
{
    struct known_function *known =
        patched_find_known(patched, process_module(patched->process, image), plan->function);
    if (plan->function && !(known && known->patched) &&
        (known = patched_order_plan(patched, image, plan, order)))
        known->is_chosen = true;
}

static void order_all(struct patched *patched, uint32_t image, const struct plans *plans, struct order order)
{
    /* It may just have been unloaded. If not, the search for its names warns of the same. */
    if (plans->failure && strcmp(plans->failure, PLANS_NO_FILE) != 0)
        warning_post(WARNING_NO_PLANS, "calls in %s are not counted, since %s", plans->module_name,
                     plans->failure);
    for (size_t i = 0; i < plans->function_count; i++)
        order_plan(patched, image, plans->functions[i].plan, order);
}

void hot_functions_take_whole(struct hot_functions *hot, struct patched *patched)
{
    struct process *process = patched->process;
    if (hot->has_taken_whole || !process->program)
        return;
    hot->has_taken_whole = true;
    struct module *program = modules_get(process->modules, process->program);
    uint32_t budget = process->settings->budget_permyriad;
    /* A build starts small programs by the thousand, and could not afford it for each. */
    if (!patches_take_whole(&program->image, budget) || (budget && program->has_been_counted_whole))
        return;
    program->has_been_counted_whole = true;
    struct plans plans;
    plans_make(process, process->program, &(struct plan_query){.pattern = "*"}, 1, false, &plans);
    order_all(patched, IMAGE_PROGRAM, &plans, (struct order){.level = LEVEL_PATHS});
    plans_deinit(&plans);
}

static bool is_hot(const struct hot_functions *hot, const struct known_function *known)
{
    return hot_functions_share(hot, known) >= HOT_SHARE &&
           (known->samples > 1 || hot->chosen < FEW_FUNCTIONS);
}

struct candidate {
    uint64_t key;
    double time_ns;
    bool is_affordable; /* even if it has yet to be planned */
};

/* Keeps the hottest, in order. */
static void consider(struct candidate *best, unsigned most, unsigned *count,
                     const struct known_function *known)
{
    unsigned at = *count;
    for (; at > 0 && best[at - 1].time_ns < known->time_ns; at--)
        best[at] = best[at - 1];
    best[at] = (struct candidate){.key = known->key, .time_ns = known->time_ns};
    *count = MIN(*count + 1, most);
}

/* Returns how many it has ordered, or has had refused. */
static unsigned plan_in_module(struct patched *patched, const struct candidate *candidates, size_t count)
{
    const struct order off = {.level = LEVEL_OFF};
    uint32_t module = (uint32_t)(candidates->key >> 32), image = patched_image_of(patched, module);
    struct plan_cache *cache = plan_cache_open(patched->process, module);
    struct plan_query queries[MOST_AT_ONCE];
    unsigned query_count = 0, taken = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t offset = (uint32_t)candidates[i].key;
        const struct plan *cached = plan_cache_find(cache, offset);
        if (!cached && !candidates[i].is_affordable)
            continue;
        taken++;
        patched_find_known(patched, module, offset)->is_ordered = true;
        if (cached)
            order_plan(patched, image, cached, off);
        else
            queries[query_count++] = (struct plan_query){.offset = offset};
    }
    patched->process->modules->unpaid_plans += (double)query_count;
    struct plans plans;
    plans_make(patched->process, module, queries, query_count, false, &plans);
    order_all(patched, image, &plans, off);
    for (size_t i = 0; i < plans.function_count; i++)
        plan_cache_add(cache, plans.functions[i].plan);
    plans_deinit(&plans);
    return taken;
}

static unsigned affordable_plans(const struct process *process)
{
    double left = FIRST_PLANS - (process->settings->budget_permyriad ? process->modules->unpaid_plans : 0);
    return left < FEWEST_AT_ONCE ? 0 : (unsigned)MIN(left, MOST_AT_ONCE);
}

unsigned hot_functions_review(struct hot_functions *hot, struct patched *patched)
{
    if (hot->reviewed_samples == hot->samples)
        return 0;
    hot->reviewed_samples = hot->samples;
    forget_old_samples(hot, patched);
    struct candidate best[MOST_AT_ONCE + 1];
    unsigned count = 0, chosen = 0, affordable = affordable_plans(patched->process);
    /* What other processes have had planned is free. */
    unsigned most = LOAD_RELAXED(patched->shared->shares_code) ? MOST_AT_ONCE : affordable;
    TABLE_EACH (struct known_function, known, &patched->known) {
        const struct patched_function *function = patched_of(patched, known);
        if (!known->is_ordered && is_hot(hot, known) &&
            patched_image_of(patched, (uint32_t)(known->key >> 32)))
            consider(best, most, &count, known);
        else if (function && is_hot(hot, known))
            known->is_chosen = true;
        else if (function && function->share.duty < 1 && hot->samples >= SAMPLES_TO_BE_COLD)
            known->is_chosen &= hot_functions_share(hot, known) >= COLD_SHARE;
        chosen += known->is_chosen;
    }
    hot->chosen = chosen;

    for (unsigned i = 0; i < count; i++)
        best[i].is_affordable = i < affordable;
    unsigned taken = 0;
    qsort(best, count, sizeof *best, compare_keys);
    for (unsigned first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && best[end].key >> 32 == best[first].key >> 32;)
            end++;
        taken += plan_in_module(patched, best + first, end - first);
    }
    return taken;
}
