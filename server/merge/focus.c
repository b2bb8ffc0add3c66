#include "merge/focus.h"

#include "base/query_budget.h"

struct focus focus_create(struct arena *arena, struct frames *frames, uint32_t function)
{
    return (struct focus){frames, function, trails_create(arena),
                          .paths = arena_array(arena, sizeof(struct focus_path)),
                          .first_steps = arena_array(arena, sizeof(uint32_t))};
}

/* The frame's first step if any of its steps is the function; otherwise 0. */
static uint32_t find_in_frame(struct focus *focus, const struct stacks *stacks, uint32_t frame)
{
    for (uint32_t first = frames_expand(focus->frames, stacks, frame), number = first;; number++) {
        struct step step = frames_step(focus->frames, number);
        if (step.function == focus->function || step.is_last)
            return step.function == focus->function ? first : 0;
    }
}

static void pass_through(struct focus *focus, struct focus_path *path, uint32_t frame, uint32_t first_step)
{
    for (uint32_t number = first_step;; number++) {
        struct step step = frames_step(focus->frames, number);
        path->is_leaf = step.function == focus->function;
        if (path->is_leaf)
            path->trail =
                focus->frames->with_lines ? trails_extend(&focus->lines, path->trail, step.line) : 1;
        if (path->is_leaf && step.line == 0)
            path->lineless = frame + 1;
        if (step.is_last)
            return;
    }
}

const struct focus_path *focus_paths(struct focus *focus, const struct stacks *stacks)
{
    if (focus->stacks_id == stacks->id && focus->paths->len == stacks->path_count)
        return query_budget_has_room(0) ? (const struct focus_path *)focus->paths->data : NULL;
    if (!query_budget_has_room((stacks->path_count - MIN(stacks->path_count, focus->paths->len)) *
                               sizeof(struct focus_path)))
        return NULL;
    focus->stacks_id = stacks->id;
    uint32_t *first_steps = (uint32_t *)g_array_set_size(focus->first_steps, stacks->frame_count)->data;
    for (uint32_t frame = 0; frame < stacks->frame_count && query_budget_has_room(0); frame++)
        first_steps[frame] = find_in_frame(focus, stacks, frame);

    struct focus_path *paths = (struct focus_path *)g_array_set_size(focus->paths, stacks->path_count)->data;
    for (size_t i = 1; i < stacks->path_count && query_budget_has_room(0); i++) {
        struct path path = stacks->paths[i];
        paths[i] = (struct focus_path){paths[path.parent].trail, paths[path.parent].lineless, false};
        if (first_steps[path.frame] != 0)
            pass_through(focus, &paths[i], path.frame, first_steps[path.frame]);
    }
    return query_budget_has_room(0) ? paths : NULL;
}
