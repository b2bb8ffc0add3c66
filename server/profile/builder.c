#include "profile/builder.h"

#include <string.h>

#include "base/intern.h"
#include "base/limits.h"
#include "base/memory.h"

/* What a frame costs in memory here and in a dictionary, beyond its text. */
#define FRAME_OVERHEAD_BYTES 256

/* A row of one series' metric. */
struct cell {
    uint32_t vector; /* series * MAX_METRICS + metric */
    uint32_t path;
    amount value;
};

struct builder {
    struct arena *arena;
    size_t arena_start_bytes, frame_bytes;
    size_t earlier_bytes; /* What the builders of the same file's earlier profiles hold. */
    struct intern_table *texts, *module_keys, *frame_keys, *metric_names, *label_sets;
    GArray *modules, *frames, *metrics;
    GArray *keyed_frames; /* uint32_t, by frame key. */
    struct path_table *paths;
    GArray *cells;
    struct slots cell_slots; /* Their numbers are 1 + an index. */
    GString *buffer;
    GError *error; /* The first. */
};

/* These two have no padding, and text is known by its address. */
struct module_key {
    const char *path, *build_id;
    uint64_t by_file_offset;
};

struct frame_key {
    const char *symbol, *file;
    uint64_t offset, pc_offset;
    uint32_t module, line, kind, inlined;
};

static void builder_clear(void *object)
{
    struct builder *builder = object;
    g_clear_error(&builder->error);
    slots_deinit(&builder->cell_slots);
}

struct builder *builder_create(struct arena *arena)
{
    struct builder *builder = ARENA_NEW(arena, struct builder, 1);
    *builder = (struct builder){.arena = arena,
                                .arena_start_bytes = arena->size_bytes,
                                .texts = intern_table_create(arena),
                                .module_keys = intern_table_create(arena),
                                .frame_keys = intern_table_create(arena),
                                .metric_names = intern_table_create(arena),
                                .label_sets = intern_table_create(arena),
                                .modules = arena_array(arena, sizeof(struct module)),
                                .frames = arena_array(arena, sizeof(struct frame)),
                                .metrics = arena_array(arena, sizeof(struct metric)),
                                .keyed_frames = arena_array(arena, sizeof(uint32_t)),
                                .paths = path_table_create(arena),
                                .cells = arena_array(arena, sizeof(struct cell)),
                                .buffer = arena_string(arena)};
    slots_init(&builder->cell_slots);
    return arena_own(arena, builder, builder_clear);
}

static size_t held_bytes(const struct builder *builder)
{
    return builder->earlier_bytes + builder->arena->size_bytes - builder->arena_start_bytes +
           builder->frame_bytes + path_table_size_bytes(builder->paths) +
           slots_size_bytes(&builder->cell_slots) + 2 * (size_t)builder->cells->len * sizeof(struct cell);
}

struct builder *builder_create_next(const struct builder *last)
{
    size_t earlier_bytes = held_bytes(last);
    struct builder *builder = builder_create(last->arena);
    builder->earlier_bytes = earlier_bytes;
    return builder;
}

/* Where to set an error, unless there is one already. */
static GError **first_error(struct builder *builder)
{
    return builder->error ? NULL : &builder->error;
}

static const char *keep_bytes(struct builder *builder, const void *bytes, size_t size)
{
    return intern_get(builder->texts, intern(builder->texts, size ? bytes : "", size)).bytes;
}

/* The result may be in the builder's buffer. */
static struct cursor accept_text(struct builder *builder, const void *bytes, size_t size)
{
    if (size > MAX_SYMBOL_BYTES) {
        FAIL(first_error(builder), FAILURE_TOO_LARGE, "a name is longer than the limit of %zu MiB",
             MAX_SYMBOL_BYTES / MIB);
        size = 0;
    }
    if (size == 0 || !memchr(bytes, '\0', size))
        return cursor_over(bytes, size);

    GString *text = g_string_truncate(builder->buffer, 0);
    for (const char *at = bytes; at < (const char *)bytes + size; at++)
        *at ? g_string_append_c(text, *at) : g_string_append(text, "\\x00");
    return cursor_over(text->str, text->len);
}

const char *builder_text(struct builder *builder, const void *bytes, size_t size)
{
    struct cursor text = accept_text(builder, bytes, size);
    return keep_bytes(builder, text.at, cursor_size(text));
}

const char *builder_new_text(struct builder *builder, const void *bytes, size_t size)
{
    struct cursor text = accept_text(builder, bytes, size);
    return arena_copy(builder->arena, text.at, cursor_size(text));
}

uint32_t builder_module(struct builder *builder, const struct module *module)
{
    struct module copy = *module;
    copy.build_id = (const uint8_t *)keep_bytes(builder, module->build_id, module->build_id_size);
    struct module_key key = {copy.path, (const char *)copy.build_id, copy.by_file_offset};
    uint32_t number = intern(builder->module_keys, &key, sizeof key);
    if (number == builder->modules->len)
        g_array_append_val(builder->modules, copy);
    return number + 1;
}

uint32_t builder_frame(struct builder *builder, const struct frame *frame)
{
    struct frame_key key = {frame->symbol, frame->file, frame->offset, frame->pc_offset,
                            frame->module, frame->line, frame->kind,   frame->inlined};
    uint32_t number = intern(builder->frame_keys, &key, sizeof key);
    if (number == builder->keyed_frames->len)
        g_array_append_vals(builder->keyed_frames, &(uint32_t){builder_new_frame(builder, frame)}, 1);
    return g_array_index(builder->keyed_frames, uint32_t, number);
}

uint32_t builder_new_frame(struct builder *builder, const struct frame *frame)
{
    /* Any number of frames may share one long name, and the store reads it again for each. */
    if (builder->frame_bytes <= memory_limit(MEMORY_DECODED))
        builder->frame_bytes +=
            FRAME_OVERHEAD_BYTES + strlen(frame->symbol) + (frame->file ? strlen(frame->file) : 0);
    return g_array_append_vals(builder->frames, frame, 1)->len - 1;
}

uint32_t builder_named_frame(struct builder *builder, const void *name, size_t size)
{
    return builder_frame(builder,
                         &(struct frame){.kind = FRAME_CODE, .symbol = builder_text(builder, name, size)});
}

uint32_t builder_marker(struct builder *builder, const char *name)
{
    return builder_frame(
        builder, &(struct frame){.kind = FRAME_MARKER, .symbol = builder_text(builder, name, strlen(name))});
}

uint32_t builder_path(struct builder *builder, uint32_t parent, uint32_t frame)
{
    return path_table_intern(builder->paths, parent, frame);
}

struct path_table *builder_paths(struct builder *builder)
{
    return builder->paths;
}

uint32_t builder_metric(struct builder *builder, const struct metric *metric)
{
    uint32_t number = intern_text(builder->metric_names, metric->name);
    if (number >= MAX_METRICS) {
        FAIL(first_error(builder), FAILURE_TOO_LARGE, "there are more metrics than the limit of %d",
             MAX_METRICS);
        return 0;
    }
    if (number == builder->metrics->len) {
        struct metric copy = {.name = intern_get(builder->metric_names, number).bytes,
                              .unit = arena_text(builder->arena, metric->unit),
                              .aggregation = metric->aggregation,
                              .decimals = metric->decimals};
        if (!name_accept(builder->arena, "metric's name", &copy.name, first_error(builder)) ||
            !name_accept(builder->arena, "metric's unit", &copy.unit, first_error(builder)))
            copy.name = copy.unit = "";
        g_array_append_val(builder->metrics, copy);
    }
    return number;
}

void builder_rename_metric(struct builder *builder, uint32_t metric, const char *name)
{
    if (name_accept(builder->arena, "metric's name", &name, first_error(builder)))
        g_array_index(builder->metrics, struct metric, metric).name = name;
}

uint32_t builder_series(struct builder *builder, struct labels labels)
{
    labels_serialize(labels, g_string_truncate(builder->buffer, 0));
    uint32_t number = intern(builder->label_sets, builder->buffer->str, builder->buffer->len);
    if (number == MAX_SERIES)
        FAIL(first_error(builder), FAILURE_TOO_LARGE, "there are more series than the limit of %d",
             MAX_SERIES);
    return number;
}

static uint32_t path_or_unknown(struct builder *builder, uint32_t path)
{
    return path ? path : builder_path(builder, 0, builder_marker(builder, "[unknown]"));
}

void builder_add_new(struct builder *builder, uint32_t series, uint32_t metric, uint32_t path, amount value)
{
    if (value != 0)
        g_array_append_vals(
            builder->cells,
            &(struct cell){series * MAX_METRICS + metric, path_or_unknown(builder, path), value}, 1);
}

void builder_add(struct builder *builder, uint32_t series, uint32_t metric, uint32_t path, amount value)
{
    if (value == 0)
        return;
    path = path_or_unknown(builder, path);
    uint32_t vector = series * MAX_METRICS + metric,
             hash = slots_hash_pair(&builder->cell_slots, vector, path);
    struct slot *slot = NULL;
    while ((slot = slots_find(&builder->cell_slots, hash, slot))->number != 0) {
        struct cell *cell = &g_array_index(builder->cells, struct cell, slot->number - 1);
        if (cell->vector == vector && cell->path == path) {
            cell->value += value;
            return;
        }
    }
    builder_add_new(builder, series, metric, path, value);
    slots_fill(&builder->cell_slots, slot, (struct slot){hash, builder->cells->len});
}

bool builder_check(const struct builder *builder, GError **error)
{
    if (!error_check(builder->error, error))
        return false;
    if (builder->paths->count > MAX_PATHS)
        return FAIL(error, FAILURE_TOO_LARGE, "there are more call paths than the limit of %d", MAX_PATHS);
    return held_bytes(builder) <= memory_limit(MEMORY_DECODED) ||
           FAIL(error, FAILURE_TOO_LARGE, "the profile takes more memory than the limit of %zu MiB; split it",
                memory_limit(MEMORY_DECODED) / MIB);
}

static const struct stacks *build_stacks(const struct builder *builder)
{
    struct stacks *stacks = ARENA_NEW(builder->arena, struct stacks, 1);
    *stacks = (struct stacks){.module_count = builder->modules->len,
                              .modules = (const struct module *)builder->modules->data,
                              .frame_count = builder->frames->len,
                              .frames = (const struct frame *)builder->frames->data,
                              .path_count = builder->paths->count,
                              .paths = builder->paths->paths};
    return stacks;
}

/* The cells in order of series and then of metric. Vector v's end at `ends[v]`. */
struct sorted_cells {
    uint32_t *ends, *paths;
    amount *values;
};

static size_t vector_of(const struct builder *builder, const struct cell *cell)
{
    return (size_t)cell->vector / MAX_METRICS * builder->metrics->len + cell->vector % MAX_METRICS;
}

static struct sorted_cells sort_cells(const struct builder *builder, size_t vector_count)
{
    const struct cell *cells = (const struct cell *)builder->cells->data;
    size_t count = builder->cells->len;
    struct sorted_cells sorted = {ARENA_NEW(builder->arena, uint32_t, vector_count + 1),
                                  arena_alloc(builder->arena, count * sizeof(uint32_t)),
                                  arena_alloc(builder->arena, count * sizeof(amount))};
    for (size_t i = 0; i < count; i++)
        sorted.ends[vector_of(builder, &cells[i]) + 1]++;
    for (size_t vector = 1; vector < vector_count; vector++)
        sorted.ends[vector] += sorted.ends[vector - 1];
    for (size_t i = 0; i < count; i++) {
        uint32_t row = sorted.ends[vector_of(builder, &cells[i])]++;
        sorted.paths[row] = cells[i].path;
        sorted.values[row] = cells[i].value;
    }
    return sorted;
}

static struct series build_series(const struct builder *builder, struct sorted_cells cells, size_t number)
{
    struct metric *metrics = ARENA_NEW(builder->arena, struct metric, builder->metrics->len);
    struct series series = {
        .labels = labels_deserialize(builder->arena, intern_get(builder->label_sets, number).bytes),
        .metrics = metrics};
    for (size_t i = 0, vector = number * builder->metrics->len; i < builder->metrics->len; i++, vector++) {
        uint32_t first = vector > 0 ? cells.ends[vector - 1] : 0;
        struct metric metric = g_array_index(builder->metrics, struct metric, i);
        metric.count = cells.ends[vector] - first;
        metric.path = cells.paths + first;
        metric.value = cells.values + first;
        for (size_t row = 0; row < metric.count; row++)
            metric.total += metric.value[row];
        if (number == 0 || metric.count > 0)
            metrics[series.metric_count++] = metric;
    }
    return series;
}

bool builder_finish(struct builder *builder, struct profile *out, GError **error)
{
    if (!builder_check(builder, error))
        return false;
    if (intern_count(builder->label_sets) == 0)
        builder_series(builder, (struct labels){0});
    out->stacks = build_stacks(builder);
    out->series_count = intern_count(builder->label_sets);
    out->series = ARENA_NEW(builder->arena, struct series, out->series_count);
    struct sorted_cells cells = sort_cells(builder, out->series_count * builder->metrics->len);
    for (size_t i = 0; i < out->series_count; i++)
        out->series[i] = build_series(builder, cells, i);
    return true;
}
