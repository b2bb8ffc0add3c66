/* Adds up vectors, one content at a time: a metric's, latencies or value summaries.
 *
 * Each `add` takes its input through `numbers`. Each `take` puts the sum in the arena, adds it to a series,
 * and leaves the sum empty for the next. One that returns a bool fails if a count has passed 64 bits, which
 * is what a stored one has. */
#pragma once

#include "base/intern.h"
#include "rollup/path_rows.h"
#include "store/dictionary.h"

struct metric_sum {
    struct path_rows rows;
    bool has_variance; /* Some input had. */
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

/* What a merged summary lists, at most. The rest raise its floor. */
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
