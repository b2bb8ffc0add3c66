/* Lays many dictionaries over each other by function name and module, and keeps the result as stacks.
 * A month of builds then has the paths of one. */
#pragma once

#include "merge/frames.h"
#include "store/dictionary.h"

struct naming;

/* Lives as long as the arena. */
struct naming *naming_create(struct arena *arena, struct resolver *resolver);

/* A stacks_visitor. */
void naming_add_stacks(void *context, const struct stacks *stacks);

/* From stacks that were added to the named ones. */
struct renaming {
    struct stacks bounds;       /* Only their counts. */
    struct renumbering numbers; /* Frames are for targets and sites: one for each function or location. */
};

const struct renaming *naming_find(const struct naming *naming, int64_t stacks_id);

/* Valid until more are added. */
struct stacks naming_stacks(const struct naming *naming);

/* How many paths it would have if no two were alike. */
size_t naming_paths_added(const struct naming *naming);

/* The ids, in hexadecimal, of the builds whose frames it has named. */
const struct intern_table *naming_builds(const struct naming *naming);
