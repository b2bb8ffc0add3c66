#include "collect/batch.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"

struct batch_target {
    uint64_t address;
    uint32_t frame;
};

static const char *const markers[PATH_FIRST_FREE] = {
    [PATH_TRUNCATED] = "[truncated]",   [PATH_BLOCKED] = "[blocked]", [PATH_UNSAMPLED] = "[unsampled]",
    [PATH_AGENT] = "[emberline]",       [PATH_EXEC] = "[exec]",       [PATH_KERNEL] = "[kernel]",
    [PATH_ANY_CALLER] = "[any caller]",
};

static bool is_under_eighths(const struct batch *batch, size_t eighths)
{
    size_t used_bytes = batch->owned_bytes + table_bytes(&batch->frames) + table_bytes(&batch->paths) +
                        table_bytes(&batch->cells) + table_bytes(&batch->buckets) +
                        table_bytes(&batch->amounts) + table_bytes(&batch->values) +
                        table_bytes(&batch->live.rows);
    return used_bytes < batch->limit_bytes / 8 * eighths;
}

/* Priorities are refused in the same order as in a trie. The number of series bounds PRIORITY_THREAD. */
static bool has_room(const struct batch *batch, enum priority priority)
{
    static const size_t eighths[] = {[PRIORITY_PATH] = 6, [PRIORITY_DETAIL] = 7, [PRIORITY_FUNCTION] = 8};
    return priority == PRIORITY_THREAD || is_under_eighths(batch, eighths[priority]);
}

/* Instructions, which multiply paths, and wide summaries are the first things to go. */
static bool has_room_for_extras(const struct batch *batch)
{
    return is_under_eighths(batch, 3);
}

/* Returns the row, or NULL if there is no room for it. */
static void *find_or_add(struct batch *batch, struct table *table, uint64_t key, enum priority priority)
{
    uint32_t number = table_find(table, key);
    if (number == TABLE_NONE && has_room(batch, priority))
        number = table_add(table, key);
    return number == TABLE_NONE ? NULL : table_row(table, number);
}

/* However a host chooses its names, frames of two kinds never share a key. */
static uint64_t frame_key(const struct batch_frame *frame)
{
    const uint64_t code[] = {frame->module, frame->offset, frame->pc};
    uint64_t hash =
        frame->name ? XXH3_64bits(frame->name, strlen(frame->name)) : XXH3_64bits(code, sizeof code);
    return hash << 3 | frame->kind;
}

/* Copies the name, if it has one. */
static uint32_t frame_of(struct batch *batch, struct batch_frame frame, enum priority priority)
{
    frame.key = frame_key(&frame);
    uint32_t number = table_find(&batch->frames, frame.key);
    if (number != TABLE_NONE || !has_room(batch, priority))
        return number;

    if ((frame.owns_name = frame.name) && !(frame.name = strdup(frame.name)))
        return TABLE_NONE;
    if ((number = table_add(&batch->frames, frame.key)) == TABLE_NONE) {
        free(frame.name);
        return TABLE_NONE;
    }
    batch->owned_bytes += frame.name ? strlen(frame.name) + 1 : 0;
    *(struct batch_frame *)table_row(&batch->frames, number) = frame;
    return number;
}

static struct batch_frame named(Ember__FrameKind kind, const char *name)
{
    return (struct batch_frame){.kind = kind, .name = (char *)name};
}

/* Offsets are in the module; `pc` may be 0. */
static struct batch_frame code(const struct batch *batch, Ember__FrameKind kind, uint32_t module,
                               uint64_t function, uint64_t pc)
{
    uint64_t first = module ? modules_get(batch->modules, module)->image.first_address : 0;
    return (struct batch_frame){
        .kind = kind, .module = module, .offset = first + function, .pc = pc && module ? first + pc : 0};
}

static struct batch_frame unwound(const struct batch *batch, struct location location, bool keeps_pc)
{
    if (!location.image)
        return named(EMBER__FRAME_KIND__FRAME_KIND_MARKER,
                     location_equals(location, LOCATION_HOOK)     ? markers[PATH_AGENT]
                     : location_equals(location, LOCATION_KERNEL) ? markers[PATH_KERNEL]
                                                                  : "[unknown]");
    return code(batch, EMBER__FRAME_KIND__FRAME_KIND_CODE, location.image, location.function,
                keeps_pc ? location.pc : 0);
}

static struct batch_frame counted(const struct batch *batch, const struct node_site *site, uint32_t pc)
{
    if (site->kind == SITE_SCOPE)
        return named(EMBER__FRAME_KIND__FRAME_KIND_SCOPE, site->name);
    return code(batch, EMBER__FRAME_KIND__FRAME_KIND_COUNTED, site->module,
                site->module ? site->offset : site->id, pc);
}

static struct batch_frame located(const struct batch *batch, const struct node_site *site)
{
    /* As for any caller, the address is inside the call. */
    return code(batch, EMBER__FRAME_KIND__FRAME_KIND_SITE, site->module,
                site->module ? site->function_offset : site->id - 1, site->offset - 1);
}

static struct batch_frame target(const struct batch *batch, struct mapping mapping, uintptr_t address)
{
    return code(batch, EMBER__FRAME_KIND__FRAME_KIND_CODE, mapping.image, address - mapping.start, 0);
}

/* Returns PATH_EMPTY if there is no room. */
static uint32_t extend(struct batch *batch, uint32_t parent, uint32_t frame, enum priority priority)
{
    uint64_t depth = parent ? 1 + (batch_path_key(batch, parent) >> (PATH_PARENT_BITS + PATH_FRAME_BITS)) : 0;
    if (frame >> PATH_FRAME_BITS || depth >> PATH_DEPTH_BITS || (batch->paths.count + 2) >> PATH_PARENT_BITS)
        return PATH_EMPTY;
    uint64_t key = (depth << PATH_PARENT_BITS | parent) << PATH_FRAME_BITS | frame;
    struct batch_path *row = find_or_add(batch, &batch->paths, key, priority);
    return row ? (uint32_t)(row - (struct batch_path *)batch->paths.rows) + 1 : PATH_EMPTY;
}

static bool is_truncated(const struct batch *batch, uint32_t path)
{
    return path == PATH_TRUNCATED || (path != PATH_EMPTY && batch_path_parent(batch, path) == PATH_TRUNCATED);
}

static uint32_t truncated_path(struct batch *batch, uint32_t frame)
{
    uint32_t path = extend(batch, PATH_TRUNCATED, frame, PRIORITY_FUNCTION);
    return path ? path : PATH_TRUNCATED;
}

uint32_t batch_counted_path(struct batch *batch, uint32_t parent, const struct node_site *site)
{
    uint32_t frame = frame_of(batch, counted(batch, site, 0), PRIORITY_FUNCTION);
    uint32_t path = is_truncated(batch, parent) ? PATH_EMPTY : extend(batch, parent, frame, PRIORITY_PATH);
    return path ? path : truncated_path(batch, frame);
}

static uint32_t extend_by(struct batch *batch, uint32_t parent, struct batch_frame frame)
{
    return extend(batch, parent, frame_of(batch, frame, PRIORITY_PATH), PRIORITY_PATH);
}

uint32_t batch_running_path(struct batch *batch, uint32_t path, const struct node_site *site,
                            struct location location)
{
    if (site->kind != SITE_FUNCTION || site->module != location.image || path < PATH_FIRST_FREE ||
        !has_room_for_extras(batch))
        return path;
    uint32_t running = extend_by(batch, batch_path_parent(batch, path), counted(batch, site, location.pc));
    return running ? running : path;
}

uint32_t batch_flat_path(struct batch *batch, uint32_t module, uint32_t function)
{
    return batch_counted_path(
        batch, PATH_ANY_CALLER,
        &(struct node_site){.kind = SITE_FUNCTION, .module = module, .offset = function});
}

uint32_t batch_code_path(struct batch *batch, uint32_t parent, struct location location, bool is_watched)
{
    struct batch_frame frame = unwound(batch, location, has_room_for_extras(batch));
    frame.kind = is_watched ? EMBER__FRAME_KIND__FRAME_KIND_WATCHED : frame.kind;
    return extend_by(batch, parent, frame);
}

uint32_t batch_scope_path(struct batch *batch, uint32_t parent, const char *name)
{
    return extend_by(batch, parent, named(EMBER__FRAME_KIND__FRAME_KIND_CODE, name));
}

uint32_t batch_marker_path(struct batch *batch, uint32_t parent, uint32_t marker)
{
    return extend(batch, parent, batch_path_frame(batch, marker), PRIORITY_PATH);
}

uint32_t batch_copy_path(struct batch *batch, const struct batch *from, uint32_t path, uint32_t *copies)
{
    if (path < PATH_FIRST_FREE || copies[path])
        return path < PATH_FIRST_FREE ? path : copies[path];
    uint32_t parent = batch_copy_path(batch, from, batch_path_parent(from, path), copies);
    struct batch_frame frame = *(struct batch_frame *)table_row(&from->frames, batch_path_frame(from, path));
    /* Code is named afresh for each upload. */
    frame.name = frame.module ? NULL : frame.name;
    uint32_t number = frame_of(batch, frame, PRIORITY_FUNCTION),
             copy = extend(batch, parent, number, PRIORITY_PATH);
    batch->has_cut_paths |= !copy;
    return copies[path] = copy ? copy : truncated_path(batch, number);
}

uint32_t batch_truncated_code_path(struct batch *batch, struct location innermost)
{
    batch->has_cut_paths = true;
    return truncated_path(batch, frame_of(batch, unwound(batch, innermost, false), PRIORITY_FUNCTION));
}

static uint64_t cell_key(uint32_t series, uint32_t path)
{
    return (uint64_t)series << BATCH_SERIES_SHIFT | (uint64_t)path << LATENCY_BUCKET_BITS;
}

static struct batch_cell *find_cell(struct batch *batch, uint32_t series, uint32_t path,
                                    enum priority priority)
{
    return find_or_add(batch, &batch->cells, cell_key(series, path), priority);
}

struct batch_cell *batch_cell(struct batch *batch, uint32_t series, uint32_t path)
{
    struct batch_cell *cell =
        find_cell(batch, series, path, path < PATH_FIRST_FREE ? PRIORITY_THREAD : PRIORITY_DETAIL);
    if (cell)
        return cell;
    batch->has_cut_paths = true;
    cell = find_cell(batch, series, truncated_path(batch, batch_path_frame(batch, path)), PRIORITY_FUNCTION);
    if (!cell)
        cell = find_cell(batch, series, PATH_TRUNCATED, PRIORITY_THREAD);
    /* The last resort, should malloc fail, was made with the batch. */
    return cell ? cell : find_cell(batch, SERIES_OTHER, PATH_TRUNCATED, PRIORITY_THREAD);
}

static struct batch_series *series_at(const struct batch *batch, uint32_t number)
{
    return table_row(&batch->series, number);
}

uint32_t batch_series(struct batch *batch, const char *thread)
{
    uint64_t key = XXH3_64bits(thread, strlen(thread));
    uint32_t number = table_find(&batch->series, key);
    if (number != TABLE_NONE)
        return number;
    if (batch->names == BATCH_MAX_NAMES || (number = table_add(&batch->series, key)) == TABLE_NONE)
        return SERIES_OTHER;
    struct batch_series *series = series_at(batch, number);
    memcpy(series->thread, thread, strnlen(thread, sizeof series->thread - 1));
    series->unlabelled = number;
    batch->names++;
    return number;
}

/* Returns TABLE_NONE if it is new and there are `limit` labelled series already. */
static uint32_t find_labelled(struct batch *batch, uint32_t unlabelled, label_set labels, uint32_t limit)
{
    uint64_t key = XXH3_64bits_withSeed(&labels, sizeof labels, 1 + unlabelled);
    uint32_t number = table_find(&batch->series, key);
    if (number != TABLE_NONE || batch->series.count - batch->names >= limit ||
        (number = table_add(&batch->series, key)) == TABLE_NONE)
        return number;
    struct batch_series *series = series_at(batch, number);
    memcpy(series->thread, series_at(batch, unlabelled)->thread, sizeof series->thread);
    series->labels = labels;
    series->unlabelled = unlabelled;
    return number;
}

uint32_t batch_labelled_series(struct batch *batch, uint32_t series, label_set labels)
{
    const uint32_t most = (1U << (64 - BATCH_SERIES_SHIFT)) - BATCH_MAX_NAMES;
    uint32_t number = labels ? find_labelled(batch, series, labels, BATCH_MAX_LABELLED) : series;
    if (number == TABLE_NONE)
        number = find_labelled(batch, series, labels_overflowed(labels), most);
    return number == TABLE_NONE ? series : number;
}

struct batch *batch_create(const struct modules *modules, size_t limit_bytes)
{
    /* Nodes may still hold the serial numbers of another collector. */
    static uint32_t last_serial;
    last_serial = last_serial ? last_serial : (uint32_t)clock_now_ns() >> 1;
    struct batch *batch = malloc(sizeof *batch);
    if (!batch)
        return NULL;
    *batch = (struct batch){
        .serial = ++last_serial,
        .modules = modules,
        .limit_bytes = limit_bytes,
        .frames = TABLE_OF(struct batch_frame),
        .paths = TABLE_OF(struct batch_path),
        .series = TABLE_OF(struct batch_series),
        .cells = TABLE_OF(struct batch_cell),
        .buckets = TABLE_OF(struct batch_bucket),
        .amounts = TABLE_OF(struct batch_amount),
        .live = LIVE_ALLOCATIONS_EMPTY,
        .values = TABLE_OF(struct batch_value),
        .targets = TABLE_OF(struct batch_target),
        .health = EMBER__HEALTH__INIT,
    };

    bool is_whole = true;
    for (uint32_t path = PATH_TRUNCATED; path < PATH_FIRST_FREE; path++) {
        uint32_t frame =
            frame_of(batch, named(EMBER__FRAME_KIND__FRAME_KIND_MARKER, markers[path]), PRIORITY_THREAD);
        is_whole &= extend(batch, PATH_EMPTY, frame, PRIORITY_THREAD) == path;
    }
    batch_series(batch, "[other]");
    if (is_whole && batch->series.count && find_cell(batch, SERIES_OTHER, PATH_TRUNCATED, PRIORITY_THREAD))
        return batch;
    batch_destroy(batch);
    return NULL;
}

void batch_destroy(struct batch *batch)
{
    if (!batch)
        return;
    TABLE_EACH (struct batch_frame, frame, &batch->frames)
        if (frame->owns_name)
            free(frame->name);
    TABLE_EACH (struct batch_value, value, &batch->values) {
        free(value->name);
        free(value->summary);
    }
    struct table *tables[] = {&batch->frames,    &batch->paths,   &batch->series,
                              &batch->cells,     &batch->buckets, &batch->amounts,
                              &batch->live.rows, &batch->values,  &batch->targets};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        table_deinit(tables[i]);
    free(batch);
}

void batch_add_latency(struct batch *batch, const struct batch_cell *cell, uint32_t bucket, uint64_t weight)
{
    enum priority priority =
        is_truncated(batch, batch_key_path(cell->key)) ? PRIORITY_FUNCTION : PRIORITY_DETAIL;
    struct batch_bucket *row = find_or_add(batch, &batch->buckets, cell->key | bucket, priority);
    if (row)
        row->weight += weight;
    else
        batch->health.lost_timings++;
}

static bool add_amount(struct batch *batch, uint64_t key, struct estimate amount, enum priority priority)
{
    struct batch_amount *row = find_or_add(batch, &batch->amounts, key, priority);
    if (row)
        estimate_add(&row->sum, amount);
    return row;
}

void batch_add_amount(struct batch *batch, uint32_t series, uint32_t path, enum metric metric,
                      struct estimate amount)
{
    if (add_amount(batch, cell_key(series, path) | metric, amount,
                   path < PATH_FIRST_FREE ? PRIORITY_THREAD : PRIORITY_DETAIL))
        return;
    batch->has_cut_paths = true;
    if (!add_amount(batch, cell_key(series, PATH_TRUNCATED) | metric, amount, PRIORITY_THREAD))
        batch->health.lost_values++;
}

void batch_add_uncounted(struct batch *batch, uint32_t module, uint32_t function, uint64_t time_ns)
{
    uint32_t series = batch_series(batch, AGENT_SERIES_NAME);
    uint32_t path =
        extend(batch, PATH_EMPTY,
               frame_of(batch, code(batch, EMBER__FRAME_KIND__FRAME_KIND_CODE, module, function, 0),
                        PRIORITY_THREAD),
               PRIORITY_THREAD);
    if (!path || !add_amount(batch, cell_key(series, path) | METRIC_UNCOUNTED,
                             (struct estimate){.value = time_ns}, PRIORITY_THREAD))
        batch->health.lost_values++;
}

/* `site` has all but a key and a summary, and borrows its name. */
static struct batch_value *find_value(struct batch *batch, uint32_t series, struct batch_value site,
                                      enum priority priority)
{
    uint64_t seed = (uint64_t)site.path << 8 | site.kind;
    uint64_t hash = site.name ? XXH3_64bits_withSeed(site.name, strlen(site.name), seed)
                              : XXH3_64bits_withSeed(&site.location, sizeof site.location, seed);
    site.key = (uint64_t)series << BATCH_SERIES_SHIFT | hash >> (64 - BATCH_SERIES_SHIFT);
    uint32_t number = table_find(&batch->values, site.key);
    if (number != TABLE_NONE)
        return table_row(&batch->values, number);
    if (!has_room(batch, priority) || (site.name && !(site.name = strdup(site.name))))
        return NULL;

    bool has_texts = site.kind == SITE_TEXT;
    void *memory = malloc(summary_bytes(SUMMARY_SMALL, has_texts));
    if (!memory || (number = table_add(&batch->values, site.key)) == TABLE_NONE) {
        free(site.name);
        free(memory);
        return NULL;
    }
    batch->owned_bytes += (site.name ? strlen(site.name) + 1 : 0) + summary_bytes(SUMMARY_SMALL, has_texts);
    site.summary = summary_init(memory, SUMMARY_SMALL, has_texts);
    return memcpy(table_row(&batch->values, number), &site, sizeof site);
}

static bool enlarge_value(struct batch *batch, struct batch_value *value, unsigned capacity)
{
    bool has_texts = value->summary->has_texts;
    enum priority priority = site_is_automatic(value->kind) ? PRIORITY_PATH : PRIORITY_FUNCTION;
    void *memory = has_room(batch, priority) ? malloc(summary_bytes(capacity, has_texts)) : NULL;
    if (!memory)
        return false;
    batch->owned_bytes +=
        summary_bytes(capacity, has_texts) - summary_bytes(value->summary->capacity, has_texts);
    summary_merge(summary_init(memory, capacity, has_texts), value->summary);
    free(value->summary);
    value->summary = memory;
    return true;
}

static struct batch_value *value_of(struct batch *batch, uint32_t series, uint32_t path,
                                    const struct node_site *site)
{
    struct batch_value wanted = {.kind = site->kind, .path = path};
    if (!site_is_automatic(site->kind))
        wanted.name = (char *)site->name;
    else if (!(wanted.location = frame_of(batch, located(batch, site), PRIORITY_FUNCTION) + 1))
        return NULL;
    struct batch_value *value = find_value(batch, series, wanted, PRIORITY_DETAIL);
    wanted.path = PATH_TRUNCATED;
    value = value ? value : find_value(batch, series, wanted, PRIORITY_FUNCTION);
    /* Two sites could have been made to have one key. */
    return value && value->kind == site->kind ? value : NULL;
}

void batch_add_values(struct batch *batch, uint32_t series, uint32_t path, const struct node_site *site,
                      const struct summary *summary)
{
    struct batch_value *value = value_of(batch, series, path, site);
    batch->has_targets |= site_has_targets(site->kind);
    if (!value) {
        batch->health.lost_values += summary->total;
        return;
    }
    if (summary->size > SUMMARY_LARGE && value->summary->capacity != SUMMARY_WIDE &&
        has_room_for_extras(batch))
        enlarge_value(batch, value, SUMMARY_WIDE);
    if (summary_fits(value->summary, summary) || enlarge_value(batch, value, SUMMARY_LARGE))
        summary_merge(value->summary, summary);
    else
        summary_add_unknown(value->summary, summary->total);
}

void batch_add_time(struct batch *batch, uint32_t series, enum pooled kind, uint64_t time_ns)
{
    series_at(batch, series)->unattributed[kind].left_ns += time_ns;
}

void batch_add_unsampled_thread(struct batch *batch, uint32_t series, uint64_t cpu_ns, uint64_t wall_ns)
{
    batch_add_time(batch, series, POOLED_CPU, cpu_ns);
    batch_add_time(batch, series, POOLED_RUNNING, MIN(cpu_ns, wall_ns));
    if (wall_ns > cpu_ns)
        batch_cell(batch, series, PATH_UNSAMPLED)->metrics[METRIC_WALL] += wall_ns - cpu_ns;
}

static struct time_share *share_for(const struct batch *batch, const struct batch_cell *cell,
                                    enum pooled kind)
{
    return &series_at(batch, series_at(batch, batch_key_series(cell->key))->unlabelled)->unattributed[kind];
}

static uint64_t weight_of(const struct batch_cell *cell, enum pooled kind)
{
    return kind == POOLED_ASLEEP ? cell->asleep_samples : cell->samples;
}

static void attribute(struct batch *batch, enum pooled kind)
{
    enum metric clock = kind == POOLED_CPU ? METRIC_CPU : METRIC_WALL;
    TABLE_EACH (struct batch_cell, cell, &batch->cells)
        if (weight_of(cell, kind))
            share_for(batch, cell, kind)->weight += weight_of(cell, kind);
    TABLE_EACH (struct batch_cell, cell, &batch->cells)
        if (weight_of(cell, kind))
            cell->metrics[clock] += time_share_take(share_for(batch, cell, kind), weight_of(cell, kind));

    for (uint32_t number = 0; number < batch->series.count; number++) {
        struct time_share *share = &series_at(batch, number)->unattributed[kind];
        if (share->left_ns)
            batch_cell(batch, number, PATH_UNSAMPLED)->metrics[clock] += share->left_ns;
        share->left_ns = 0;
    }
}

void batch_attribute_time(struct batch *batch)
{
    for (enum pooled kind = 0; kind < POOLED_KINDS; kind++)
        attribute(batch, kind);
    TABLE_EACH (struct batch_cell, cell, &batch->cells)
        cell->samples = cell->asleep_samples = 0;
}

uint32_t batch_target_frame(const struct batch *batch, uintptr_t address)
{
    return ((struct batch_target *)table_row(&batch->targets, table_find(&batch->targets, address)))->frame;
}

/* Resolved once, since a library may come or go before the batch is encoded. */
static bool add_target(struct batch *batch, uintptr_t address,
                       struct mapping (*locate)(struct process *, uintptr_t), struct process *process)
{
    if (table_find(&batch->targets, address) != TABLE_NONE)
        return true;
    uint32_t frame = frame_of(batch, target(batch, locate(process, address), address), PRIORITY_THREAD);
    struct batch_target *row = frame == TABLE_NONE ? NULL : table_find_or_add(&batch->targets, address);
    if (row)
        row->frame = frame;
    return row;
}

bool batch_finish(struct batch *batch, struct mapping (*locate)(struct process *, uintptr_t),
                  struct process *process)
{
    table_sort(&batch->cells);
    table_sort(&batch->buckets);
    table_sort(&batch->amounts);
    table_sort(&batch->values);

    batch->health.truncated_calls = 0;
    TABLE_EACH (struct batch_cell, cell, &batch->cells)
        if (is_truncated(batch, batch_key_path(cell->key)))
            batch->health.truncated_calls += cell->metrics[METRIC_CALLS];

    TABLE_EACH (struct batch_value, value, &batch->values)
        for (unsigned i = 0; site_has_targets(value->kind) && i < value->summary->size; i++)
            if (!add_target(batch, value->summary->entries[i].value, locate, process))
                return false;
    return true;
}
