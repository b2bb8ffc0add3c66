/* All threads' tries and samples, merged by thread name and labels, from one upload to the next. Only the
 * collector uses this.
 *
 * A batch has a memory limit, and meets it as a trie does: a path with no room goes under [truncated] by its
 * last frame, or else onto [truncated] itself. Totals stay exact. */
#pragma once

#include "collect/live_allocations.h"
#include "observe/modules.h"
#include "upload.pb-c.h"

#define AGENT_SERIES_NAME "emberline"

/* Paths that every batch has. */
enum {
    PATH_EMPTY,
    PATH_TRUNCATED,
    PATH_BLOCKED,    /* time asleep, with a stack that could not be read */
    PATH_UNSAMPLED,  /* time that no sample fell into */
    PATH_AGENT,      /* the collector's own time */
    PATH_EXEC,       /* the time that it took to start the program, before the recorder ran */
    PATH_KERNEL,     /* time in the kernel, where it allows no samples from outside */
    PATH_ANY_CALLER, /* calls that were counted with no path */
    PATH_FIRST_FREE,
};

enum {
    SERIES_OTHER, /* threads that are not registered, or past the limit on names */
    BATCH_MAX_NAMES = 256,
    BATCH_MAX_LABELLED = 2048, /* series; after that, labels' values are all [overflow] */
};

enum metric {
    METRIC_CPU,
    METRIC_WALL,
    METRIC_CALLS,
    METRIC_UNWINDS,
    METRIC_ALLOC_SPACE,
    METRIC_ALLOC_OBJECTS,
    METRIC_INUSE_SPACE,
    METRIC_INUSE_OBJECTS,
    METRIC_UNCOUNTED,
    METRIC_MISSED_CALLS,
    METRICS
};
/* Time that is divided among the threads of one name. */
enum pooled {
    POOLED_CPU,     /* like their CPU samples */
    POOLED_RUNNING, /* the same, as wall time */
    POOLED_ASLEEP,  /* like their time asleep */
    POOLED_KINDS
};

enum {
    CLOCKS = METRIC_WALL + 1,          /* the metrics that are shares of a clock */
    CELL_METRICS = METRIC_UNWINDS + 1, /* those that cells hold; the rest are few, and are amounts */
};

static inline bool metric_is_gauge(enum metric metric)
{
    return metric == METRIC_INUSE_SPACE || metric == METRIC_INUSE_OBJECTS;
}

/* A sum of samples, with an estimate of its variance. Both simply add up. */
struct estimate {
    uint64_t value;
    double variance;
};

/* Of one sample that stands for `weight` where there was `truth`. It is taken with a probability of their
 * ratio, so this variance is unbiased (Horvitz and Thompson), and 0 for a sample that stands for itself. */
static inline struct estimate estimate_of_sample(uint64_t weight, uint64_t truth)
{
    return (struct estimate){weight, (double)weight * (double)(weight - MIN(truth, weight))};
}

static inline void estimate_add(struct estimate *sum, struct estimate more)
{
    sum->value += more.value;
    sum->variance += more.variance;
}

/* Time being divided by weight. Each part takes its share of what is left, so none is lost in rounding. */
struct time_share {
    uint64_t left_ns, weight;
};

static inline uint64_t time_share_take(struct time_share *share, uint64_t weight)
{
    uint64_t taken_ns = share->weight ? (uint64_t)((__uint128_t)share->left_ns * weight / share->weight) : 0;
    share->left_ns -= taken_ns;
    share->weight -= weight;
    return taken_ns;
}

struct batch_frame {
    uint64_t key;
    Ember__FrameKind kind;
    uint32_t module;
    uint64_t offset, pc; /* as an upload has them */
    char *name;          /* code has none until it is named */
    bool owns_name;
};

/* Row i is path i + 1. */
struct batch_path {
    uint64_t key; /* its depth, parent and frame, from the top down */
};

/* These also keep a batch within the server's limits on depth and on paths. */
enum {
    PATH_FRAME_BITS = 26,
    PATH_PARENT_BITS = 24,
    PATH_DEPTH_BITS = 14,
};

struct batch_series {
    uint64_t key;
    char thread[16];
    label_set labels;
    uint32_t unlabelled; /* the series of the same threads that holds their unattributed time */
    struct time_share unattributed[POOLED_KINDS];
};

/* Keys of cells, buckets, amounts and values sort by series, and all but the last then by path. */
#define BATCH_SERIES_SHIFT 52

struct batch_cell {
    uint64_t key; /* series << BATCH_SERIES_SHIFT | path << LATENCY_BUCKET_BITS */
    uint64_t metrics[CELL_METRICS];
    uint64_t samples, asleep_samples; /* their weights, until pooled time is attributed to them */
    uint64_t timed, max_ns;
};

struct batch_bucket {
    uint64_t key; /* the cell's key | bucket */
    uint64_t weight;
};

struct batch_amount {
    uint64_t key; /* a cell's key | metric */
    struct estimate sum;
};

struct batch_value {
    uint64_t key;
    char *name; /* owned, as is the summary; NULL for an automatic site */
    enum site_kind kind;
    uint32_t path;
    uint32_t location; /* 1 + the frame of an automatic site */
    struct summary *summary;
};

struct batch {
    uint32_t serial; /* tells a node whether the path that it remembers is one of this batch */
    const struct modules *modules;
    size_t limit_bytes, owned_bytes;
    struct table frames, paths, series, cells, buckets, amounts, values, targets;
    struct live_allocations live;
    uint32_t names; /* of threads */
    uint64_t start_unix_ns, duration_ns;
    int64_t boot_date_ms;                /* at its start: see schema/sent.h */
    bool has_counts;                     /* without them, calls are unknown and not 0 */
    const struct live_table *live_table; /* the process's, if its heap is profiled */
    bool has_targets;                    /* values that are addresses in one process */
    uint64_t patched_calls, patches_ns;  /* how many of the calls were counted by patches, and at what cost */
    bool has_cut_paths;                  /* some sample's path found no room */
    Ember__Health health;
};

/* What a node of a trie stands for, in the collector's terms. */
struct node_site {
    enum site_kind kind;
    uint32_t module, offset, function_offset;
    uintptr_t id;
    char name[NODE_NAME_MAX + 1];
};

/* Returns NULL if there is no memory. */
struct batch *batch_create(const struct modules *modules, size_t limit_bytes);
void batch_destroy(struct batch *batch); /* accepts NULL */

/* The series of a thread's name, and that of the same threads under some labels. */
uint32_t batch_series(struct batch *batch, const char *thread);
uint32_t batch_labelled_series(struct batch *batch, uint32_t series, label_set labels);

/* Adds a function or scope to a path. With no room, the result is under [truncated]. */
uint32_t batch_counted_path(struct batch *batch, uint32_t parent, const struct node_site *site);

/* A path that ends in this site, with the instruction that it is at. A location's image is a module. */
uint32_t batch_running_path(struct batch *batch, uint32_t path, const struct node_site *site,
                            struct location location);

/* The path of a function alone under [any caller]. */
uint32_t batch_flat_path(struct batch *batch, uint32_t module, uint32_t function);

/* Each adds an uncounted frame, and returns PATH_EMPTY if there is no room. `marker` is the path of
 * that frame alone. */
uint32_t batch_code_path(struct batch *batch, uint32_t parent, struct location location, bool is_watched);
uint32_t batch_scope_path(struct batch *batch, uint32_t parent, const char *name);
uint32_t batch_marker_path(struct batch *batch, uint32_t parent, uint32_t marker);

/* The same path as one of another batch's. `copies` starts zeroed, with an element for each of those. */
uint32_t batch_copy_path(struct batch *batch, const struct batch *from, uint32_t path, uint32_t *copies);

/* For a sample whose path has found no room. */
uint32_t batch_truncated_code_path(struct batch *batch, struct location innermost);

/* The path must not be PATH_EMPTY. Valid until the next cell is asked for. */
struct batch_cell *batch_cell(struct batch *batch, uint32_t series, uint32_t path);

void batch_add_latency(struct batch *batch, const struct batch_cell *cell, uint32_t bucket, uint64_t weight);
void batch_add_amount(struct batch *batch, uint32_t series, uint32_t path, enum metric metric,
                      struct estimate amount);

/* Says that for some of this time a function's calls were not counted. No limit refuses that. */
void batch_add_uncounted(struct batch *batch, uint32_t module, uint32_t function, uint64_t time_ns);

void batch_add_values(struct batch *batch, uint32_t series, uint32_t path, const struct node_site *site,
                      const struct summary *summary);

/* The clocks give the total time of a thread name, and its CPU samples say how to divide that.
 * batch_attribute_time divides what has been added since it was last called. */
void batch_add_time(struct batch *batch, uint32_t series, enum pooled kind, uint64_t time_ns);
void batch_attribute_time(struct batch *batch);

/* Adds all the time of a thread that has had no sample. */
void batch_add_unsampled_thread(struct batch *batch, uint32_t series, uint64_t cpu_ns, uint64_t wall_ns);

/* After batch_attribute_time, readies a batch for encoding: sorts it, counts what was truncated, and gives
 * each target a frame, by where it is in the process. False if there is no memory. More may still be added
 * afterwards. */
MUST_USE bool batch_finish(struct batch *batch, struct mapping (*locate)(struct process *, uintptr_t),
                           struct process *process);
uint32_t batch_target_frame(const struct batch *batch, uintptr_t address);

static inline uint32_t batch_key_series(uint64_t key)
{
    return (uint32_t)(key >> BATCH_SERIES_SHIFT);
}

static inline uint32_t batch_key_path(uint64_t key)
{
    return (uint32_t)(key >> LATENCY_BUCKET_BITS);
}

static inline enum metric batch_key_metric(uint64_t key)
{
    return (enum metric)(key & ((1 << LATENCY_BUCKET_BITS) - 1));
}

static inline uint64_t batch_path_key(const struct batch *batch, uint32_t path)
{
    return ((struct batch_path *)table_row(&batch->paths, path - 1))->key;
}

static inline uint32_t batch_path_parent(const struct batch *batch, uint32_t path)
{
    return (uint32_t)(batch_path_key(batch, path) >> PATH_FRAME_BITS) & ((1U << PATH_PARENT_BITS) - 1);
}

static inline uint32_t batch_path_frame(const struct batch *batch, uint32_t path)
{
    return (uint32_t)batch_path_key(batch, path) & ((1U << PATH_FRAME_BITS) - 1);
}
