/* A rollup's index: the list of its series, and how many uploads went into which of them. */
#pragma once

#include "profile/profile.h"

struct rolled_series {
    struct labels labels;
    struct extent extent; /* Empty if it has only gauges from before the rollup's time. */
};

/* The uploads that had the same series and metrics. An upload counts once in a selection, however many of its
 * series are selected, which the series' own extents cannot tell. */
struct upload_group {
    size_t count;
    const uint32_t *positions;
    struct metric_ids metric_ids;
    struct extent extent;
};

struct rollup_index {
    struct labels hidden; /* The keys that the series leave out. */
    GArray *stacks_ids;   /* int64_t: the dictionaries that its vectors refer to. */
    GArray *series;       /* struct rolled_series, by position. */
    GArray *groups;       /* struct upload_group. */
};

/* It is stored as two blobs, since most queries need no groups. Encoders append to `out`. Decoders put the
 * result in the arena, and return false if the blob is damaged. */
void rollup_index_encode_series(const struct rollup_index *index, GString *out);
void rollup_index_encode_groups(const struct rollup_index *index, GString *out);
MUST_USE bool rollup_index_decode_series(struct cursor blob, struct arena *arena, struct rollup_index *out);
/* Decode the series first. */
MUST_USE bool rollup_index_decode_groups(struct cursor blob, struct arena *arena, struct rollup_index *out);
