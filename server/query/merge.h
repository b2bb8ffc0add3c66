/* Lays the call paths of many profiles over each other, by function name. Every query starts here. */
#pragma once

#include "query/frames.h"
#include "query/shares.h"
#include "query/trails.h"

struct merged_path {
    amount self, calls;
    bool counted;     /* Some profile counted calls here, so `calls` means something. */
    bool out_of_line; /* Not every frame here was an inlined one. */
    bool holds_focus; /* The focus is on the path. */
};

/* A function at one of its source lines. */
struct spot {
    uint32_t function, line; /* As in a step. */
    uint32_t inlined;        /* Not a bool, since padding would spoil it as a key. */
};

/* Callers read the first part. */
struct merge {
    struct arena *arena;
    struct frames *frames;
    struct functions *functions;
    uint32_t focus;           /* The function that the query is about, or NO_FUNCTION. */
    struct path_table *paths; /* Its frames are functions, or after merge_by_spot spots. */
    GArray *sums;             /* struct merged_path, by path. */
    struct shares shares;     /* The caller sets its snapshots, unless the metric is a sum. */

    /* Marks the merged paths that were inlined into a counted frame. A compiler may also have left a counted
     * call to the same function there, whose `calls` have no part in this value. */
    struct trails inlined;
    /* If the frames have lines: marks those that the focus was at. Its own values are in `line_selves`. */
    struct trails lines;
    GArray *line_selves; /* amount, by line; may be short. */
    const struct module
        *without_dwarf; /* A module that the focus would have lines in, given DWARF; or NULL. */

    const char *metric;
    struct intern_table *spots;
    /* From the numbers of the current stacks to ours, filled in as they are met: 0 is "not yet". */
    int64_t stacks_id;
    GArray *path_map, *frame_map, *trail_map, *pending;
};

/* Lives as long as the arena. `metric` is what merge_add_profile adds up as `self`. */
struct merge *merge_create(struct arena *arena, struct frames *frames, uint32_t focus, const char *metric);

/* Has a new merge with no focus keep paths apart by source line and inlining too. It then makes no tree. */
void merge_by_spot(struct merge *merge);
struct spot merge_spot(const struct merge *merge, uint32_t number);

/* Our number for one of the paths of `stacks`, inlined calls included; and for a frame's own function. */
uint32_t merge_path(struct merge *merge, const struct stacks *stacks, uint32_t path);
uint32_t merge_function(struct merge *merge, const struct stacks *stacks, uint32_t frame);

/* Adds the metric and the calls of every series. A profile_visitor. */
void merge_add_profile(void *context, const struct profile *profile);

/* Call it once, after the last profile. It turns the sums of a gauge into averages. */
void merge_finish(struct merge *merge);

/* Roughly, and beyond its arena. */
size_t merge_size_bytes(const struct merge *merge);

static inline struct merged_path *merge_sums(const struct merge *merge, uint32_t path)
{
    return &g_array_index(merge->sums, struct merged_path, path);
}

/* The function that a merged path ends in; NO_FUNCTION for the empty one. */
static inline uint32_t merge_leaf(const struct merge *merge, uint32_t path)
{
    return path ? merge->paths->paths[path].frame : NO_FUNCTION;
}

/* Whether a query about the focus, or with none about everything, takes in a merged path. */
static inline bool merge_in_focus(const struct merge *merge, uint32_t path)
{
    return merge->focus == NO_FUNCTION || merge_sums(merge, path)->holds_focus;
}
