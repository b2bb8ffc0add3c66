#include "report/tally.h"

#include <stdlib.h>
#include <string.h>

#include "heap/hooks.h"
#include "sample/cpu_timer.h"

struct memo_frame {
    struct place place;
    uint32_t parent, path; /* the path is PATH_EMPTY until it is known */
};

struct tally_row {
    uint64_t key;
    label_set labels;
    uint32_t path;
    uint64_t cpu_ns, asleep_ns;
    struct estimate allocated_bytes, allocated_objects;
};

struct tally tally_start(void)
{
    return (struct tally){.rows = TABLE_OF(struct tally_row), .holdings = HOLDINGS_EMPTY};
}

void tally_deinit(struct tally *tally)
{
    table_deinit(&tally->rows);
    table_deinit(&tally->holdings.rows);
    free(tally->cpu.frames);
    free(tally->asleep.frames);
    free(tally->last_asleep);
}

/* False if there is no memory, now or when an earlier sample that this one builds on came. */
static bool memo_follow(struct memo *memo, const struct sample *sample)
{
    if (sample->depth > memo->capacity) {
        uint32_t capacity = roundup(sample->depth, 16U);
        struct memo_frame *frames = realloc(memo->frames, capacity * sizeof *frames);
        memo->frames = frames ? frames : memo->frames;
        memo->capacity = frames ? capacity : memo->capacity;
    }
    if (sample->shared > memo->depth || sample->depth > memo->capacity) {
        memo->depth = MIN(memo->depth, sample->shared);
        return false;
    }
    const struct place *place = sample_places(sample);
    for (uint32_t depth = sample->shared; depth < sample->depth; depth++, place++)
        if (depth >= memo->depth || !place_equals(memo->frames[depth].place, *place))
            memo->frames[depth] = (struct memo_frame){.place = *place};
    memo->depth = sample->depth;
    return true;
}

/* Each of these returns PATH_EMPTY if the batch has no room. */

static uint32_t extend_by_frame(struct batch *batch, uint32_t parent, struct memo *memo, uint32_t depth)
{
    struct memo_frame *frame = &memo->frames[depth];
    /* Above the allocator's own frame, the shim's would only name the same call twice. */
    if (parent && depth + 1 < memo->depth && heap_is_shim(frame->place.image))
        return parent;
    if (frame->path == PATH_EMPTY || frame->parent != parent) {
        frame->parent = parent;
        frame->path = batch_code_path(batch, parent, frame->place);
    }
    return frame->path;
}

static uint32_t path_below_calls(struct batch *batch, struct memo *memo, const struct sample *sample)
{
    struct node *node = sample->anchors[0].node;
    bool has_own_frame = sample->is_whole && !place_equals(memo->frames[0].place, PLACE_HOOK);
    uint32_t path =
        has_own_frame ? batch_running_path(batch, node, memo->frames[0].place) : batch_node_path(batch, node);
    if (!sample->is_whole)
        path = batch_marker_path(batch, path, sample->is_blocked ? PATH_BLOCKED : PATH_TRUNCATED);
    for (uint32_t depth = has_own_frame; path && depth < memo->depth; depth++)
        path = extend_by_frame(batch, path, memo, depth);
    return path;
}

static uint32_t path_among_scopes(struct batch *batch, struct memo *memo, const struct sample *sample)
{
    const struct anchor *anchor = sample->anchors, *end = anchor + sample->anchor_count;
    uint32_t path = sample->is_whole || sample->is_blocked ? PATH_EMPTY : PATH_TRUNCATED;
    for (uint32_t depth = 0;; depth++) {
        for (; anchor < end && anchor->depth == depth; anchor++)
            if (anchor->node->kind == SITE_SCOPE && !(path = batch_scope_path(batch, path, anchor->node)))
                return PATH_EMPTY;
        if (depth == memo->depth)
            return sample->is_blocked ? batch_marker_path(batch, path, PATH_BLOCKED) : path;
        if (!(path = extend_by_frame(batch, path, memo, depth)))
            return PATH_EMPTY;
    }
}

static uint32_t path_of(struct batch *batch, struct memo *memo, const struct sample *sample)
{
    if (memo->batch_serial != batch->serial) {
        memo->batch_serial = batch->serial;
        for (uint32_t depth = 0; depth < memo->depth; depth++)
            memo->frames[depth].path = PATH_EMPTY;
    }
    uint32_t path = (sample->follows_calls ? path_below_calls : path_among_scopes)(batch, memo, sample);
    if (path || !memo->depth)
        return path ? path : PATH_TRUNCATED;
    return batch_truncated_code_path(batch, memo->frames[memo->depth - 1].place);
}

/* Returns NULL if there is no memory. The clocks' totals still stand. */
static struct tally_row *row_for(struct tally *tally, label_set labels, uint32_t path)
{
    uint64_t seed = labels, key = random_next(&seed) ^ path;
    uint32_t number = table_find(&tally->rows, key);
    if (number == TABLE_NONE && (number = table_add(&tally->rows, key)) == TABLE_NONE)
        return NULL;
    struct tally_row *row = table_row(&tally->rows, number);
    row->labels = labels;
    row->path = path;
    return row;
}

static void add_allocation(struct tally *tally, struct batch *batch, struct tally_row *row,
                           const struct allocation *allocation)
{
    estimate_add(&row->allocated_bytes, estimate_of_sample(allocation->bytes, allocation->size));
    estimate_add(&row->allocated_objects, estimate_of_sample(allocation->objects, 1));
    holdings_add(&tally->holdings, (struct holding){*allocation, row->labels, .path = row->path}, batch);
}

void tally_add(struct tally *tally, struct batch *batch, const struct sample *sample)
{
    bool is_followed = memo_follow(&tally->cpu, sample);
    if (!batch)
        return;
    batch->health.cpu_samples += !sample->is_allocation;
    uint32_t path = is_followed ? path_of(batch, &tally->cpu, sample) : PATH_UNSAMPLED;
    struct tally_row *row = row_for(tally, sample->labels, path);
    if (!row)
        batch->health.lost_values += sample->is_allocation;
    else if (sample->is_allocation)
        add_allocation(tally, batch, row, sample_allocation(sample));
    else
        row->cpu_ns += sample->weight_ns;
}

void tally_add_unsampled_cpu(struct tally *tally, uint64_t weight_ns)
{
    struct tally_row *row = weight_ns ? row_for(tally, 0, PATH_UNSAMPLED) : NULL;
    if (row)
        row->cpu_ns += weight_ns;
}

static void file_time_asleep(struct tally *tally, struct batch *batch)
{
    uint64_t weight_ns = tally->looked_ns[LOOK_ASLEEP];
    const struct sample *sample = batch && weight_ns ? tally->last_asleep : NULL;
    struct tally_row *row =
        sample ? row_for(tally, sample->labels, path_of(batch, &tally->asleep, sample)) : NULL;
    *(row ? &row->asleep_ns : &tally->looked_ns[LOOK_BLURRED]) += weight_ns;
    tally->looked_ns[LOOK_ASLEEP] = 0;
}

void tally_set_asleep(struct tally *tally, struct batch *batch, const struct sample *sample)
{
    file_time_asleep(tally, batch);
    free(tally->last_asleep);
    size_t bytes =
        sample && memo_follow(&tally->asleep, sample) ? sample_bytes_for(sample->anchor_count, 0) : 0;
    tally->last_asleep = bytes ? malloc(bytes) : NULL;
    if (tally->last_asleep)
        memcpy(tally->last_asleep, sample, bytes);
}

static void settle(struct tally *tally, struct batch *batch, uint32_t series, uint64_t cpu_ns,
                   uint64_t wall_ns)
{
    struct pot cpu = {cpu_ns, 0}, asleep = {0};
    TABLE_EACH (struct tally_row, row, &tally->rows) {
        cpu.weight += row->cpu_ns;
        asleep.weight += row->asleep_ns;
    }
    /* The thread has had no timer, or its signal blocked, for some of the time. */
    if (cpu_ns > cpu.weight + cpu_timer_longest_gap_ns()) {
        tally_add_unsampled_cpu(tally, cpu_ns - cpu.weight);
        cpu.weight = cpu_ns;
    }

    /* A running thread's stack cannot be read from outside, so that time goes where its CPU time does. */
    struct pot looked = {wall_ns,
                         tally->looked_ns[LOOK_RUNNING] + tally->looked_ns[LOOK_BLURRED] + asleep.weight};
    uint64_t seen_running_ns = pot_take(&looked, tally->looked_ns[LOOK_RUNNING]);
    struct pot running = {MAX(MIN(cpu_ns, wall_ns), seen_running_ns), cpu.weight};
    asleep.left_ns = wall_ns - running.left_ns;

    /* One that ran too little to be sure of a sample shares those of its namesakes that did the same. */
    bool is_pooled = cpu_ns <= cpu_timer_longest_gap_ns();
    TABLE_EACH (struct tally_row, row, &tally->rows) {
        if (!row->cpu_ns && !row->asleep_ns)
            continue;
        struct batch_cell *cell =
            batch_cell(batch, batch_labelled_series(batch, series, row->labels), row->path);
        cell->metrics[METRIC_WALL] += pot_take(&asleep, row->asleep_ns);
        if (is_pooled) {
            cell->samples += row->cpu_ns;
        } else {
            cell->metrics[METRIC_CPU] += pot_take(&cpu, row->cpu_ns);
            cell->metrics[METRIC_WALL] += pot_take(&running, row->cpu_ns);
        }
    }
    batch_add_time(batch, series, METRIC_CPU, cpu.left_ns);
    batch_add_time(batch, series, METRIC_WALL, running.left_ns);
    if (asleep.left_ns)
        batch_cell(batch, series, PATH_UNSAMPLED)->metrics[METRIC_WALL] += asleep.left_ns;
}

static void settle_heap(struct tally *tally, struct batch *batch, uint32_t series)
{
    TABLE_EACH (struct tally_row, row, &tally->rows) {
        if (!row->allocated_bytes.value)
            continue;
        uint32_t labelled = batch_labelled_series(batch, series, row->labels);
        batch_add_amount(batch, labelled, row->path, METRIC_ALLOC_SPACE, row->allocated_bytes);
        batch_add_amount(batch, labelled, row->path, METRIC_ALLOC_OBJECTS, row->allocated_objects);
    }
    TABLE_EACH (struct holding, holding, &tally->holdings.rows) {
        holding->series = series;
        holdings_add(&batch->holdings, *holding, batch);
    }
}

void tally_settle(struct tally *tally, struct batch *batch, uint32_t series, uint64_t cpu_ns,
                  uint64_t wall_ns)
{
    file_time_asleep(tally, batch);
    if (batch) {
        settle(tally, batch, series, cpu_ns, wall_ns);
        settle_heap(tally, batch, series);
    }
    table_deinit(&tally->holdings.rows);
    tally->holdings = HOLDINGS_EMPTY;
    table_deinit(&tally->rows);
    tally->rows = TABLE_OF(struct tally_row);
    memset(tally->looked_ns, 0, sizeof tally->looked_ns);
}
