/* Where one function is on stored paths. That needs no merge, and takes a tenth of the time of one. */
#pragma once

#include "merge/frames.h"
#include "merge/trails.h"

struct focus_path {
    uint32_t trail;    /* 0 unless the function is on the path. If the frames have lines, it marks those. */
    uint32_t lineless; /* 1 + a frame of the path in which the function has no line, or 0. */
    bool is_leaf;
};

/* Callers read the first part. */
struct focus {
    struct frames *frames;
    uint32_t function;
    struct trails lines;

    int64_t stacks_id;
    GArray *paths, *first_steps;
};

/* Lives as long as the arena. */
struct focus focus_create(struct arena *arena, struct frames *frames, uint32_t function);

/* By path. Valid until it is given other stacks. NULL once the thread's budget has run out. */
const struct focus_path *focus_paths(struct focus *focus, const struct stacks *stacks);
