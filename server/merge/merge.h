/* Lays the call paths of many profiles over each other, by function name. Every query starts here. */
#pragma once

#include "merge/counts.h"
#include "merge/shares.h"
#include "merge/trails.h"

/* What is known of a merged path. */
enum {
    MERGED_COUNTED = 1,     /* Some profile counted calls here, so its calls mean something. */
    MERGED_OUT_OF_LINE = 2, /* Not every frame here was an inlined one. */
    MERGED_IN_FOCUS = 4,    /* The focus is on the path. */
    MERGED_NESTED = 8,      /* Recursion was folded here, so some of its calls are within others. */
};

/* A function at one of its source lines. */
struct function_line {
    uint32_t function, line; /* As in a step. */
    uint32_t inlined;        /* Not a bool, since padding would spoil it as a key. */
};

/* Callers read the first part. */
struct merge {
    struct arena *arena;
    struct frames *frames;
    struct functions *functions;
    uint32_t focus;           /* The function that the query is about, or NO_FUNCTION. */
    struct path_table *paths; /* Its frames are functions, or after merge_by_line function lines. */
    struct shares shares;     /* The caller sets its gauge_spans, unless the metric is a sum. */
    /* Marks the merged paths that were inlined into a counted frame. A compiler may also have left a counted
     * call to the same function there, whose calls have no part in this value. */
    struct trails inlined;
    const struct counts *counts; /* Of the same selection, or NULL. The caller sets it. */

    /* By path, as amount, amount and uint8_t. They grow in steps, and the first two only when they are added
     * to. */
    GArray *selves, *calls, *flags;
    GArray *variances; /* double, of the selves, and likewise. Empty unless the metric is an estimate. */
    const char *metric;
    struct intern_table *function_lines;
    /* From the numbers of the current stacks to ours, filled in as they are met: 0 is "not yet". */
    int64_t stacks_id;
    GArray *path_map, *frame_map, *trail_map, *pending;
};

/* Lives as long as the arena. `metric` is what merge_add_profile adds up as `self`. */
struct merge *merge_create(struct arena *arena, struct frames *frames, uint32_t focus, const char *metric);

/* Has a new merge with no focus keep paths apart by source line and inlining too. It then makes no tree. */
void merge_by_line(struct merge *merge);
struct function_line merge_function_line(const struct merge *merge, uint32_t number);

/* Our number for one of the paths of `stacks`, inlined calls included; and for a frame's own function. */
uint32_t merge_path(struct merge *merge, const struct stacks *stacks, uint32_t path);
uint32_t merge_function(struct merge *merge, const struct stacks *stacks, uint32_t frame);

/* For a merge that is made by hand. The path gains the flags. */
uint32_t merge_extend(struct merge *merge, uint32_t parent, uint32_t function, unsigned flags);
void merge_add(struct merge *merge, uint32_t path, amount self, amount calls);
void merge_add_variance(struct merge *merge, uint32_t path, double variance);

/* Adds the metric and the calls of every series. A profile_visitor. */
void merge_add_profile(void *context, const struct profile *profile);

/* The calls alone. */
void merge_add_calls(struct merge *merge, const struct profile *profile);

/* Call it once, after the last profile. It turns the sums of a gauge into averages. */
void merge_finish(struct merge *merge);

/* Once it is finished: sets to 0 each path's own value that is below that. */
void merge_drop_negatives(struct merge *merge);

/* Once it is finished. By path: its total with negative values taken as positive, which is its width in a
 * drawing. */
const amount *merge_sizes(struct arena *arena, const struct merge *merge);

static inline amount merge_self(const struct merge *merge, uint32_t path)
{
    return path < merge->selves->len ? g_array_index(merge->selves, amount, path) : 0;
}

static inline double merge_variance(const struct merge *merge, uint32_t path)
{
    return path < merge->variances->len ? g_array_index(merge->variances, double, path) : 0;
}

static inline amount merge_calls(const struct merge *merge, uint32_t path)
{
    return path < merge->calls->len ? g_array_index(merge->calls, amount, path) : 0;
}

static inline bool merge_is(const struct merge *merge, uint32_t path, unsigned flag)
{
    return g_array_index(merge->flags, uint8_t, path) & flag;
}

/* The function that a merged path ends in; NO_FUNCTION for the empty one. */
static inline uint32_t merge_leaf(const struct merge *merge, uint32_t path)
{
    return path ? merge->paths->paths[path].frame : NO_FUNCTION;
}

/* Whether a query about the focus, or with none about everything, takes in a merged path. */
static inline bool merge_in_focus(const struct merge *merge, uint32_t path)
{
    return merge->focus == NO_FUNCTION || merge_is(merge, path, MERGED_IN_FOCUS);
}
