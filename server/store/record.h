/* A profile made ready to store: interned, encoded and compressed. That is most of the cost of an append, and
 * is done on many threads, so that the one that writes has only to copy bytes. */
#pragma once

#include "store/dictionary_cache.h"
#include "store/store.h"

struct record_vector {
    int64_t content;         /* CONTENT_LATENCIES or CONTENT_VALUES, or 0 for a metric. */
    const char *name, *unit; /* Of a metric. */
    enum aggregation aggregation;
    unsigned decimals;
    struct cursor summary, data;
};

struct record_series {
    const char *labels; /* Serialized. */
    size_t vector_count;
    struct record_vector *vectors;
};

/* Refers to nothing of the profile that it was made from. */
struct record {
    struct arena arena;
    struct append *append;
    struct open_dictionary *dictionary;

    uint8_t id[PROFILE_ID_BYTES];
    const char *service;
    int64_t start_ms, duration_ns, gauge_span_ms;
    bool has_gauges, has_loose_start;
    int64_t moved_ms; /* As in the profile. */
    struct cursor health;
    size_t series_count;
    struct record_series *series;
};

struct record *record_create(struct dictionary_cache *cache, const struct profile *profile,
                             struct append *append);
void record_destroy(struct record *record);

/* Fails if the record has this metric of its service with another unit or aggregation. */
MUST_USE bool record_check_metric(const struct record *record, const char *name, const char *unit,
                                  const char *aggregation, GError **error);
MUST_USE bool record_check_age(const struct record *record, int64_t retention_ms, GError **error);
