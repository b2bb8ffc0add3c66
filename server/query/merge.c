#include "query/merge.h"

#include <string.h>

#include "base/intern.h"

/* A stored path's trails. */
struct path_trails {
    uint32_t inlined, lines;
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
                            .sums = g_array_set_size(arena_array(arena, sizeof(struct merged_path)), 1),
                            .shares.coverage = coverage_create(arena),
                            .inlined = trails_create(arena),
                            .lines = trails_create(arena),
                            .line_selves = arena_array(arena, sizeof(amount)),
                            .path_map = arena_array(arena, sizeof(uint32_t)),
                            .frame_map = arena_array(arena, sizeof(uint32_t)),
                            .trail_map = arena_array(arena, sizeof(struct path_trails)),
                            .pending = arena_array(arena, sizeof(uint32_t))};
    return merge;
}

void merge_by_spot(struct merge *merge)
{
    merge->spots = intern_table_create(merge->arena);
}

struct spot merge_spot(const struct merge *merge, uint32_t number)
{
    struct spot spot;
    memcpy(&spot, intern_get(merge->spots, number).bytes, sizeof spot);
    return spot;
}

static void use_stacks(struct merge *merge, const struct stacks *stacks)
{
    if (merge->stacks_id == stacks->id)
        return;
    merge->stacks_id = stacks->id;
    g_array_set_size(g_array_set_size(merge->path_map, 0), stacks->path_count);
    g_array_set_size(g_array_set_size(merge->trail_map, 0), stacks->path_count);
    g_array_set_size(g_array_set_size(merge->frame_map, 0), stacks->frame_count);
}

static uint32_t first_step(struct merge *merge, const struct stacks *stacks, uint32_t frame)
{
    uint32_t *mapped = &g_array_index(merge->frame_map, uint32_t, frame);
    if (*mapped == 0)
        *mapped = frames_expand(merge->frames, stacks, frame);
    return *mapped;
}

uint32_t merge_function(struct merge *merge, const struct stacks *stacks, uint32_t frame)
{
    use_stacks(merge, stacks);
    return frames_step(merge->frames, first_step(merge, stacks, frame)).function;
}

static uint32_t add_child(struct merge *merge, uint32_t parent, uint32_t function)
{
    uint32_t path = path_table_intern(merge->paths, parent, function);
    if (path == merge->sums->len) {
        struct merged_path sums = {.holds_focus =
                                       function == merge->focus || merge_sums(merge, parent)->holds_focus};
        g_array_append_val(merge->sums, sums);
    }
    return path;
}

static void note_missing_dwarf(struct merge *merge, const struct stacks *stacks, uint32_t frame)
{
    const struct module *module = frames_module_without_dwarf(merge->frames, stacks, frame);
    if (!module)
        return;
    struct module *copy = ARENA_NEW(merge->arena, struct module, 1);
    *copy = *module;
    copy->path = arena_text(merge->arena, module->path);
    copy->build_id = (const uint8_t *)arena_copy(merge->arena, module->build_id, module->build_id_size);
    merge->without_dwarf = copy;
}

/* Takes a merged path, and its trails, on through one stored frame. */
static uint32_t extend(struct merge *merge, uint32_t path, struct path_trails *trails,
                       const struct stacks *stacks, uint32_t frame)
{
    bool is_counted = frame_is_counted(&stacks->frames[frame]);
    for (uint32_t first = first_step(merge, stacks, frame), number = first;; number++) {
        struct step step = frames_step(merge->frames, number);
        struct spot spot = {step.function, step.line, number != first || stacks->frames[frame].inlined};
        path =
            add_child(merge, path, merge->spots ? intern(merge->spots, &spot, sizeof spot) : step.function);
        if (!spot.inlined) {
            merge_sums(merge, path)->counted |= is_counted;
            merge_sums(merge, path)->out_of_line = true;
        } else if (is_counted) {
            trails->inlined = trails_extend(&merge->inlined, trails->inlined, path);
        }
        if (step.function == merge->focus && merge->frames->with_lines) {
            trails->lines = trails_extend(&merge->lines, trails->lines, step.line);
            if (step.line == 0 && !merge->without_dwarf)
                note_missing_dwarf(merge, stacks, frame);
        }
        if (step.is_last)
            return path;
    }
}

/* Climbs to the nearest ancestor that is mapped, then maps the way back down. */
static uint32_t map_new_path(struct merge *merge, const struct stacks *stacks, uint32_t path)
{
    uint32_t *map = (uint32_t *)merge->path_map->data;
    g_array_set_size(merge->pending, 0);
    for (; path != 0 && map[path] == 0; path = stacks->paths[path].parent)
        g_array_append_val(merge->pending, path);

    uint32_t merged = map[path];
    struct path_trails trails = g_array_index(merge->trail_map, struct path_trails, path);
    for (size_t i = merge->pending->len; i-- > 0;) {
        path = g_array_index(merge->pending, uint32_t, i);
        merged = map[path] = extend(merge, merged, &trails, stacks, stacks->paths[path].frame);
        g_array_index(merge->trail_map, struct path_trails, path) = trails;
    }
    return merged;
}

uint32_t merge_path(struct merge *merge, const struct stacks *stacks, uint32_t path)
{
    use_stacks(merge, stacks);
    uint32_t merged = g_array_index(merge->path_map, uint32_t, path);
    return merged ? merged : map_new_path(merge, stacks, path);
}

/* Its paths have been mapped. */
static void add_to_trails(struct merge *merge, const struct metric *metric, int64_t weight)
{
    g_array_set_size(merge->line_selves, frames_line_count(merge->frames));
    for (size_t i = 0; i < metric->count; i++) {
        struct path_trails trails = g_array_index(merge->trail_map, struct path_trails, metric->path[i]);
        amount value = metric->value[i] * weight;
        trails_add(&merge->inlined, trails.inlined, value);
        trails_add(&merge->lines, trails.lines, value);
        if (trails.lines &&
            merge_leaf(merge, g_array_index(merge->path_map, uint32_t, metric->path[i])) == merge->focus)
            g_array_index(merge->line_selves, amount, trails_last_mark(&merge->lines, trails.lines)) += value;
    }
}

static void add_metric(struct merge *merge, const struct stacks *stacks, const struct metric *metric,
                       int64_t weight)
{
    for (size_t i = 0; i < metric->count; i++)
        merge_sums(merge, merge_path(merge, stacks, metric->path[i]))->self += metric->value[i] * weight;
    if (!trails_are_empty(&merge->inlined) || !trails_are_empty(&merge->lines))
        add_to_trails(merge, metric, weight);
}

/* `held` is the upload's span among the snapshots, if there are any. */
static void add_series(struct merge *merge, const struct profile *profile, const struct series *series,
                       struct span held)
{
    const struct stacks *stacks = profile->stacks;
    const struct metric *metric = series_find_metric(series, merge->metric);
    int64_t weight = metric ? shares_add(&merge->shares, profile, metric, held) : 0;
    if (weight != 0)
        add_metric(merge, stacks, metric, weight);

    const struct metric *calls = series_find_metric(series, "calls");
    if (calls && calls->aggregation != AGGREGATION_SUM)
        return;
    for (size_t i = 0; calls && i < calls->count; i++) {
        struct merged_path *sums = merge_sums(merge, merge_path(merge, stacks, calls->path[i]));
        sums->calls += calls->value[i];
        sums->counted |= calls->value[i] != 0;
    }
}

void merge_add_profile(void *context, const struct profile *profile)
{
    struct merge *merge = context;
    struct span held = shares_held(&merge->shares, profile);
    for (size_t i = 0; i < profile->series_count; i++)
        add_series(merge, profile, &profile->series[i], held);
}

static void divide_all(GArray *values, int64_t divisor)
{
    struct division division = {.divisor = divisor};
    for (size_t i = 0; i < values->len; i++)
        g_array_index(values, amount, i) = division_apply(&division, g_array_index(values, amount, i));
}

void merge_finish(struct merge *merge)
{
    if (shares_aggregation(&merge->shares) != AGGREGATION_AVERAGE)
        return;
    struct division division = {.divisor = shares_finish(&merge->shares)};
    for (uint32_t path = 0; path < merge->paths->count; path++)
        merge_sums(merge, path)->self = division_apply(&division, merge_sums(merge, path)->self);
    divide_all(merge->inlined.values, division.divisor);
    divide_all(merge->lines.values, division.divisor);
    divide_all(merge->line_selves, division.divisor);
}

size_t merge_size_bytes(const struct merge *merge)
{
    return path_table_size_bytes(merge->paths) + merge->sums->len * sizeof(struct merged_path) +
           merge->path_map->len * (sizeof(uint32_t) + sizeof(struct path_trails)) +
           shares_size_bytes(&merge->shares);
}
