#include "collect/thread_profile.h"

#include <stdlib.h>
#include <string.h>

#include "base/sanitizer.h"
#include "base/warning.h"
#include "collect/governor.h"
#include "collect/nodes.h"
#include "collect/sample_reader.h"
#include "sources/cpu/cpu_timer.h"

struct cached_frame {
    struct location location;
    uint32_t parent, path; /* the path is PATH_EMPTY until it is known */
};

/* The last stack of some kind, with the path that each frame had. */
struct stack_cache {
    struct cached_frame *frames;
    uint32_t depth, capacity, batch_serial, watch_serial;
};

struct profile_row {
    uint64_t key;
    label_set labels;
    uint32_t path;
    uint64_t cpu_ns, asleep_ns;
    struct estimate allocated_bytes, allocated_objects;
};

struct thread_profile {
    size_t accounted_bytes;        /* in its process's profile_bytes */
    uint64_t wall_ns[WALL_STATES]; /* the weight of wall samples; asleep means in last_asleep */
    struct sample *last_asleep;    /* its frames are in `asleep` */
    struct table rows;
    struct live_allocations live;
    struct stack_cache queued, outside,
        asleep; /* the recorder's samples, and the collector's own two kinds */
};

#define EMPTY_PROFILE                                                                                        \
    ((struct thread_profile){.rows = TABLE_OF(struct profile_row), .live = LIVE_ALLOCATIONS_EMPTY})

/* Returns NULL if there is no memory. */
static struct thread_profile *profile_of(struct thread *thread)
{
    if (!thread->profile && (thread->profile = malloc(sizeof *thread->profile)))
        *thread->profile = EMPTY_PROFILE;
    return thread->profile;
}

void thread_profile_destroy(struct thread *thread)
{
    struct thread_profile *profile = thread->profile;
    if (!profile)
        return;
    thread->process->profile_bytes -= profile->accounted_bytes;
    table_deinit(&profile->rows);
    table_deinit(&profile->live.rows);
    free(profile->queued.frames);
    free(profile->outside.frames);
    free(profile->asleep.frames);
    free(profile->last_asleep);
    free(profile);
}

/* False if there is no memory, now or when an earlier sample that this one builds on came. */
static bool cache_follow(struct stack_cache *cache, const struct sample *sample)
{
    if (sample->depth > cache->capacity) {
        uint32_t capacity = roundup(sample->depth, 16U);
        struct cached_frame *frames = realloc(cache->frames, capacity * sizeof *frames);
        cache->frames = frames ? frames : cache->frames;
        cache->capacity = frames ? capacity : cache->capacity;
    }
    if (sample->shared > cache->depth || sample->depth > cache->capacity) {
        cache->depth = MIN(cache->depth, sample->shared);
        return false;
    }
    const struct location *location = sample_locations(sample);
    for (uint32_t depth = sample->shared; depth < sample->depth; depth++, location++)
        if (depth >= cache->depth || !location_equals(cache->frames[depth].location, *location))
            cache->frames[depth] = (struct cached_frame){.location = *location};
    cache->depth = sample->depth;
    return true;
}

/* Each of these returns PATH_EMPTY if the batch has no room. */

static bool is_heap_shim(struct process *process, uint32_t module)
{
    const struct shared *shared = process->view.shared;
    return shared && module && module == process_module(process, LOAD_RELAXED(shared->heap_shim));
}

static uint32_t extend_by_frame(struct process *process, uint32_t parent, struct stack_cache *cache,
                                uint32_t depth)
{
    struct cached_frame *frame = &cache->frames[depth];
    /* Above the allocator's own frame, the shim's would only name the same call twice. */
    if (parent && depth + 1 < cache->depth && is_heap_shim(process, frame->location.image))
        return parent;
    if (frame->path == PATH_EMPTY || frame->parent != parent) {
        frame->parent = parent;
        frame->path = batch_code_path(process->batch, parent, frame->location,
                                      governor_watches(process->governor, frame->location));
    }
    return frame->path;
}

static uint32_t path_below_calls(struct process *process, struct stack_cache *cache,
                                 const struct sample *sample)
{
    struct node *node = VIEW_OF(&process->view, sample->anchors[0].node);
    bool has_own_frame =
        sample->is_whole && cache->depth && !location_equals(cache->frames[0].location, LOCATION_HOOK);
    uint32_t path = nodes_path(process, node);
    struct node_site site;
    if (has_own_frame && nodes_read_site(process, node, &site))
        path = batch_running_path(process->batch, path, &site, cache->frames[0].location);
    if (!sample->is_whole)
        path = batch_marker_path(process->batch, path, sample->is_blocked ? PATH_BLOCKED : PATH_TRUNCATED);
    for (uint32_t depth = has_own_frame; path && depth < cache->depth; depth++)
        path = extend_by_frame(process, path, cache, depth);
    return path;
}

static uint32_t path_among_scopes(struct process *process, struct stack_cache *cache,
                                  const struct sample *sample)
{
    const struct anchor *anchor = sample->anchors, *end = anchor + sample->anchor_count;
    uint32_t path = sample->is_whole || sample->is_blocked ? PATH_EMPTY : PATH_TRUNCATED;
    for (uint32_t depth = 0;; depth++) {
        for (struct node_site site; anchor < end && anchor->depth == depth; anchor++)
            if (nodes_read_site(process, VIEW_OF(&process->view, anchor->node), &site) &&
                site.kind == SITE_SCOPE && !(path = batch_scope_path(process->batch, path, site.name)))
                return PATH_EMPTY;
        if (depth == cache->depth)
            return sample->is_blocked ? batch_marker_path(process->batch, path, PATH_BLOCKED) : path;
        if (!(path = extend_by_frame(process, path, cache, depth)))
            return PATH_EMPTY;
    }
}

static uint32_t path_of(struct process *process, struct stack_cache *cache, const struct sample *sample)
{
    struct batch *batch = process->batch;
    for (unsigned i = 0; i < sample->anchor_count; i++)
        SANITIZER_ACQUIRE(sample->anchors[i].node);
    if (cache->batch_serial != batch->serial ||
        cache->watch_serial != governor_watch_serial(process->governor)) {
        cache->watch_serial = governor_watch_serial(process->governor);
        cache->batch_serial = batch->serial;
        for (uint32_t depth = 0; depth < cache->depth; depth++)
            cache->frames[depth].path = PATH_EMPTY;
    }
    uint32_t path = (sample->follows_calls ? path_below_calls : path_among_scopes)(process, cache, sample);
    if (path || !cache->depth)
        return path ? path : PATH_TRUNCATED;
    return batch_truncated_code_path(batch, cache->frames[cache->depth - 1].location);
}

/* Returns NULL if there is no memory. The clocks' totals still stand. */
static struct profile_row *row_for(struct thread_profile *profile, label_set labels, uint32_t path)
{
    uint64_t seed = labels, key = random_next(&seed) ^ path;
    struct profile_row *row = table_find_or_add(&profile->rows, key);
    if (row) {
        row->labels = labels;
        row->path = path;
    }
    return row;
}

static void add_sample(struct thread *thread, struct stack_cache *cache, const struct sample *sample,
                       uint64_t weight_ns)
{
    struct thread_profile *profile = thread->profile;
    struct batch *batch = thread->process->batch;
    bool is_followed = cache_follow(cache, sample);
    thread->sampled_ns += weight_ns;
    if (!batch || (!weight_ns && sample->weight_ns))
        return;
    batch->health.cpu_samples += !sample->is_allocation;
    uint32_t path = is_followed ? path_of(thread->process, cache, sample) : PATH_UNSAMPLED;
    if (is_followed && weight_ns && cache->depth)
        governor_note_sample(thread->process->governor, &cache->frames->location, sizeof *cache->frames,
                             cache->depth, weight_ns);
    struct profile_row *row = row_for(profile, sample->labels, path);
    if (!row) {
        batch->health.lost_values += sample->is_allocation;
    } else if (sample->is_allocation) {
        const struct allocation *block = sample_allocation(sample);
        live_allocations_find_table(batch, &thread->process->view);
        estimate_add(&row->allocated_bytes, estimate_of_sample(block->bytes, block->size));
        estimate_add(&row->allocated_objects, estimate_of_sample(block->objects, 1));
        live_allocations_add(&profile->live, (struct live_allocation){*block, row->labels, .path = path},
                             batch);
    } else {
        row->cpu_ns += weight_ns;
    }
}

static void add_unsampled_cpu(struct thread_profile *profile, uint64_t weight_ns)
{
    struct profile_row *row = weight_ns ? row_for(profile, 0, PATH_UNSAMPLED) : NULL;
    if (row)
        row->cpu_ns += weight_ns;
}

static void read_dropped(struct thread *thread)
{
    uint64_t dropped_ns = READ_AND_ZERO(thread->shared->queue.dropped_ns);
    dropped_ns = MIN(dropped_ns, process_most_thread_ns(thread->process));
    if (dropped_ns)
        warning_post(WARNING_THREADS,
                     "there is no memory to sample some threads, whose CPU time is shown as [unsampled]. "
                     "To sample them, raise EMBERLINE_MEMORY");
    thread->sampled_ns += dropped_ns;
    add_unsampled_cpu(thread->profile, dropped_ns);
}

/* A sample that has been held up stands for all the time since the last, of which some has been sampled from
 * outside. */
static uint64_t weigh_queued(struct thread *thread, const struct sample *sample)
{
    if (sample->is_allocation)
        return 0;
    uint64_t taken_ns =
        thread_prefers_outside_samples(thread) ? sample->weight_ns : thread->outside.stood_in_ns;
    thread->outside.stood_in_ns = thread->silent_ns = 0;
    thread->has_been_heard = true;
    return sample->weight_ns - MIN(taken_ns, sample->weight_ns);
}

/* A recorder frees samples as they are read, so its own limit is none on these. */
static void account_for_memory(struct thread *thread)
{
    struct thread_profile *profile = thread->profile;
    struct process *process = thread->process;
    size_t bytes = table_bytes(&profile->rows) + table_bytes(&profile->live.rows) +
                   profile->queued.capacity * sizeof *profile->queued.frames;
    process->profile_bytes += bytes - profile->accounted_bytes;
    profile->accounted_bytes = bytes;
    if (process->profile_bytes > process->most_memory_bytes)
        view_note_trouble(&process->view, VIEW_TOO_LARGE);
}

void thread_profile_read_queue(struct thread *thread)
{
    /* Each sample's stack builds on the last one's, so skipping one would cost the later ones theirs. */
    if (!sample_reader_has_work(thread) || !profile_of(thread))
        return;
    struct sample_reader reader;
    sample_reader_init(&reader, thread);
    for (const struct sample *sample; (sample = sample_reader_next(&reader));) {
        add_sample(thread, &thread->profile->queued, sample, weigh_queued(thread, sample));
        account_for_memory(thread);
    }
    read_dropped(thread);
}

void thread_profile_empty_queue(struct thread *thread)
{
    thread_profile_read_queue(thread);
    if (thread->profile || !sample_reader_has_work(thread))
        return;
    struct sample_reader reader;
    sample_reader_init(&reader, thread);
    for (const struct sample *sample; (sample = sample_reader_next(&reader));)
        if (thread->process->batch)
            thread->process->batch->health.lost_values += sample->is_allocation;
}

void thread_profile_add_sample(struct thread *thread, const struct sample *sample)
{
    thread->outside.sampled_ns += sample->weight_ns;
    thread->outside.stood_in_ns += sample->weight_ns;
    if (profile_of(thread))
        add_sample(thread, &thread->profile->outside, sample, sample->weight_ns);
}

void thread_profile_add_wall_time(struct thread *thread, const uint64_t weights_ns[WALL_STATES])
{
    for (enum wall_state state = 0; state < WALL_STATES; state++)
        if (weights_ns[state] && profile_of(thread))
            thread->profile->wall_ns[state] += weights_ns[state];
}

static void assign_time_asleep(struct thread_profile *profile, struct process *process)
{
    uint64_t weight_ns = profile->wall_ns[WALL_ASLEEP];
    const struct sample *sample = process->batch && weight_ns ? profile->last_asleep : NULL;
    struct profile_row *row =
        sample ? row_for(profile, sample->labels, path_of(process, &profile->asleep, sample)) : NULL;
    *(row ? &row->asleep_ns : &profile->wall_ns[WALL_UNKNOWN]) += weight_ns;
    profile->wall_ns[WALL_ASLEEP] = 0;
}

bool thread_profile_set_sleeping_stack(struct thread *thread, const struct sample *sample)
{
    struct thread_profile *profile = sample ? profile_of(thread) : thread->profile;
    if (!profile)
        return false;
    assign_time_asleep(profile, thread->process);
    free(profile->last_asleep);
    size_t bytes =
        sample && cache_follow(&profile->asleep, sample) ? SAMPLE_BYTES(sample->anchor_count, 0) : 0;
    profile->last_asleep = bytes ? malloc(bytes) : NULL;
    if (profile->last_asleep)
        memcpy(profile->last_asleep, sample, bytes);
    return profile->last_asleep;
}

static void flush_time(struct thread_profile *profile, const struct process *process,
                       const struct thread_time *time)
{
    struct batch *batch = process->batch;
    const uint32_t series = time->series;
    const uint64_t hidden_ns = MIN(time->hidden_ns, time->cpu_ns);
    const uint64_t cpu_ns = time->cpu_ns - hidden_ns, wall_ns = time->wall_ns;
    const uint64_t longest_gap_ns =
        time->is_unlike_others ? 0 : cpu_timer_longest_gap_ns(process->settings->period_ns);
    struct time_share cpu = {cpu_ns, 0}, asleep = {0};
    TABLE_EACH (struct profile_row, row, &profile->rows) {
        cpu.weight += row->cpu_ns;
        asleep.weight += row->asleep_ns;
    }
    /* The thread has had no timer, or its signal blocked, for some of the time. */
    if (cpu_ns > cpu.weight + longest_gap_ns) {
        add_unsampled_cpu(profile, cpu_ns - cpu.weight);
        cpu.weight = cpu_ns;
    }

    /* A running thread's stack cannot be read from outside, so that time goes where its CPU time does. */
    struct time_share sampled = {wall_ns, profile->wall_ns[WALL_RUNNING] + profile->wall_ns[WALL_UNKNOWN] +
                                              asleep.weight};
    uint64_t seen_running_ns = time_share_take(&sampled, profile->wall_ns[WALL_RUNNING]);
    struct time_share running = {MAX(MIN(time->cpu_ns, wall_ns), seen_running_ns), time->cpu_ns};
    asleep.left_ns = wall_ns - running.left_ns;
    if (hidden_ns) {
        struct batch_cell *cell = batch_cell(batch, series, PATH_KERNEL);
        cell->metrics[METRIC_CPU] += hidden_ns;
        cell->metrics[METRIC_WALL] += time_share_take(&running, hidden_ns);
    }
    running.weight = cpu.weight;

    /* Threads of one name that each ran too little to be sure of a sample pool their samples. */
    bool is_pooled = cpu_ns <= longest_gap_ns;
    TABLE_EACH (struct profile_row, row, &profile->rows) {
        if (!row->cpu_ns && !row->asleep_ns)
            continue;
        struct batch_cell *cell =
            batch_cell(batch, batch_labelled_series(batch, series, row->labels), row->path);
        uint64_t asleep_ns = time_share_take(&asleep, row->asleep_ns);
        cell->metrics[METRIC_WALL] += asleep_ns;
        cell->asleep_samples += time->is_in_crowd ? asleep_ns : 0;
        if (is_pooled) {
            cell->samples += row->cpu_ns;
        } else {
            cell->metrics[METRIC_CPU] += time_share_take(&cpu, row->cpu_ns);
            cell->metrics[METRIC_WALL] += time_share_take(&running, row->cpu_ns);
        }
    }
    batch_add_time(batch, series, POOLED_CPU, cpu.left_ns);
    batch_add_time(batch, series, POOLED_RUNNING, running.left_ns);
    if (time->is_in_crowd)
        batch_add_time(batch, series, POOLED_ASLEEP, asleep.left_ns);
    else if (asleep.left_ns)
        batch_cell(batch, series, PATH_UNSAMPLED)->metrics[METRIC_WALL] += asleep.left_ns;
}

static void flush_heap(struct thread_profile *profile, struct batch *batch, uint32_t series)
{
    TABLE_EACH (struct profile_row, row, &profile->rows) {
        if (!row->allocated_bytes.value)
            continue;
        uint32_t labelled = batch_labelled_series(batch, series, row->labels);
        batch_add_amount(batch, labelled, row->path, METRIC_ALLOC_SPACE, row->allocated_bytes);
        batch_add_amount(batch, labelled, row->path, METRIC_ALLOC_OBJECTS, row->allocated_objects);
    }
    TABLE_EACH (struct live_allocation, allocation, &profile->live.rows) {
        allocation->series = series;
        live_allocations_add(&batch->live, *allocation, batch);
    }
}

void thread_profile_flush(struct thread *thread, const struct thread_time *time)
{
    struct batch *batch = thread->process->batch;
    /* Most threads that come and go have had no sample of any kind. */
    if (!thread->profile && !time->hidden_ns && !time->is_unlike_others && time->cpu_ns < BRIEF_THREAD_NS &&
        !time->is_in_crowd) {
        if (batch)
            batch_add_unsampled_thread(batch, time->series, time->cpu_ns, time->wall_ns);
        return;
    }
    struct thread_profile none = EMPTY_PROFILE, *profile = thread->profile ? thread->profile : &none;
    assign_time_asleep(profile, thread->process);
    if (batch) {
        flush_time(profile, thread->process, time);
        flush_heap(profile, batch, time->series);
    }
    table_deinit(&profile->live.rows);
    profile->live = LIVE_ALLOCATIONS_EMPTY;
    table_deinit(&profile->rows);
    profile->rows = TABLE_OF(struct profile_row);
    memset(profile->wall_ns, 0, sizeof profile->wall_ns);
    if (thread->profile)
        account_for_memory(thread);
}
