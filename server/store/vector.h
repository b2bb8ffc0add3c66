/* The stored form of a series' metrics, latencies and values, over a dictionary's numbers.
 *
 * Encoders append to `out`. Decoders check every index against `stacks`, put the result in the arena, and
 * return false if the blob is damaged. Nothing here knows which database holds the blobs. */
#pragma once

#include "store/dictionary.h"

/* What a vector holds, where that is not a metric. The numbers are on disk. */
enum {
    CONTENT_LATENCIES = -1,
    CONTENT_VALUES = -2,
    /* The two parts of a rollup's index, and its own dictionary. */
    CONTENT_SERIES = -3,
    CONTENT_GROUPS = -4,
    CONTENT_STACKS = -5,
};

/* Empties the buffer into a zstd frame, made as suits the content. */
struct cursor vector_compress(struct arena *arena, GString *buffer, int64_t content);

void health_encode(const uint64_t health[HEALTH_COUNT], GString *out);
MUST_USE bool health_decode(struct cursor blob, uint64_t health[HEALTH_COUNT]);

/* A metric is two blobs: a summary of a few bytes, and its rows. With no rows, only the total is decoded. */
void metric_encode(const struct metric *metric, struct renumbering numbers, GString *summary, GString *rows);
MUST_USE bool metric_decode(struct cursor summary, const struct cursor *rows, const struct stacks *stacks,
                            struct arena *arena, struct metric *out);

/* Gives a decoded metric more decimal places. False if it has too many already. */
MUST_USE bool metric_rescale(struct metric *metric, unsigned decimals);

void latencies_encode(const struct latencies *latencies, struct renumbering numbers, GString *out);
MUST_USE bool latencies_decode(struct cursor blob, const struct stacks *stacks, struct arena *arena,
                               struct latencies *out);

void values_encode(const struct series *series, struct renumbering numbers, GString *out);
MUST_USE bool values_decode(struct cursor blob, const struct stacks *stacks, struct arena *arena,
                            struct series *out);
