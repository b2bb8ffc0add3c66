/* The store in ClickHouse, which any number of servers share. docs/internals/clickhouse.md describes it. */
#pragma once

#include "store/backend.h"
#include "store/clickhouse/catalog.h"
#include "store/clickhouse/manifest.h"
#include "store/stale.h"

/* Longer than a query or a write takes, and than servers' clocks differ. */
#define GRACE_MS (10 * MINUTE_MS)

struct clickhouse_store {
    struct database database;
    struct arena arena;
    struct clickhouse_config config;
    int64_t retention_ms;
    size_t snapshot_bytes; /* The most memory that a snapshot may use. */
    GAsyncQueue *pool;
    struct clickhouse_retention *retention;

    /* The writer's. */
    uint64_t epoch; /* Counts the failed groups whose dictionary chunks may not have been stored. */
    struct inserted_rows inserted;

    /* The rollup thread's. */
    struct stale_queue *stale_queue;
    int64_t debug_stamp; /* What debug_files_stamp gave before the rollup was begun. */
};

/* The pool of idle connections. Any thread. Returning a connection reports its error. */
struct connection *pool_take(struct clickhouse_store *store);
MUST_USE bool pool_return(struct clickhouse_store *store, struct connection *conn, GError **error);

/* ClickHouse has no snapshots. So this keeps the lists that it has read, whose blobs never change. */
struct clickhouse_snapshot {
    struct snapshot base;
    struct clickhouse_store *store;
    struct connection *conn;

    struct arena catalog_arena;
    struct catalog *catalog; /* NULL until it is needed, as are the debug files. */
    bool has_all_services;
    int64_t horizon_ms;
    GArray *debug_files;

    struct arena arena; /* For the rest, which snapshot_clear_cache frees. */
    GArray *listings;
    int64_t service_id;  /* Of the selection that was last prepared. */
    GHashTable *uploads; /* By service. */
    struct intern_table *label_sets;
    GHashTable *manifests; /* By key. */
    struct blob_cache *cache;
};

static inline struct clickhouse_snapshot *snapshot_of(struct snapshot *base)
{
    return (struct clickhouse_snapshot *)base;
}

/* A catalog that has the service of that name, or with NULL all services. */
struct catalog *snapshot_catalog(struct clickhouse_snapshot *snapshot, const char *name);

/* A set of structs whose first member is an int64_t key. It lasts as long as the arena. */
GHashTable *id_table_create(struct arena *arena);

/* The members of its struct backend, and what else each file offers. */

/* debug_files.c */
BACKEND_FUNCTION(put_debug_file) clickhouse_put_debug_file;
BACKEND_FUNCTION(list_debug_files) clickhouse_list_debug_files;
BACKEND_FUNCTION(find_debug_directory) clickhouse_find_debug_directory;
BACKEND_FUNCTION(find_debug_block) clickhouse_find_debug_block;
/* Every struct debug_file that is stored, sorted by build, with the best of each build first. */
GArray *debug_files_read(struct connection *conn, struct arena *arena);
/* A number that changes whenever a debug file is stored. */
int64_t debug_files_stamp(struct connection *conn);

/* rollup_writer.c */
BACKEND_FUNCTION(write_rollup_blobs) clickhouse_write_rollup_blobs;
BACKEND_FUNCTION(publish_rollup) clickhouse_publish_rollup;

/* fetch.c */
BACKEND_FUNCTION(prefetch) clickhouse_prefetch;
BACKEND_FUNCTION(find_vector) clickhouse_find_vector;
BACKEND_FUNCTION(list_contents) clickhouse_list_contents;
BACKEND_FUNCTION(read_chunks) clickhouse_read_chunks;
struct blob_cache *blob_cache_create(struct arena *arena);
/* For when there are new manifests, whose vectors may need later chunks. */
void blob_cache_clear_chunks(struct blob_cache *cache);

/* probes.c */
BACKEND_FUNCTION(put_probe) clickhouse_put_probe;
BACKEND_FUNCTION(put_probe_outcomes) clickhouse_put_probe_outcomes;
BACKEND_FUNCTION(list_probes) clickhouse_list_probes;
BACKEND_FUNCTION(list_probe_outcomes) clickhouse_list_probe_outcomes;

/* retention.c */
struct clickhouse_retention *clickhouse_retention_create(struct clickhouse_store *store);
void clickhouse_retention_destroy(struct clickhouse_retention *retention);

/* rollups.c */
BACKEND_FUNCTION(list_rollups) clickhouse_list_rollups;
struct rollup_listing {
    int64_t service_id;
    struct span span;
    struct span middle;            /* Where it lacks the levels under an hour. May be {0}. */
    GArray *by_level[LEVEL_COUNT]; /* struct listed_rollup. */
};
/* Reads the manifests that the snapshot lacks. */
void rollups_prepare(struct clickhouse_snapshot *snapshot, const struct selection *selection);

/* stale.c. A rollup's stamp is the sum of its marks' tokens, plus this version. Raising the version has every
 * rollup made again, while queries still read the old ones. */
#define ROLLUP_VERSION 1
#define SQL_STAMP "sum(token) + " G_STRINGIFY(ROLLUP_VERSION)
/* Call it after the change that caused them has been inserted. */
void clickhouse_insert_marks(struct connection *conn, const struct stale_marks *marks);
/* The numbers from `first` up to `end`, for `level IN (%s)`. The table's key serves a list far better than a
 * range. */
const char *levels_from(struct arena *arena, unsigned first, unsigned end);
BACKEND_FUNCTION(find_stale) clickhouse_find_stale;
BACKEND_FUNCTION(count_stale) clickhouse_count_stale;
struct stale_queue *stale_queue_create(struct arena *arena);
/* Call it when the rollup that was last found has been made. */
void stale_queue_pop(struct stale_queue *queue);

/* uploads.c */
BACKEND_FUNCTION(list_dictionaries) clickhouse_list_dictionaries;
BACKEND_FUNCTION(read_uploads) clickhouse_read_uploads;
BACKEND_FUNCTION(find_labels) clickhouse_find_labels;
/* Reads the rows of the times that the snapshot has not read yet. */
void uploads_prepare(struct clickhouse_snapshot *snapshot, const struct selection *selection);

/* writer.c */
BACKEND_FUNCTION(write) clickhouse_write;
