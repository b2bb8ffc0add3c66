#include "merge/merge.h"

#include "base/intern.h"
#include "base/query_budget.h"
#include "profile/units.h"

/* All that a path needs of its frame, mostly. */
struct mapped_frame {
    uint32_t first_step; /* 0 until it is met. */
    uint32_t function;
    bool is_plain; /* It is that function and no more, and the merge is not by line. */
    uint8_t flags; /* That it gives a path which ends in that function. */
};

struct merge *merge_create(struct arena *arena, struct frames *frames, uint32_t focus, const char *metric)
{
    struct merge *merge = ARENA_NEW(arena, struct merge, 1);
    *merge = (struct merge){.arena = arena,
                            .frames = frames,
                            .functions = frames->functions,
                            .focus = focus,
                            .metric = metric,
                            .paths = path_table_create(arena),
                            .shares.coverage = coverage_create(arena),
                            .inlined = trails_create(arena),
                            .selves = arena_array(arena, sizeof(amount)),
                            .calls = arena_array(arena, sizeof(amount)),
                            .variances = arena_array(arena, sizeof(double)),
                            .flags = g_array_set_size(arena_array(arena, sizeof(uint8_t)), 1),
                            .path_map = arena_array(arena, sizeof(uint32_t)),
                            .frame_map = arena_array(arena, sizeof(struct mapped_frame)),
                            .trail_map = arena_array(arena, sizeof(uint32_t)),
                            .pending = arena_array(arena, sizeof(uint32_t))};
    return merge;
}

void merge_by_line(struct merge *merge)
{
    merge->function_lines = intern_table_create(merge->arena);
}

struct function_line merge_function_line(const struct merge *merge, uint32_t number)
{
    return INTERN_AS(merge->function_lines, struct function_line, number);
}

static void use_stacks(struct merge *merge, const struct stacks *stacks)
{
    if (merge->stacks_id == stacks->id && merge->path_map->len == stacks->path_count &&
        merge->frame_map->len == stacks->frame_count)
        return;
    merge->stacks_id = stacks->id;
    g_array_set_size(g_array_set_size(merge->path_map, 0), stacks->path_count);
    g_array_set_size(g_array_set_size(merge->trail_map, 0), stacks->path_count);
    g_array_set_size(g_array_set_size(merge->frame_map, 0), stacks->frame_count);
}

static struct mapped_frame map_new_frame(struct merge *merge, const struct stacks *stacks, uint32_t number)
{
    const struct frame *frame = &stacks->frames[number];
    uint32_t first = frames_expand(merge->frames, stacks, number);
    struct step step = frames_step(merge->frames, first);
    const char *module = frame_module_name(stacks, frame);
    function_note_module(merge->functions, step.function, module);
    for (uint32_t inner = first; !frames_step(merge->frames, inner++).is_last;)
        function_note_module(merge->functions, frames_step(merge->frames, inner).function, module);
    unsigned flags = frame->inlined ? 0 : MERGED_OUT_OF_LINE | (frame_is_counted(frame) ? MERGED_COUNTED : 0);
    bool is_plain = step.is_last && !merge->function_lines && !(frame->inlined && frame_is_counted(frame));
    return (struct mapped_frame){first, step.function, is_plain, flags};
}

static inline const struct mapped_frame *map_frame(struct merge *merge, const struct stacks *stacks,
                                                   uint32_t number)
{
    struct mapped_frame *mapped = &g_array_index(merge->frame_map, struct mapped_frame, number);
    if (mapped->first_step == 0)
        *mapped = map_new_frame(merge, stacks, number);
    return mapped;
}

uint32_t merge_function(struct merge *merge, const struct stacks *stacks, uint32_t frame)
{
    use_stacks(merge, stacks);
    return map_frame(merge, stacks, frame)->function;
}

/* Makes an array by path long enough for the path. Growing it by one at a time would cost more than all the
 * rest. */
static inline void *reach(GArray *by_path, uint32_t path)
{
    return path < by_path->len ? by_path->data : g_array_set_size(by_path, path + 4096)->data;
}

static inline uint32_t add_child(struct merge *merge, uint32_t parent, uint32_t function, unsigned more_flags)
{
    uint32_t path = path_table_intern(merge->paths, parent, function);
    uint8_t *flags = reach(merge->flags, path);
    flags[path] |=
        more_flags | (function == merge->focus ? MERGED_IN_FOCUS : flags[parent] & MERGED_IN_FOCUS);
    return path;
}

uint32_t merge_extend(struct merge *merge, uint32_t parent, uint32_t function, unsigned flags)
{
    return add_child(merge, parent, function, flags);
}

void merge_add(struct merge *merge, uint32_t path, amount self, amount calls)
{
    ((amount *)reach(merge->selves, path))[path] += self;
    if (calls != 0)
        ((amount *)reach(merge->calls, path))[path] += calls;
}

void merge_add_variance(struct merge *merge, uint32_t path, double variance)
{
    if (variance != 0)
        ((double *)reach(merge->variances, path))[path] += variance;
}

/* Takes a merged path, and its trail, on through each step of a stored frame. */
static uint32_t extend(struct merge *merge, uint32_t path, uint32_t *trail, const struct frame *frame,
                       const struct mapped_frame *mapped)
{
    for (uint32_t number = mapped->first_step;; number++) {
        struct step step = frames_step(merge->frames, number);
        struct function_line function_line = {step.function, step.line,
                                              number != mapped->first_step || frame->inlined};
        path = add_child(merge, path,
                         merge->function_lines
                             ? intern(merge->function_lines, &function_line, sizeof function_line)
                             : step.function,
                         function_line.inlined ? 0 : mapped->flags);
        if (function_line.inlined && frame_is_counted(frame))
            *trail = trails_extend(&merge->inlined, *trail, path);
        if (step.is_last)
            return path;
    }
}

/* Climbs to the nearest ancestor that is mapped, then maps the way back down. */
static uint32_t map_new_path(struct merge *merge, const struct stacks *stacks, uint32_t path)
{
    uint32_t *map = (uint32_t *)merge->path_map->data, *trails = (uint32_t *)merge->trail_map->data;
    uint32_t count = 0;
    for (; path != 0 && map[path] == 0; path = stacks->paths[path].parent, count++)
        ((uint32_t *)reach(merge->pending, count))[count] = path;

    uint32_t merged = map[path], trail = trails[path];
    while (count > 0) {
        path = g_array_index(merge->pending, uint32_t, --count);
        uint32_t frame = stacks->paths[path].frame;
        const struct mapped_frame *mapped = map_frame(merge, stacks, frame);
        merged = map[path] = mapped->is_plain ? add_child(merge, merged, mapped->function, mapped->flags)
                                              : extend(merge, merged, &trail, &stacks->frames[frame], mapped);
        trails[path] = trail;
    }
    return merged;
}

/* The stacks are in use. */
static inline uint32_t map_path(struct merge *merge, const struct stacks *stacks, uint32_t path)
{
    uint32_t merged = g_array_index(merge->path_map, uint32_t, path);
    return merged ? merged : map_new_path(merge, stacks, path);
}

uint32_t merge_path(struct merge *merge, const struct stacks *stacks, uint32_t path)
{
    use_stacks(merge, stacks);
    return map_path(merge, stacks, path);
}

static void add_metric(struct merge *merge, const struct stacks *stacks, const struct metric *metric,
                       int64_t weight)
{
    /* In two loops, so that nothing in the second can hold up its loads, which mostly miss the cache. */
    use_stacks(merge, stacks);
    for (size_t i = 0; i < metric->count; i++)
        if (query_budget_has_room(0))
            map_path(merge, stacks, metric->path[i]);
    if (!query_budget_has_room((merge->paths->count - MIN(merge->paths->count, merge->selves->len)) *
                               sizeof(amount)))
        return;
    const uint32_t *map = (const uint32_t *)merge->path_map->data;
    amount *selves = reach(merge->selves, merge->paths->count);
    for (size_t i = 0; i < metric->count; i++)
        selves[map[metric->path[i]]] += metric->value[i] * weight;
    for (size_t i = 0; i < metric->count && !trails_are_empty(&merge->inlined); i++)
        trails_add(&merge->inlined, g_array_index(merge->trail_map, uint32_t, metric->path[i]),
                   metric->value[i] * weight);
    if (names_an_estimate(merge->metric))
        for (size_t i = 0; i < metric->count; i++)
            merge_add_variance(merge, map[metric->path[i]], metric_variance(metric, i) * (double)weight);
}

static void add_calls(struct merge *merge, const struct stacks *stacks, const struct metric *calls)
{
    for (size_t i = 0; i < calls->count && query_budget_has_room(0); i++) {
        uint32_t path = merge_path(merge, stacks, calls->path[i]);
        ((amount *)reach(merge->calls, path))[path] += calls->value[i];
        g_array_index(merge->flags, uint8_t, path) |= calls->value[i] != 0 ? MERGED_COUNTED : 0;
    }
}

void merge_add_calls(struct merge *merge, const struct profile *profile)
{
    for (size_t i = 0; i < profile->series_count; i++) {
        const struct metric *calls = series_find_metric(&profile->series[i], "calls");
        if (calls && calls->aggregation == AGGREGATION_SUM)
            add_calls(merge, profile->stacks, calls);
    }
}

void merge_add_profile(void *context, const struct profile *profile)
{
    struct merge *merge = context;
    struct span held = shares_held(&merge->shares, profile);
    for (size_t i = 0; i < profile->series_count; i++) {
        const struct metric *metric = series_find_metric(&profile->series[i], merge->metric);
        int64_t weight = metric ? shares_add(&merge->shares, profile, metric, held) : 0;
        if (weight != 0)
            add_metric(merge, profile->stacks, metric, weight);
    }
    merge_add_calls(merge, profile);
}

void merge_finish(struct merge *merge)
{
    shares_divide(&merge->shares, merge->selves);
    shares_divide(&merge->shares, merge->inlined.values);
    shares_divide_variances(&merge->shares, merge->variances);
}

void merge_drop_negatives(struct merge *merge)
{
    amount *selves = (amount *)merge->selves->data;
    for (size_t path = 0; path < merge->selves->len; path++)
        selves[path] = MAX(selves[path], 0);
}

const amount *merge_sizes(struct arena *arena, const struct merge *merge)
{
    amount *sizes = ARENA_NEW(arena, amount, merge->paths->count);
    for (uint32_t path = merge->paths->count - 1; path > 0; path--) {
        sizes[path] += ABS(merge_self(merge, path));
        sizes[merge->paths->paths[path].parent] += sizes[path];
    }
    return sizes;
}
