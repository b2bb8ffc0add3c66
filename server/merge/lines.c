#include "merge/lines.h"

#include <string.h>

#include "profile/units.h"

struct lines *lines_create(struct arena *arena, struct frames *frames, uint32_t function)
{
    struct lines *lines = ARENA_NEW(arena, struct lines, 1);
    *lines = (struct lines){.shares.coverage = coverage_create(arena),
                            .arena = arena,
                            .focus = focus_create(arena, frames, function),
                            .selves = arena_array(arena, sizeof(amount)),
                            .variances = arena_array(arena, sizeof(double))};
    return lines;
}

static void note_missing_dwarf(struct lines *lines, const struct stacks *stacks, uint32_t frame)
{
    const struct module *module = frames_module_without_dwarf(lines->focus.frames, stacks, frame);
    if (!module)
        return;
    struct module *copy = ARENA_NEW(lines->arena, struct module, 1);
    *copy = module_copy(lines->arena, module);
    lines->without_dwarf = copy;
}

static void add_metric(struct lines *lines, const struct stacks *stacks, const struct metric *metric,
                       int64_t weight)
{
    struct trails *trails = &lines->focus.lines;
    const struct focus_path *paths = focus_paths(&lines->focus, stacks);
    g_array_set_size(lines->selves, frames_line_count(lines->focus.frames));
    g_array_set_size(lines->variances, names_an_estimate(metric->name) ? trails->values->len : 0);
    for (size_t i = 0; paths && i < metric->count; i++) {
        struct focus_path path = paths[metric->path[i]];
        if (path.trail == 0)
            continue;
        trails_add(trails, path.trail, metric->value[i] * weight);
        if (lines->variances->len > 0)
            g_array_index(lines->variances, double, path.trail) +=
                metric_variance(metric, i) * (double)weight;
        if (path.is_leaf)
            g_array_index(lines->selves, amount, trails_last_mark(trails, path.trail)) +=
                metric->value[i] * weight;
        if (path.lineless && !lines->without_dwarf)
            note_missing_dwarf(lines, stacks, path.lineless - 1);
    }
}

void lines_add_profile(void *context, const struct profile *profile)
{
    struct lines *lines = context;
    struct span held = shares_held(&lines->shares, profile);
    for (const struct series *series = profile->series; series < profile->series + profile->series_count;
         series++) {
        int64_t weight =
            series->metric_count > 0 ? shares_add(&lines->shares, profile, series->metrics, held) : 0;
        if (weight != 0)
            add_metric(lines, profile->stacks, series->metrics, weight);
    }
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_sums *a = left, *b = right;
    if (!a->at.file || !b->at.file)
        return !a->at.file - !b->at.file;
    int order = amount_descending(a->total, b->total);
    order = order ? order : strcmp(a->at.file, b->at.file);
    return order ? order : amount_descending(b->at.line, a->at.line);
}

GArray *lines_rank(struct lines *lines)
{
    const struct frames *frames = lines->focus.frames;
    uint32_t count = frames_line_count(frames);
    shares_divide(&lines->shares, lines->focus.lines.values);
    shares_divide(&lines->shares, g_array_set_size(lines->selves, count));
    const amount *totals = trails_totals(&lines->focus.lines, lines->arena, count);
    shares_divide_variances(&lines->shares, lines->variances);
    const double *variances = trails_variances(&lines->focus.lines, lines->variances, lines->arena, count);
    GArray *rows = arena_array(lines->arena, sizeof(struct line_sums));
    for (uint32_t i = 0; i < count; i++) {
        if (totals[i] == 0)
            continue;
        struct line_sums row = {i ? frames_line(frames, i) : (struct source_line){0},
                                g_array_index(lines->selves, amount, i), totals[i], variances[i]};
        g_array_append_val(rows, row);
    }
    g_array_sort(rows, compare_lines);
    return rows;
}
