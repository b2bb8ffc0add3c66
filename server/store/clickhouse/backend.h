/* The store in ClickHouse, which any number of servers share. docs/internals/clickhouse.md describes it. */
#pragma once

#include "store/backend.h"
#include "store/clickhouse/catalog.h"
#include "store/clickhouse/manifest.h"
#include "store/clickhouse/stale.h"

/* Longer than a query or a write takes, and than servers' clocks differ. */
#define GRACE_MS (10 * MINUTE_MS)

struct cluster {
    struct database database;
    struct arena arena;
    struct address address;
    int64_t retention_ms;
    size_t visit_bytes; /* The most that one may hold. */
    GAsyncQueue *idle_links;
    struct janitor *janitor;

    /* The writer's. */
    uint64_t epoch; /* It counts the groups whose chunks may not have been stored. */
    struct ledger ledger;

    /* The rollup thread's. */
    struct survey *survey;
    int64_t debug_stamp; /* What debug_files_stamp gave before the rollup was begun. */
};

/* Any thread. */
struct link *cluster_take_link(struct cluster *cluster);
MUST_USE bool cluster_return_link(struct cluster *cluster, struct link *link, GError **error);

/* ClickHouse has no snapshots. So this keeps the lists that it has read, and what they refer to never
 * changes. */
struct visit {
    struct snapshot snapshot;
    struct cluster *cluster;
    struct link *link;

    struct arena lasting;
    struct catalog *catalog; /* NULL until it is needed, as are the debug files. */
    bool has_all_services;
    int64_t horizon_ms;
    GArray *debug_files;

    struct arena arena; /* Of the rest, which snapshot_forget empties. */
    GArray *listings;
    int64_t service_id;    /* Of the selection that was last prepared. */
    GHashTable *histories; /* By service. */
    struct intern_table *label_sets;
    GHashTable *manifests; /* By key. */
    struct cache *cache;
};

static inline struct visit *visit_of(struct snapshot *snapshot)
{
    return (struct visit *)snapshot;
}

/* It has the service of that name, or with NULL all. */
struct catalog *visit_catalog(struct visit *visit, const char *name);

/* A set of structs that open with an int64_t, which lasts as long as the arena. */
GHashTable *id_table_create(struct arena *arena);

/* The members of its struct backend, and what else each file offers. */

/* debug_files.c */
BACKEND_FUNCTION(put_debug_file) cluster_put_debug_file;
BACKEND_FUNCTION(list_debug_files) cluster_list_debug_files;
BACKEND_FUNCTION(find_debug_directory) cluster_find_debug_directory;
BACKEND_FUNCTION(find_debug_block) cluster_find_debug_block;
/* Every struct debug_file that has been put: by build, and of each the one that counts first. */
GArray *debug_files_read(struct link *link, struct arena *arena);
/* It changes when one is put. */
int64_t debug_files_stamp(struct link *link);

/* rollup_writer.c */
BACKEND_FUNCTION(write_draft) cluster_write_draft;
BACKEND_FUNCTION(publish) cluster_publish;

/* fetch.c */
BACKEND_FUNCTION(expect) cluster_expect;
BACKEND_FUNCTION(find_vector) cluster_find_vector;
BACKEND_FUNCTION(list_contents) cluster_list_contents;
BACKEND_FUNCTION(read_chunks) cluster_read_chunks;
struct cache *cache_create(struct arena *arena);
/* For when there are new manifests, whose vectors may need later chunks. */
void cache_forget_chunks(struct cache *cache);

/* retention.c */
struct janitor *janitor_create(struct cluster *cluster);
void janitor_destroy(struct janitor *janitor);

/* rollups.c */
BACKEND_FUNCTION(list_rollups) cluster_list_rollups;
struct listing {
    int64_t service_id;
    struct span span;
    struct span middle;            /* Where it lacks the levels under an hour. May be {0}. */
    GArray *by_level[LEVEL_COUNT]; /* struct listed_rollup. */
};
/* Reads the manifests that the visit lacks. */
void rollups_prepare(struct visit *visit, const struct selection *selection);

/* stale_queue.c */
BACKEND_FUNCTION(find_stale) cluster_find_stale;
BACKEND_FUNCTION(count_stale) cluster_count_stale;
struct survey *survey_create(struct arena *arena);
/* The one that was last found has been made. */
void survey_advance(struct survey *survey);

/* uploads.c */
BACKEND_FUNCTION(list_dictionaries) cluster_list_dictionaries;
BACKEND_FUNCTION(read_uploads) cluster_read_uploads;
BACKEND_FUNCTION(find_labels) cluster_find_labels;
/* Reads the rows of those times that the visit has not. */
void uploads_prepare(struct visit *visit, const struct selection *selection);

/* writer.c */
BACKEND_FUNCTION(write) cluster_write;
