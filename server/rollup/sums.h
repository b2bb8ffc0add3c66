/* Adds up vectors, one content at a time: a metric, latencies, or value summaries with their error bounds.
 *
 * Each `add` renumbers its input by `numbers`. Each `take` puts the sum in the arena, adds it to a series,
 * and leaves the sum empty. One that returns a bool fails if a count needs more than the 64 bits that are
 * stored. */
#pragma once

#include "base/intern.h"
#include "rollup/path_rows.h"
#include "store/dictionary.h"

struct metric_sum {
    struct path_rows rows;
    bool has_variance; /* Whether any input had. */
};

struct metric_sum metric_sum_create(struct arena *arena);
void metric_sum_add(struct metric_sum *sum, const struct metric *metric, struct renumbering numbers,
                    int64_t weight);
/* Fills in the rows and the total. */
void metric_sum_take(struct metric_sum *sum, struct arena *arena, struct metric *out);

struct latency_sum {
    struct path_rows rows;
    GArray *pages; /* Of the histograms' weights. */
    bool overflowed;
};

struct latency_sum latency_sum_create(struct arena *arena);
void latency_sum_add(struct latency_sum *sum, struct latencies table, struct renumbering numbers);
MUST_USE bool latency_sum_take(struct latency_sum *sum, struct arena *arena, struct latencies *out);

/* The most values that a merged summary lists. The rest raise its floor. */
#define MAX_ROLLED_VALUES 256

/* Zeroed, it is empty. Clear `arena` at the end. */
struct value_sum {
    struct arena arena;
    struct intern_table *places, *values;
    GArray *summaries, *counters;
    GString *key;
    uint64_t added;
    size_t kept; /* The values that the last pruning left. */
    bool overflowed;
};

void value_sum_add(struct value_sum *sum, const struct series *series, struct renumbering numbers);
MUST_USE bool value_sum_take(struct value_sum *sum, struct arena *arena, struct series *out);
