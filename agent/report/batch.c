#include "report/batch.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static const char *const markers[PATH_FIRST_FREE] = {
    [PATH_TRUNCATED] = "[truncated]",
    [PATH_UNINSTRUMENTED] = "[uninstrumented]",
    [PATH_UNSAMPLED] = "[unsampled]",
    [PATH_AGENT] = "[emberline]",
};

/* Needs are refused in the same order as in a trie. NEED_THREAD is bounded by the number of series. */
static bool has_room(const struct batch *batch, enum need need)
{
    static const size_t eighths[] = {[NEED_PATH] = 6, [NEED_DETAIL] = 7, [NEED_FUNCTION] = 8};
    size_t used_bytes = batch->owned_bytes + table_bytes(&batch->frames) + table_bytes(&batch->paths) +
                        table_bytes(&batch->cells) + table_bytes(&batch->buckets) +
                        table_bytes(&batch->values);
    return need == NEED_THREAD || used_bytes < batch->limit_bytes / 8 * eighths[need];
}

static uint32_t find_or_add(struct batch *batch, struct table *table, uint64_t key, enum need need)
{
    uint32_t number = table_find(table, key);
    return number == TABLE_NONE && has_room(batch, need) ? table_add(table, key) : number;
}

static uint64_t frame_key(Ember__FrameKind kind, uintptr_t address, const char *name)
{
    return name ? XXH3_64bits_withSeed(name, strlen(name), kind)
                : XXH3_64bits_withSeed(&address, sizeof address, kind);
}

/* A frame has an address or a name. */
static uint32_t frame_of(struct batch *batch, Ember__FrameKind kind, uintptr_t address, const char *name,
                         enum need need)
{
    uint64_t key = frame_key(kind, address, name);
    uint32_t number = table_find(&batch->frames, key);
    if (number != TABLE_NONE || !has_room(batch, need))
        return number;

    char *copy = name ? strdup(name) : NULL;
    if ((name && !copy) || (number = table_add(&batch->frames, key)) == TABLE_NONE) {
        free(copy);
        return TABLE_NONE;
    }
    batch->owned_bytes += name ? strlen(name) + 1 : 0;
    *(struct batch_frame *)table_row(&batch->frames, number) =
        (struct batch_frame){key, kind, address, copy, NULL};
    return number;
}

/* Returns PATH_EMPTY if there is no room. */
static uint32_t extend(struct batch *batch, uint32_t parent, uint32_t frame, enum need need)
{
    if (frame == TABLE_NONE)
        return PATH_EMPTY;
    uint32_t number = find_or_add(batch, &batch->paths, (uint64_t)parent << 32 | frame, need);
    return number == TABLE_NONE ? PATH_EMPTY : number + 1;
}

static bool is_truncated(const struct batch *batch, uint32_t path)
{
    return path == PATH_TRUNCATED || (path != PATH_EMPTY && batch_path_parent(batch, path) == PATH_TRUNCATED);
}

static uint32_t truncated_path(struct batch *batch, uint32_t frame)
{
    uint32_t path = extend(batch, PATH_TRUNCATED, frame, NEED_FUNCTION);
    return path ? path : PATH_TRUNCATED;
}

static uint32_t path_of(struct batch *batch, struct node *node)
{
    if (node->kind == SITE_ROOT || node->kind == SITE_TRUNCATED)
        return node->kind == SITE_ROOT ? PATH_EMPTY : PATH_TRUNCATED;
    if (node->batch_serial == batch->serial)
        return node->batch_path;

    uint32_t parent = path_of(batch, node->parent);
    uint32_t frame =
        node->kind == SITE_SCOPE
            ? frame_of(batch, EMBER__FRAME_KIND__FRAME_KIND_SCOPE, 0, node_name(node), NEED_FUNCTION)
            : frame_of(batch, EMBER__FRAME_KIND__FRAME_KIND_COUNTED, node->id, NULL, NEED_FUNCTION);
    uint32_t path = is_truncated(batch, parent) ? PATH_EMPTY : extend(batch, parent, frame, NEED_PATH);
    node->batch_serial = batch->serial;
    return node->batch_path = path ? path : truncated_path(batch, frame);
}

static struct batch_cell *find_cell(struct batch *batch, uint32_t series, uint32_t path, enum need need)
{
    uint64_t key = (uint64_t)series << BATCH_SERIES_SHIFT | (uint64_t)path << LATENCY_BUCKET_BITS;
    uint32_t number = find_or_add(batch, &batch->cells, key, need);
    return number == TABLE_NONE ? NULL : table_row(&batch->cells, number);
}

struct batch_cell *batch_marker_cell(struct batch *batch, uint32_t series, uint32_t path)
{
    /* The last resort, should malloc fail, was made with the batch. */
    struct batch_cell *cell = find_cell(batch, series, path, NEED_THREAD);
    return cell ? cell : find_cell(batch, SERIES_OTHER, PATH_TRUNCATED, NEED_THREAD);
}

struct batch_cell *batch_cell(struct batch *batch, uint32_t series, struct node *node)
{
    uint32_t path = path_of(batch, node);
    if (path < PATH_FIRST_FREE)
        return batch_marker_cell(batch, series, path ? path : PATH_UNINSTRUMENTED);

    struct batch_cell *cell = find_cell(batch, series, path, NEED_DETAIL);
    if (!cell)
        cell = find_cell(batch, series, truncated_path(batch, batch_path_frame(batch, path)), NEED_FUNCTION);
    return cell ? cell : batch_marker_cell(batch, series, PATH_TRUNCATED);
}

uint32_t batch_series(struct batch *batch, const char *thread)
{
    uint64_t key = XXH3_64bits(thread, strlen(thread));
    uint32_t number = table_find(&batch->series, key);
    if (number != TABLE_NONE)
        return number;
    if (batch->series.count == BATCH_MAX_SERIES || (number = table_add(&batch->series, key)) == TABLE_NONE)
        return SERIES_OTHER;
    struct batch_series *series = table_row(&batch->series, number);
    memcpy(series->thread, thread, strnlen(thread, sizeof series->thread - 1));
    return number;
}

struct batch *batch_create(size_t limit_bytes)
{
    static uint32_t last_serial;
    struct batch *batch = malloc(sizeof *batch);
    if (!batch)
        return NULL;
    *batch = (struct batch){
        .serial = ++last_serial,
        .limit_bytes = limit_bytes,
        .frames = TABLE_OF(struct batch_frame),
        .paths = TABLE_OF(struct batch_path),
        .series = TABLE_OF(struct batch_series),
        .cells = TABLE_OF(struct batch_cell),
        .buckets = TABLE_OF(struct batch_bucket),
        .values = TABLE_OF(struct batch_value),
        .health = EMBER__HEALTH__INIT,
    };

    bool is_whole = true;
    for (uint32_t path = PATH_TRUNCATED; path < PATH_FIRST_FREE; path++) {
        uint32_t frame = frame_of(batch, EMBER__FRAME_KIND__FRAME_KIND_MARKER, 0, markers[path], NEED_THREAD);
        is_whole &= extend(batch, PATH_EMPTY, frame, NEED_THREAD) == path;
    }
    batch_series(batch, "[other]");
    if (is_whole && batch->series.count && find_cell(batch, SERIES_OTHER, PATH_TRUNCATED, NEED_THREAD))
        return batch;
    batch_destroy(batch);
    return NULL;
}

void batch_destroy(struct batch *batch)
{
    if (!batch)
        return;
    TABLE_EACH (struct batch_frame, frame, &batch->frames)
        free(frame->name);
    TABLE_EACH (struct batch_value, value, &batch->values) {
        free(value->site);
        free(value->summary);
    }
    table_deinit(&batch->frames);
    table_deinit(&batch->paths);
    table_deinit(&batch->series);
    table_deinit(&batch->cells);
    table_deinit(&batch->buckets);
    table_deinit(&batch->values);
    free(batch);
}

void batch_add_latency(struct batch *batch, const struct batch_cell *cell, uint32_t bucket, uint64_t weight)
{
    enum need need = is_truncated(batch, batch_key_path(cell->key)) ? NEED_FUNCTION : NEED_DETAIL;
    uint32_t number = find_or_add(batch, &batch->buckets, cell->key | bucket, need);
    if (number == TABLE_NONE)
        batch->health.lost_timings++;
    else
        ((struct batch_bucket *)table_row(&batch->buckets, number))->weight += weight;
}

static struct batch_value *find_value(struct batch *batch, uint32_t series, uint32_t path,
                                      const struct node *node, enum need need)
{
    const char *name = node_name(node);
    uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), (uint64_t)path << 8 | node->kind);
    uint64_t key = (uint64_t)series << BATCH_SERIES_SHIFT | hash >> (64 - BATCH_SERIES_SHIFT);
    uint32_t number = table_find(&batch->values, key);
    if (number != TABLE_NONE)
        return table_row(&batch->values, number);
    if (!has_room(batch, need))
        return NULL;

    bool has_texts = node->kind == SITE_TEXT;
    char *site = strdup(name);
    void *memory = malloc(summary_bytes(SUMMARY_SMALL, has_texts));
    if (!site || !memory || (number = table_add(&batch->values, key)) == TABLE_NONE) {
        free(site);
        free(memory);
        return NULL;
    }
    batch->owned_bytes += strlen(site) + 1 + summary_bytes(SUMMARY_SMALL, has_texts);
    struct batch_value *value = table_row(&batch->values, number);
    *value =
        (struct batch_value){key, site, node->kind, path, summary_init(memory, SUMMARY_SMALL, has_texts)};
    return value;
}

static bool enlarge_value(struct batch *batch, struct batch_value *value)
{
    bool has_texts = value->summary->has_texts;
    void *memory = has_room(batch, NEED_FUNCTION) ? malloc(summary_bytes(SUMMARY_LARGE, has_texts)) : NULL;
    if (!memory)
        return false;
    batch->owned_bytes += summary_bytes(SUMMARY_LARGE, has_texts) - summary_bytes(SUMMARY_SMALL, has_texts);
    summary_merge(summary_init(memory, SUMMARY_LARGE, has_texts), value->summary);
    free(value->summary);
    value->summary = memory;
    return true;
}

void batch_add_values(struct batch *batch, uint32_t series, struct node *node, const struct summary *summary)
{
    struct batch_value *value = find_value(batch, series, path_of(batch, node->parent), node, NEED_DETAIL);
    if (!value)
        value = find_value(batch, series, PATH_TRUNCATED, node, NEED_FUNCTION);

    if (!value)
        batch->health.lost_values += summary->total;
    else if (summary_fits(value->summary, summary) || enlarge_value(batch, value))
        summary_merge(value->summary, summary);
    else
        summary_add_unknown(value->summary, summary->total);
}

void batch_add_time(struct batch *batch, uint32_t series, enum metric clock, uint64_t time_ns)
{
    ((struct batch_series *)table_row(&batch->series, series))->unsettled_ns[clock] += time_ns;
}

static void settle_clock(struct batch *batch, enum metric clock)
{
    struct batch_series *all = batch->series.rows;
    TABLE_EACH (struct batch_cell, cell, &batch->cells)
        all[batch_key_series(cell->key)].samples[clock] += cell->samples[clock];

    /* Each cell takes its share of what is left, so the last takes the rounding and none is lost. */
    TABLE_EACH (struct batch_cell, cell, &batch->cells) {
        struct batch_series *series = &all[batch_key_series(cell->key)];
        if (!cell->samples[clock])
            continue;
        uint64_t share_ns = (uint64_t)((__uint128_t)series->unsettled_ns[clock] * cell->samples[clock] /
                                       series->samples[clock]);
        cell->metrics[clock] += share_ns;
        series->unsettled_ns[clock] -= share_ns;
        series->samples[clock] -= cell->samples[clock];
        cell->samples[clock] = 0;
    }

    for (uint32_t series = 0; series < batch->series.count; series++) {
        if (all[series].unsettled_ns[clock])
            batch_marker_cell(batch, series, PATH_UNSAMPLED)->metrics[clock] +=
                all[series].unsettled_ns[clock];
        all[series].unsettled_ns[clock] = 0;
    }
}

void batch_settle(struct batch *batch)
{
    settle_clock(batch, METRIC_CPU);
    settle_clock(batch, METRIC_WALL);
}

uint32_t batch_target_frame(const struct batch *batch, uintptr_t address)
{
    return table_find(&batch->frames, frame_key(EMBER__FRAME_KIND__FRAME_KIND_CODE, address, NULL));
}

bool batch_finish(struct batch *batch)
{
    table_sort(&batch->cells);
    table_sort(&batch->buckets);
    table_sort(&batch->values);

    batch->health.truncated_calls = 0;
    TABLE_EACH (struct batch_cell, cell, &batch->cells)
        if (is_truncated(batch, batch_key_path(cell->key)))
            batch->health.truncated_calls += cell->metrics[METRIC_CALLS];

    TABLE_EACH (struct batch_value, value, &batch->values)
        for (unsigned i = 0; value->kind == SITE_TARGET && i < value->summary->size; i++)
            if (frame_of(batch, EMBER__FRAME_KIND__FRAME_KIND_CODE, value->summary->entries[i].value, NULL,
                         NEED_THREAD) == TABLE_NONE)
                return false;
    return true;
}
