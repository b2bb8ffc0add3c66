/* The in-memory profile: what every importer produces, what the store takes, and what it gives back.
 *
 * A profile owns nothing; an arena holds it. schema/upload.proto explains the fields that it shares. */
#pragma once

#include <math.h>
#include <stdint.h>

#include "base/times.h"
#include "base/varint.h"
#include "buckets.h"
#include "profile/labels.h"
#include "profile/paths.h"

#define PROFILE_ID_BYTES 16
/* For how long a gauge with no span holds: if it stands alone, and at most. */
#define LONE_GAUGE_HOLD_MS 10000
#define MAX_GAUGE_HOLD_MS 900000
/* How far ahead of the server's clock an upload may be dated. */
#define MAX_FUTURE_MS HOUR_MS

/* The numbers of both enums are on the wire and on disk. */
enum frame_kind {
    FRAME_CODE,
    FRAME_COUNTED,
    FRAME_SCOPE,
    FRAME_MARKER,
    FRAME_SITE = 6, /* The location of a value summary. Dictionaries have other uses for 4 and 5. */
    FRAME_WATCHED,  /* Found by unwinding, while its function's calls were counted on other paths. */
};

enum value_kind {
    VALUE_INTEGER,
    VALUE_TARGET,
    VALUE_TEXT,
};

/* How a metric's values combine over time. Across processes they always add. */
enum aggregation {
    AGGREGATION_SUM,     /* They are what happened during the span. */
    AGGREGATION_AVERAGE, /* A gauge: they are how things stood, as with live heap. */
    AGGREGATION_LATEST,  /* They count from the start of the process, so each upload includes the one before.
                          */
};

/* "sum", "average" and "latest", as in parameters, replies and the database. */
extern const char *const aggregation_names[AGGREGATION_LATEST + 1];
bool aggregation_parse(const char *name, enum aggregation *out);

struct module {
    const char *path;
    const uint8_t *build_id;
    size_t build_id_size;
    /* Its frames have offsets in the file, where others have addresses as linked. Its debug file can turn
     * one into the other. */
    bool by_file_offset;
};

struct frame {
    enum frame_kind kind;
    uint32_t module;    /* 1 + an index into the modules, or 0 for none. */
    const char *symbol; /* Raw bytes; may be empty. */
    uint64_t offset;    /* Of the function. */
    uint64_t pc_offset; /* Of the instruction, in the same address space; 0 if unknown. */

    /* What a file that was symbolised by its maker says in place of an address. */
    const char *file; /* Raw bytes, or NULL. */
    uint32_t line;    /* 0 if unknown. */
    /* Into the frame before it. It may have a counted kind only in a rollup, where that is the kind of the
     * frame that it was inlined into. */
    bool inlined;
};

static inline bool frame_is_counted(const struct frame *frame)
{
    return frame->kind == FRAME_COUNTED || frame->kind == FRAME_SCOPE;
}

/* The frames and call paths that a profile's vectors refer to. */
struct stacks {
    /* Stored profiles share stacks. Within one scan, equal ids mean the same stacks; none is 0. */
    int64_t id;
    size_t module_count, frame_count, path_count;
    const struct module *modules;
    const struct frame *frames;
    const struct path *paths; /* Path 0, the empty one, included. */
};

struct period {
    amount from_ns, until_ns;
};

/* When a rollup's metric is from. A gauge's values have each been multiplied by the milliseconds for which
 * they held within the rollup's time. */
struct metric_times {
    struct period period;
    size_t held_count;
    const struct span *held; /* When some gauge held; in order, and apart. */
};

/* A sparse vector over paths. Rows are in any order, and a path may repeat. */
struct metric {
    const char *name, *unit; /* Printable. */
    enum aggregation aggregation;
    unsigned decimals;
    amount total;
    size_t count;
    const uint32_t *path;
    const amount *value;
    const struct metric_times *times; /* NULL, except in a rollup. */
    /* Of an estimate's total and rows; see merge/interval.h. In a rollup, some may be NaN. */
    bool has_variance;
    float total_variance;
    const float *variance;
};

static inline double metric_variance(const struct metric *metric, size_t row)
{
    return metric->has_variance ? metric->variance[row] : NAN;
}

/* One with no rows has nothing to be unsure of. */
static inline double metric_total_variance(const struct metric *metric)
{
    return metric->has_variance || metric->total == 0 ? metric->total_variance : NAN;
}

/* `bucket` and `weight` hold the rows' histograms end to end, `bucket_count[row]` elements each. */
struct latencies {
    size_t count, bucket_total;
    const uint32_t *path, *bucket_count, *bucket;
    /* Most of an upload's bytes, and nothing on the way to disk needs their values: so they stay varints. */
    struct cursor timed, max_ns, weight;
};

struct value_summary {
    const char *site;
    enum value_kind kind;
    uint32_t path;
    uint32_t location; /* 1 + a FRAME_SITE, or 0. */
    uint64_t total, floor;

    size_t listed;
    const int64_t *number;   /* Integers, or the frames of targets. */
    const char *const *text; /* For VALUE_TEXT instead. */
    const uint64_t *count, *error;

    size_t bucket_count;
    const uint32_t *bucket;
    const uint64_t *weight;
};

/* Where a stored series is. */
struct series_key {
    int64_t origin; /* The id of an upload, or that of a rollup, negated. */
    int64_t stacks_id;
    uint32_t position;
};

struct series {
    struct labels labels; /* All of them, the process's included. */
    size_t metric_count, value_count;
    const struct metric *metrics;
    struct latencies latencies;
    const struct value_summary *values;
    struct series_key key; /* In a scan. */
};

/* The order is on disk: add only at the end. */
enum health {
    HEALTH_OVERHEAD_NS,
    HEALTH_TRUNCATED_CALLS,
    HEALTH_LOST_TIMINGS,
    HEALTH_LOST_VALUES,
    HEALTH_LOST_UPLOADS,
    HEALTH_CPU_SAMPLES,
    HEALTH_RUNS_BEGUN,
    HEALTH_RUNS_ENDED,
    HEALTH_RUN,   /* An id, or 0 for none. Extents leave it out. */
    HEALTH_FILES, /* 1 for another profiler's file, unless an SDK sent it. */
    HEALTH_COUNT,
};

/* What the API calls those that it shows, which are the first. */
#define HEALTH_NAMED (HEALTH_CPU_SAMPLES + 1)
extern const char *const health_names[HEALTH_NAMED];

/* What some uploads come to. Zeroed, it is empty. */
struct extent {
    int64_t from_ms, until_ms;
    uint64_t uploads;
    amount process_ns;
    /* In a rollup, the part of that which lies past the rollup's end. Negative if it is too old to say. */
    amount overrun_ns;
    amount health[HEALTH_COUNT];
    /* If most of them have about one duration, this is it. It leads the others by so many (Boyer and Moore's
     * vote). */
    int64_t usual_ns;
    uint64_t lead;
};

void extent_add(struct extent *extent, const struct extent *more);

/* The values of a rollup's hidden labels: whether any upload that starts in its time has the key. */
#define HIDDEN_AND_SEEN "*"
#define HIDDEN_UNSEEN "?"

/* The metrics that an upload has in any of its series, if only with no rows. In order. */
struct metric_ids {
    size_t count;
    const int64_t *ids;
};

struct profile {
    uint8_t id[PROFILE_ID_BYTES];
    const char *service; /* Printable. */
    int64_t start_ms, duration_ns;
    bool has_loose_start; /* The same id may have come with another. */
    int64_t moved_ms;     /* What has been added to its start, to make up for the sender's clock. */
    uint64_t health[HEALTH_COUNT];
    const struct stacks *stacks;
    size_t series_count;   /* At least 1, so that every profile has labels to be found by. */
    struct series *series; /* Unless all metrics are sums, the first has only the labels of the process. */

    /* In a scan: */
    int64_t process;    /* A number for the first series' labels, even if it is not selected. */
    struct span within; /* The part of the range that it is visited for. Others account for the rest. */
    /* NULL for an upload. Otherwise it is a piece of a rollup, and this stands for its times and health. */
    const struct extent *rolled;
    struct labels hidden;         /* The keys that a rollup's series leave out. */
    struct metric_ids metric_ids; /* See scan_parts.recorded. */
};

bool profile_has_metric(const struct profile *profile, int64_t id);

/* Whether its span is time for which the metric was recorded. An upload with no metric at all was idle. */
static inline bool profile_records(const struct profile *profile, int64_t id)
{
    return profile->metric_ids.count == 0 || profile_has_metric(profile, id);
}

struct extent profile_extent(const struct profile *profile);

/* The part of its process time that lies after an instant. For a rollup that is no earlier than its end, and
 * if it is later the answer is an estimate. */
amount profile_time_after(const struct profile *profile, int64_t time_ms);

/* The last part of its path, and of that no more than a file's name can have: any number of frames show it.
 */
const char *module_file_name(const struct module *module);

/* The same for a frame's module; empty if it has none. */
static inline const char *frame_module_name(const struct stacks *stacks, const struct frame *frame)
{
    return frame->module ? module_file_name(&stacks->modules[frame->module - 1]) : "";
}

/* With its path and build id. */
struct module module_copy(struct arena *arena, const struct module *module);

/* NULL if the series lacks it. */
const struct metric *series_find_metric(const struct series *series, const char *name);

/* The first instant after the profile's span, which is taken to last at least a millisecond. */
int64_t profile_end_ms(const struct profile *profile);

/* The longest that its gauges can hold: its span, or with none MAX_GAUGE_HOLD_MS. */
int64_t profile_gauge_span_ms(const struct profile *profile);

/* Checks the invariants and limits of a profile, whatever format it came in. Once this passes, every index in
 * the profile is in range and every stated sum holds, so nothing that reads it has to check again. Names and
 * labels are checked as they are accepted (labels.h). */
MUST_USE bool profile_validate(const struct profile *profile, GError **error);
