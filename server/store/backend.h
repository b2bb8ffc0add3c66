/* The interface between the store and a database. A database only stores bytes and finds them again. The
 * files in this folder encode and decode them, in the same way for every database. */
#pragma once

#include "store/probes.h"
#include "store/record.h"
#include "store/rollup_writer.h"

struct backend;

/* Each back end has its own structs, whose first members are these two. */
struct database {
    const struct backend *backend;
};

/* After a failure every read does nothing and finds nothing. So a run of reads needs one check. */
struct snapshot {
    const struct backend *backend;
    GError **error;
    bool hides_rollups;
};

MUST_USE bool snapshot_check(const struct snapshot *snapshot, GError **error);

/* Raises the error for a blob that does not decode. */
void snapshot_damaged(struct snapshot *snapshot, const char *what);

/* The start times of the uploads that a scan visits for that selection_gap. May be empty. */
struct span selection_starts(const struct selection *selection, size_t rollup);

/* The records that are committed together. */
struct commit_group;

/* NULL once the group is full, or no more are waiting. There is always a first. */
struct record *commit_group_next(struct commit_group *group);

struct stored_upload {
    int64_t origin, dictionary_id, start_ms, duration_ns;
    struct cursor id, health;
    size_t series_count;
    const int64_t *label_sets; /* By position. */
};

struct stored_vector {
    struct cursor summary, data;
};

/* A callback's argument lasts for the call. The callback may make other reads, but not the same kind. */
typedef void upload_reader(void *context, const struct stored_upload *upload);
typedef void chunk_reader(void *context, struct cursor chunk);

/* Where store.h, rollups.h or probes.h has a function of the same name, it says what that does. */
struct backend {
    bool is_shared;
    size_t max_group_size;
    /* Under concurrent load, the next group waits for one period. It waits for more, up to max_periods, while
     * it is below the target size and still growing. */
    int64_t busy_period_us;
    size_t target_group_size, max_periods;

    /* Fills in each record's append. One may be refused without harm to the rest. On success the group is
     * durable. */
    bool (*write)(struct database *database, struct commit_group *group, GError **error);
    bool (*drop_service)(struct database *database, const char *name, bool *found, GError **error);
    bool (*put_debug_file)(struct database *database, struct arena *arena, struct debug_file *file,
                           struct cursor directory, const GArray *blocks, bool *stored, GError **error);
    /* Both write the pending blobs. With NULL for `hidden`, publishing leaves no rollup there. */
    bool (*write_rollup_blobs)(struct database *database, struct rollup_writer *writer, GError **error);
    bool (*publish_rollup)(struct database *database, struct rollup_writer *writer, const char *hidden,
                           GError **error);
    bool (*put_probe)(struct database *database, const struct probe *probe, GError **error);
    bool (*put_probe_outcomes)(struct database *database, const GArray *outcomes, GError **error);
    void (*measure)(struct database *database, struct store_stats *stats); /* May be NULL. */
    void (*close)(struct database *database);

    bool (*open_snapshot)(struct database *database, struct snapshot **out, GError **error);
    void (*close_snapshot)(struct snapshot *snapshot);

    /* These append to `out`. What they put in the arena outlasts the snapshot. */
    void (*list_services)(struct snapshot *snapshot, struct arena *arena, const char *name, GArray *out);
    void (*list_rollups)(struct snapshot *snapshot, struct arena *arena, const struct service *service,
                         unsigned level, struct span span, GArray *out);
    void (*list_debug_files)(struct snapshot *snapshot, struct arena *arena, const char *build_id,
                             GArray *out);
    void (*list_probes)(struct snapshot *snapshot, struct arena *arena, int64_t now_ms, GArray *out);
    void (*list_probe_outcomes)(struct snapshot *snapshot, struct arena *arena, int64_t probe_id,
                                GArray *out);
    /* The ids of the dictionaries that have uploads that start in the span. */
    void (*list_dictionaries)(struct snapshot *snapshot, int64_t service_id, struct span starts, GArray *out);
    void (*list_contents)(struct snapshot *snapshot, struct series_key key, GArray *out);

    void (*find_stale)(struct snapshot *snapshot, struct arena *arena, struct stale_rollup *out);
    /* Counts the stale rollups that end by `until_ms`. */
    int64_t (*count_stale)(struct snapshot *snapshot, int64_t until_ms);

    void (*read_uploads)(struct snapshot *snapshot, int64_t dictionary_id, struct span starts,
                         upload_reader *read, void *context);
    void (*read_chunks)(struct snapshot *snapshot, int64_t dictionary_id, chunk_reader *read, void *context);

    /* What these find lasts until the next read. */
    const char *(*find_labels)(struct snapshot *snapshot, int64_t id);
    bool (*find_vector)(struct snapshot *snapshot, struct series_key key, int64_t content, bool with_data,
                        struct stored_vector *out);
    struct cursor (*find_debug_directory)(struct snapshot *snapshot, int64_t file_id);
    struct cursor (*find_debug_block)(struct snapshot *snapshot, int64_t file_id, size_t number);

    /* NULL unless the database is remote. `prepare` is called before a selection is read. `prefetch` gives
     * the struct series_key that are read next, in order. These `parts` of each are read together; with NULL,
     * one content of many series is read at a time. */
    void (*prepare)(struct snapshot *snapshot, const struct selection *selection);
    void (*prefetch)(struct snapshot *snapshot, const GArray *keys, const struct scan_parts *parts);
    void (*clear_cache)(struct snapshot *snapshot);
};

/* The type of a member, for declaring a function that is to be one. */
#define BACKEND_FUNCTION(member) __typeof__(*((struct backend *)0)->member)

MUST_USE bool sqlite_open(const char *path, struct store_limits limits, struct database **out,
                          GError **error);
MUST_USE bool clickhouse_open(const char *url, struct store_limits limits, struct database **out,
                              GError **error);

struct database *store_database(const struct store *store);

/* Whether `file` has more information than `other`, a debug file of the same build. */
bool debug_file_is_better(const struct debug_file *file, const struct debug_file *other);
