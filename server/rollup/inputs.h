/* What goes into a rollup: the series of uploads and of narrower rollups, sorted by the series that they
 * become. So the rollup can be added up one vector at a time, however many it has. */
#pragma once

#include "profile/labels.h"
#include "store/rollups.h"

/* An upload, or a series of a rollup, with the times that say how much its vectors count. */
struct input_source {
    int64_t origin, stacks_id;
    int64_t start_ms, duration_ns, process;
    struct span within;
};

struct input {
    uint32_t source, position;
    uint32_t series; /* Its position in the rollup's index. */
};

/* Callers read the first four members. */
struct inputs {
    GArray *sources; /* struct input_source. */
    GArray *all;     /* struct input. */
    size_t stacks_count;
    struct rollup_index index;

    struct arena *arena;
    int64_t until_ms;
    GString *buffer;
    struct intern_table *label_sets, *stacks_ids;
    struct intern_table *lists, *groups; /* A group is a list of positions and one of metric ids. */
    uint32_t *positions;                 /* In the index, by label set. */
    bool *counted;                       /* By label set: whether some upload group has it. */
    GArray *members;                     /* The positions of the group being looked up. */
};

/* For a rollup that ends at that instant. Lives as long as the arena. */
struct inputs *inputs_create(struct arena *arena, int64_t until_ms);

/* A profile_visitor, for a scan of keys. */
void inputs_add_profile(void *context, const struct profile *profile);

/* After that scan: decides which labels to hide, and so which series there are. May be too costly. */
MUST_USE bool inputs_assign_series(struct inputs *inputs, bool all_labels, GError **error);

/* Then sorts them: by series, or first by their stacks if they are to keep those. */
void inputs_sort(struct inputs *inputs, bool keeps_stacks);

/* A profile_visitor, for a later scan of all metric ids. It adds the upload groups to the index. */
void inputs_count_upload(void *context, const struct profile *profile);

static inline const struct input_source *input_source(const struct inputs *inputs, const struct input *input)
{
    return &g_array_index(inputs->sources, struct input_source, input->source);
}

static inline struct series_key input_key(const struct inputs *inputs, const struct input *input)
{
    return (struct series_key){input_source(inputs, input)->origin, input_source(inputs, input)->stacks_id,
                               input->position};
}

/* Which labels a rollup leaves out, so that it has few series. They are `host` and `thread`, and then those
 * with the most values: so `pod`, or a `version` that changes every hour, needs no setting. Adds to `hidden`
 * keys that the sets have, until the sets are few without them. The result is in the arena. Fails with
 * FAILURE_TOO_COSTLY if they have very many keys. */
MUST_USE bool hidden_labels_choose(struct arena *arena, const struct labels *sets, size_t count,
                                   struct labels *hidden, GError **error);
