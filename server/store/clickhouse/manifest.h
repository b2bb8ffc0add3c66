/* The list of an upload's or a rollup's blobs, with their summaries. It is written after them, so a blob that
 * it lists and ClickHouse lacks is an error, and never a smaller sum. */
#pragma once

#include "store/clickhouse/connection.h"
#include "store/rollup_writer.h"
#include "store/vector.h"

/* What else the table `blobs` holds. The numbers are on disk. */
enum {
    CONTENT_MANIFEST = -101,
    CONTENT_CHUNK = -102,
    CONTENT_DEBUG_DIRECTORY = -103,
    CONTENT_DEBUG_BLOCK = -104,
};

/* What a row of `vectors` or `blobs` belongs to. */
struct blob_owner {
    int64_t service_id, time_ms, origin;
};

/* Positive. */
int64_t random_id(void);

/* A dictionary's id has its hour in it, and so says where to look. */
int64_t dictionary_new_id(int64_t from_ms);
int64_t dictionary_from_ms(int64_t id);

/* Appends a row for either table. */
void blob_put_row(GString *rows, struct blob_owner owner, struct pending_blob blob);

/* Lists the blob, and appends its row. A rollup's index is always read, so it goes in the manifest itself. */
void manifest_add(GString *manifest, GString *rows, struct blob_owner owner, struct pending_blob blob);

struct manifest_entry {
    int64_t stacks_id, content;
    uint32_t position, size_bytes;
    struct cursor summary;

    /* For fetch.c. */
    const uint8_t *data;
    uint32_t generation; /* Of the cache that `data` is in. */
    uint32_t place;      /* Its index among the expected blobs, if it is one. */
};

struct manifest {
    int64_t key; /* As in struct series_key. */
    struct blob_owner owner;
    size_t count;
    struct manifest_entry *entries; /* By stacks, position and content. */
};

static inline bool entry_is_inline(const struct manifest_entry *entry)
{
    return entry->content == CONTENT_SERIES || entry->content == CONTENT_GROUPS;
}

/* Sets the last two members, from a copy of the bytes in the arena. */
MUST_USE bool manifest_decode(struct cursor bytes, struct arena *arena, struct manifest *out);

/* The entries of one series are those from the result up to *end. */
struct manifest_entry *manifest_find_series(const struct manifest *manifest, struct series_key key,
                                            struct manifest_entry **end);

/* NULL if there is none. */
struct manifest_entry *manifest_find(const struct manifest *manifest, struct series_key key, int64_t content);
