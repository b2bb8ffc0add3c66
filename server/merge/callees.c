#include "merge/callees.h"

#include "base/query_budget.h"

struct callees callees_create(struct arena *arena, struct frames *frames)
{
    return (struct callees){.frames = frames, .is_callee = arena_array(arena, sizeof(bool))};
}

/* Marks a frame's functions that are below the focus. Returns whether the frames below it are too. */
static bool pass_through(struct callees *callees, uint32_t first_step, bool is_below)
{
    for (uint32_t number = first_step;; number++) {
        struct step step = frames_step(callees->frames, number);
        g_array_index(callees->is_callee, bool, step.function) |= is_below;
        is_below |= step.function == callees->frames->focus;
        if (step.is_last)
            return is_below;
    }
}

void callees_add_stacks(void *context, const struct stacks *stacks)
{
    struct callees *callees = context;
    struct frames *frames = callees->frames;
    SCOPED_ARENA(arena);
    uint32_t *first_steps = ARENA_NEW(&arena, uint32_t, stacks->frame_count);
    for (uint32_t i = 0; i < stacks->frame_count && !callees->is_counted && query_budget_has_room(0); i++) {
        first_steps[i] = frames_expand(frames, stacks, i);
        callees->is_counted = frame_is_counted(&stacks->frames[i]) &&
                              frames_step(frames, first_steps[i]).function == frames->focus;
    }
    if (callees->is_counted || !query_budget_check(stacks->path_count, NULL))
        return;
    g_array_set_size(callees->is_callee, functions_count(frames->functions));
    bool *is_below = ARENA_NEW(&arena, bool, stacks->path_count);
    for (size_t i = 1; i < stacks->path_count && query_budget_has_room(0); i++)
        is_below[i] =
            pass_through(callees, first_steps[stacks->paths[i].frame], is_below[stacks->paths[i].parent]);
}
