/* The members of a selection, which are the values of some labels, and each one's total in each slice of
 * time. Reading it takes no call paths. */
#pragma once

#include "merge/groups.h"
#include "query/query.h"

#define MOST_SLICES 25

struct cell {
    double exposure; /* Seconds of process time; or uploads, where they have no spans. */
    double value;    /* In the metric's unit. A gauge's is multiplied by its exposure. */
    double expected; /* What the median member would have had in that exposure. */
};

/* The slices from `first` up to `end`. */
struct window {
    size_t first, end;
};

struct member {
    struct extent extent;
    struct cell cells[MOST_SLICES];
};

/* Callers read it. */
struct fleet {
    const struct query *query; /* Of a sum or a gauge. */
    const GArray *keys;        /* Of labels, as const char *. */
    struct groups groups;
    GArray *members; /* struct member, by the number of its group. */
    struct extent whole;
    bool lacks_spans; /* Some uploads have none. */
    int64_t from_ms, step_ms;
    size_t slice_count;
    double quantum; /* About what one sample stands for. */
};

/* Lives as long as the arena. */
MUST_USE bool fleet_read(struct arena *arena, const struct query *query, const GArray *keys,
                         struct fleet *out, GError **error);

/* Visits the metric, through rollups that keep members and slices apart. */
MUST_USE bool fleet_scan(const struct fleet *fleet, bool rows, profile_visitor *visit, void *context,
                         GError **error);

/* Where a series of such a scan belongs. */
struct placement {
    uint32_t member;
    size_t slice;
    const struct metric *metric;
    double weight; /* Turns the metric's values into a cell's. */
};

/* False if it is no member's, or lacks the metric. */
bool fleet_place(struct fleet *fleet, const struct profile *profile, const struct series *series,
                 struct placement *out);

static inline struct member *fleet_member(const struct fleet *fleet, size_t member)
{
    return &g_array_index(fleet->members, struct member, member);
}

static inline struct window fleet_all_slices(const struct fleet *fleet)
{
    return (struct window){0, fleet->slice_count};
}

struct cell member_sum(const struct member *member, struct window window);

/* What one sample adds to the cell's value. */
double fleet_quantum(const struct fleet *fleet, struct cell cell);
