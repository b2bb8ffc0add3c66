/* Merges many dictionaries into one set of stacks, in which a frame is only the name of a function and its
 * module. A month of builds then has about as many paths as one build. */
#pragma once

#include "merge/frames.h"
#include "store/dictionary.h"

struct named_stacks;

/* Lives as long as the arena. */
struct named_stacks *named_stacks_create(struct arena *arena, struct resolver *resolver);

/* A stacks_visitor. */
void named_stacks_add(void *context, const struct stacks *stacks);

/* Maps the frames and paths of stacks that were added to those of the merged stacks. */
struct stacks_mapping {
    struct stacks bounds;       /* Only their counts. */
    struct renumbering numbers; /* Frames are for targets and sites: one for each function or location. */
};

const struct stacks_mapping *named_stacks_find(const struct named_stacks *named, int64_t stacks_id);

/* Valid until more are added. */
struct stacks named_stacks_get(const struct named_stacks *named);

/* How many paths it would have if no two were alike. */
size_t named_stacks_paths_added(const struct named_stacks *named);

/* The ids, in hexadecimal, of the builds whose frames it has named. */
const struct intern_table *named_stacks_builds(const struct named_stacks *named);
