/* Where profiles are kept: append one, list the services, scan a selection, drop a service. And the indexes
 * of debug files: put one, list them, read a block. rollups.h and probes.h have the rest. Nothing outside
 * store/ knows whether that is SQLite or ClickHouse. docs/internals/storage.md describes both. */
#pragma once

#include "profile/matchers.h"
#include "profile/profile.h"
#include "symbols/tables.h"

struct store;

/* 0 is no limit. */
struct store_limits {
    int64_t retention_ms, max_bytes; /* Past either, the oldest profiles are dropped, an hour at a time. */
    int64_t snapshot_bytes;          /* The memory that a ClickHouse snapshot may use. */
    bool read_only;                  /* A file is then left in its format, and a server may have it open. */
};

/* Whether it is a URL, and not the name of a file. */
bool store_is_remote(const char *location);

/* Creates the database, or brings it up to this version's format. Refuses, without touching it, one that is
 * not Emberline's, has a format that this version does not read, or is a file in use. */
MUST_USE bool store_open(const char *location, struct store_limits limits, struct store **out,
                         GError **error);

/* Finishes the appends that are queued. Every snapshot must have been closed. */
void store_close(struct store *store);

/* The outcome of an append. */
struct append {
    /* Set by the caller. Called on the store's thread, once the profile is durable or has failed whole. */
    void (*done)(struct append *append);

    GError *error;                 /* NULL on success; otherwise the caller's to free. */
    bool duplicate;                /* The service already had an upload with this id, so nothing was added. */
    int64_t start_ms, duration_ns; /* Of the upload that is stored. */
};

/* Encodes a valid profile on the calling thread, which may be any, and queues it; `append` must last until it
 * is done, but the profile need not. Waits while the queue holds too much memory. */
void store_append(struct store *store, const struct profile *profile, struct append *append);

/* Returns once the service is gone for good from later snapshots; its space comes back afterwards. An append
 * that is under way either goes with it, or starts a new service of that name. Any thread. */
MUST_USE bool store_drop_service(struct store *store, const char *name, GError **error);

/* The counts are since the store was opened, and include every append that is done. */
struct store_stats {
    uint64_t stored, duplicates;
    amount health[HEALTH_COUNT]; /* Summed over those that were stored. */
    bool has_files;
    int64_t file_bytes, log_bytes;
};

/* Any thread. It never waits for a transaction. */
struct store_stats store_get_stats(struct store *store);

/* A read view of the store, with everything that was committed before it was opened. Scanning a time again
 * gives the same uploads. Other times and rollups may include later ones, and dictionaries may have grown
 * between two scans. One thread at a time; it never holds up appends. */
struct snapshot;

MUST_USE bool snapshot_open(struct store *store, struct snapshot **out, GError **error);
void snapshot_close(struct snapshot *snapshot);

/* Makes the snapshot list no rollups. If a rollup is damaged, its uploads still give the same answers. */
void snapshot_hide_rollups(struct snapshot *snapshot, bool hides);

/* If a read has failed for damage, clears its error and lets the snapshot read other things. False if it has
 * failed for anything else. */
MUST_USE bool snapshot_clear_damage(struct snapshot *snapshot, GError **error);

struct metric_info {
    const char *name, *unit;
    enum aggregation aggregation;
    int64_t longest_span_ms; /* For a gauge, the longest that any upload of it can hold; otherwise 0. */
    unsigned decimals;       /* Scans give every vector of the metric this many. */
    int64_t id;
};

struct service {
    const char *name;
    size_t metric_count;
    const struct metric_info *metrics; /* In the order in which they first arrived. */
    int64_t id;
};

/* NULL if the service has none. */
const struct metric_info *service_metric(const struct service *service, const char *name);

/* An array of struct service, sorted by name: all of them, or the one called `name` if that is not NULL. */
MUST_USE bool snapshot_list_services(struct snapshot *snapshot, struct arena *arena, const char *name,
                                     GArray **out, GError **error);

/* The sum of a service's uploads in a span. store/rollups.h lists them. */
struct rollup {
    int64_t id;
    struct span span;
    struct labels hidden; /* The keys that its series leave out. */
    /* It is from format 6, and will be made again. Its sums are right, but its upload groups list no metrics
     * and it has only one module for each function. */
    bool is_old_version;
};

/* The series that match, of the service's uploads that start in [from_ms, until_ms). */
struct selection {
    const struct service *service;
    int64_t from_ms, until_ms;
    const struct matchers *matchers; /* NULL matches all. */

    /* To be read in place of their uploads. They lie within the range, in order and apart. */
    size_t rollup_count;
    const struct rollup *rollups;
    /* For gauges: the uploads that start up to this long before a gap are visited too. */
    int64_t lookback_ms;
};

/* The part of the range just before that rollup, or with `rollup_count` after the last. May be empty. */
struct span selection_gap(const struct selection *selection, size_t rollup);

/* What a scan reads beyond times, health and labels. */
struct scan_parts {
    const struct metric_info *metrics[5]; /* Any may be NULL. */
    bool rows;                            /* Otherwise metrics have only their totals. */
    bool latencies, values;
    bool keys;   /* For snapshot_read. */
    bool stacks; /* Even where no other part refers to them. */
    /* If set, each upload's `metric_ids` are listed until this one is found. A rollup's always are. */
    const struct metric_info *recorded;
};

/* What a visitor is given lasts only for the call. */
typedef void profile_visitor(void *context, const struct profile *profile);
typedef void stacks_visitor(void *context, const struct stacks *stacks);

/* Visits each upload that has a selected series, with only those series and only `parts` of them. Uploads
 * that share stacks mostly come together. `stacks` is NULL unless the parts refer to it. It fails once the
 * query's budget is spent.
 *
 * A rollup is visited a series at a time. But if no parts are asked for, it is visited once for each of its
 * upload groups (store/rollup_index.h), so that no upload is counted twice. */
MUST_USE bool snapshot_scan(struct snapshot *snapshot, const struct selection *selection,
                            struct scan_parts parts, profile_visitor *visit, void *context, GError **error);

/* Visits all the stacks that a scan of the selection could give, and perhaps a few from around it. */
MUST_USE bool snapshot_scan_stacks(struct snapshot *snapshot, const struct selection *selection,
                                   stacks_visitor *visit, void *context, GError **error);

/* Reads `parts` of a series that a scan of the same snapshot has given, but not its labels or its stacks. Its
 * paths and frames are checked against the counts in `bounds`. */
MUST_USE bool snapshot_read(struct snapshot *snapshot, struct arena *arena, struct series_key key,
                            struct scan_parts parts, const struct stacks *bounds, struct series *out,
                            GError **error);

/* Likewise fills in all the metrics of such a series, with their rows. */
MUST_USE bool snapshot_read_metrics(struct snapshot *snapshot, struct arena *arena,
                                    const struct service *service, const struct stacks *bounds,
                                    struct series *series, GError **error);

/* Frees what earlier scans have cached. The services that they read must not be scanned again. */
void snapshot_clear_cache(struct snapshot *snapshot);

/* A hint of which struct series_key, from the last scan, will be read next, and in which order. */
void snapshot_prefetch(struct snapshot *snapshot, const GArray *keys);

/* Appends to an array of int64_t the ids of the metrics that such a series has, and 0 if it has latencies or
 * values. */
MUST_USE bool snapshot_list_contents(struct snapshot *snapshot, struct series_key key, GArray *out,
                                     GError **error);

/* The index of a debug file. To the store, its blocks are only bytes with a start address. */
struct debug_file {
    const char *build_id; /* In hexadecimal. */
    const char *name;     /* Printable; may be empty. */
    enum debug_level level;
    int64_t function_count, size_bytes, stored_ms;
    int64_t code_bias; /* From an offset in the file to an address as linked; -1 if that is unknown. */
    int64_t id;        /* A digest of the index. */
};

/* Returns once the file is durable, in place of any other of its build. But if that one has a higher level,
 * or at the same level more functions, it stays, and *file becomes it. `blocks` holds struct block. Any
 * thread. */
MUST_USE bool store_put_debug_file(struct store *store, struct arena *arena, struct debug_file *file,
                                   const GArray *blocks, bool *stored, GError **error);

/* An array of struct debug_file, sorted by name: all of them, or with a `build_id` only that build's. */
MUST_USE bool snapshot_list_debug_files(struct snapshot *snapshot, struct arena *arena, const char *build_id,
                                        GArray **out, GError **error);

/* An array of the blocks' addresses, as uint64_t. The first is 0. */
MUST_USE bool snapshot_list_debug_blocks(struct snapshot *snapshot, struct arena *arena,
                                         const struct debug_file *file, GArray **out, GError **error);

MUST_USE bool snapshot_read_debug_block(struct snapshot *snapshot, struct arena *arena,
                                        const struct debug_file *file, size_t number, struct cursor *out,
                                        GError **error);
