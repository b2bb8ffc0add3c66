#include "collect/hot_functions.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/warning.h"
#include "observe/plans.h"

/* Well under the 1% that is promised, since a share is known only from a few samples. */
#define HOT_SHARE 0.004
#define COLD_SHARE 0.001
#define REMEMBERED_NS (60.0 * SECOND_NS)

enum {
    /* While there are few, one sample is enough. */
    FEW_FUNCTIONS = 128,
    MOST_AT_ONCE = 64,
    SAMPLES_TO_BE_COLD = 2000,
};

void hot_functions_add_sample(struct hot_functions *hot, struct patched *patched,
                              const struct location *frames, size_t stride_bytes, size_t depth,
                              uint64_t weight_ns)
{
    hot->samples++;
    hot->time_ns += (double)weight_ns;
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

static void order_all(struct patched *patched, uint32_t image, const struct plans *plans, struct order order)
{
    /* It may just have been unloaded. If not, the search for its names warns of the same. */
    if (plans->failure && strcmp(plans->failure, PLANS_NO_FILE) != 0)
        warning_post(WARNING_NO_PLANS, "calls in %s are not counted, since %s", plans->module_name,
                     plans->failure);
    for (size_t i = 0; i < plans->function_count; i++) {
        const struct plan *plan = plans->functions[i].plan;
        struct known_function *known =
            patched_find_known(patched, process_module(patched->process, image), plan->function);
        if (plan->function && !(known && known->patched) &&
            (known = patched_order_plan(patched, image, plan, order)))
            known->is_chosen = true;
    }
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
};

/* Keeps the hottest, in order. */
static void consider(struct candidate *best, unsigned most, unsigned *count,
                     const struct known_function *known)
{
    unsigned at = *count;
    for (; at > 0 && best[at - 1].time_ns < known->time_ns; at--)
        best[at] = best[at - 1];
    best[at] = (struct candidate){known->key, known->time_ns};
    *count = MIN(*count + 1, most);
}

static void plan_in_module(struct patched *patched, const struct candidate *candidates, size_t count)
{
    uint32_t module = (uint32_t)(candidates->key >> 32), image = patched_image_of(patched, module);
    struct plan_query queries[MOST_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        queries[i] = (struct plan_query){.offset = (uint32_t)candidates[i].key};
        patched_find_known(patched, module, queries[i].offset)->is_ordered = true;
    }
    struct plans plans;
    plans_make(patched->process, module, queries, count, false, &plans);
    order_all(patched, image, &plans, (struct order){.level = LEVEL_OFF});
    plans_deinit(&plans);
}

unsigned hot_functions_review(struct hot_functions *hot, struct patched *patched, unsigned most)
{
    if (hot->reviewed_samples == hot->samples)
        return 0;
    hot->reviewed_samples = hot->samples;
    forget_old_samples(hot, patched);
    struct candidate best[MOST_AT_ONCE + 1];
    unsigned count = 0, chosen = 0;
    TABLE_EACH (struct known_function, known, &patched->known) {
        const struct patched_function *function = patched_of(patched, known);
        if (!known->is_ordered && is_hot(hot, known) &&
            patched_image_of(patched, (uint32_t)(known->key >> 32)))
            consider(best, MIN(most, MOST_AT_ONCE), &count, known);
        else if (function && is_hot(hot, known))
            known->is_chosen = true;
        else if (function && function->share.duty < 1 && hot->samples >= SAMPLES_TO_BE_COLD)
            known->is_chosen &= hot_functions_share(hot, known) >= COLD_SHARE;
        chosen += known->is_chosen;
    }
    hot->chosen = chosen;

    qsort(best, count, sizeof *best, compare_keys);
    for (unsigned first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && best[end].key >> 32 == best[first].key >> 32;)
            end++;
        plan_in_module(patched, best + first, end - first);
    }
    return count;
}
