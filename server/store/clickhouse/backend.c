#include "store/clickhouse/backend.h"

#include <curl/curl.h>

#include "base/limits.h"
#include "store/clickhouse/tables.h"

/* However little memory a snapshot may use, it must be able to fetch a vector. */
#define LEAST_REPLY_BYTES (512 * MIB)

struct connection *pool_take(struct clickhouse_store *store)
{
    struct connection *conn = g_async_queue_try_pop(store->pool);
    return conn ? conn : connection_create(&store->config, MAX(store->snapshot_bytes, LEAST_REPLY_BYTES));
}

bool pool_return(struct clickhouse_store *store, struct connection *conn, GError **error)
{
    bool succeeded = connection_end(conn, error);
    g_async_queue_push_front(store->pool, conn);
    return succeeded;
}

GHashTable *id_table_create(struct arena *arena)
{
    return arena_hash_table(arena, g_int64_hash, g_int64_equal);
}

static struct catalog *read_one_service(struct connection *conn, struct arena *arena, const char *name)
{
    struct catalog *catalog = catalog_read(conn, arena, arena_printf(arena, SQL_INT, catalog_key(name)));
    catalog_find(catalog, catalog_key(name));
    return catalog;
}

struct catalog *snapshot_catalog(struct clickhouse_snapshot *snapshot, const char *name)
{
    if (snapshot->has_all_services ||
        (name && snapshot->catalog &&
         g_hash_table_contains(snapshot->catalog->services, &(int64_t){catalog_key(name)})))
        return snapshot->catalog;
    bool is_first = !snapshot->catalog;
    snapshot->catalog = name ? read_one_service(snapshot->conn, &snapshot->catalog_arena, name)
                             : catalog_read(snapshot->conn, &snapshot->catalog_arena, NULL);
    snapshot->has_all_services = !name;
    snapshot->horizon_ms = is_first ? snapshot->catalog->horizon_ms : snapshot->horizon_ms;
    return snapshot->catalog;
}

static void clickhouse_list_services(struct snapshot *base, struct arena *arena, const char *name,
                                     GArray *out)
{
    catalog_list(snapshot_catalog(snapshot_of(base), name), arena, name, out);
}

static bool clickhouse_drop_service(struct database *database, const char *name, bool *found, GError **error)
{
    SCOPED_ARENA(arena);
    struct clickhouse_store *store = (struct clickhouse_store *)database;
    struct connection *conn = pool_take(store);
    struct catalog *catalog = read_one_service(conn, &arena, name);
    const struct listed_service *service = catalog_find(catalog, catalog_key(name));
    GString *rows = arena_string(&arena);
    *found = catalog_keeps(catalog, service);
    if (*found)
        catalog_put_event(rows, "drop", service->key, service->generation, time_now_ms());
    connection_insert(conn, "catalog", rows);
    return pool_return(store, conn, error);
}

static void clickhouse_prepare(struct snapshot *base, const struct selection *selection)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    snapshot->service_id = selection->service->id;
    uploads_prepare(snapshot, selection);
    rollups_prepare(snapshot, selection);
}

static void clickhouse_clear_cache(struct snapshot *base)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    arena_clear(&snapshot->arena);
    snapshot->listings = arena_array(&snapshot->arena, sizeof(struct rollup_listing));
    snapshot->uploads = id_table_create(&snapshot->arena);
    snapshot->label_sets = intern_table_create(&snapshot->arena);
    snapshot->manifests = id_table_create(&snapshot->arena);
    snapshot->cache = blob_cache_create(&snapshot->arena);
}

static bool clickhouse_open_snapshot(struct database *database, struct snapshot **out, GError **error)
{
    (void)error;
    struct clickhouse_store *store = (struct clickhouse_store *)database;
    struct connection *conn = pool_take(store);
    struct clickhouse_snapshot *snapshot = g_new(struct clickhouse_snapshot, 1);
    *snapshot = (struct clickhouse_snapshot){{database->backend, .error = &conn->error}, store, .conn = conn};
    clickhouse_clear_cache(&snapshot->base);
    *out = &snapshot->base;
    return true;
}

static void clickhouse_close_snapshot(struct snapshot *base)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    (void)!pool_return(snapshot->store, snapshot->conn, NULL);
    arena_clear(&snapshot->arena);
    arena_clear(&snapshot->catalog_arena);
    g_free(snapshot);
}

static void clickhouse_close(struct database *database)
{
    struct clickhouse_store *store = (struct clickhouse_store *)database;
    store->config.is_closing = true;
    g_clear_pointer(&store->retention, clickhouse_retention_destroy);
    g_async_queue_unref(store->pool);
    inserted_rows_clear(&store->inserted);
    arena_clear(&store->arena);
    g_free(store);
}

static const struct backend backend = {
    .is_shared = true,
    .max_group_size = 2048,
    /* Each insert is a new part of a table, which ClickHouse must then merge with the others. */
    .busy_period_us = 50000,
    .target_group_size = 512,
    .max_periods = 10,
    .write = clickhouse_write,
    .drop_service = clickhouse_drop_service,
    .put_debug_file = clickhouse_put_debug_file,
    .write_rollup_blobs = clickhouse_write_rollup_blobs,
    .publish_rollup = clickhouse_publish_rollup,
    .put_probe = clickhouse_put_probe,
    .put_probe_outcomes = clickhouse_put_probe_outcomes,
    .close = clickhouse_close,
    .open_snapshot = clickhouse_open_snapshot,
    .close_snapshot = clickhouse_close_snapshot,
    .list_services = clickhouse_list_services,
    .list_rollups = clickhouse_list_rollups,
    .list_debug_files = clickhouse_list_debug_files,
    .list_probes = clickhouse_list_probes,
    .list_probe_outcomes = clickhouse_list_probe_outcomes,
    .list_dictionaries = clickhouse_list_dictionaries,
    .list_contents = clickhouse_list_contents,
    .find_stale = clickhouse_find_stale,
    .count_stale = clickhouse_count_stale,
    .read_uploads = clickhouse_read_uploads,
    .read_chunks = clickhouse_read_chunks,
    .find_labels = clickhouse_find_labels,
    .find_vector = clickhouse_find_vector,
    .find_debug_directory = clickhouse_find_debug_directory,
    .find_debug_block = clickhouse_find_debug_block,
    .prepare = clickhouse_prepare,
    .prefetch = clickhouse_prefetch,
    .clear_cache = clickhouse_clear_cache,
};

bool clickhouse_open(const char *url, struct store_limits limits, struct database **out, GError **error)
{
    if (limits.max_bytes)
        return FAIL(error, FAILURE_PARAMETER, "--max-size is for a file; with ClickHouse, use --retention");
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct clickhouse_store *store = g_new(struct clickhouse_store, 1);
    *store =
        (struct clickhouse_store){{&backend},
                                  .retention_ms = limits.retention_ms,
                                  .snapshot_bytes = limits.snapshot_bytes ? limits.snapshot_bytes : INT64_MAX,
                                  .pool = g_async_queue_new_full((GDestroyNotify)connection_destroy)};
    if (!clickhouse_config_parse(&store->arena, url, &store->config, error) ||
        !(tables_migrate(&store->config, error) || FAIL_IN(error, "cannot use %s: ", url))) {
        clickhouse_close(&store->database);
        return false;
    }
    store->stale_queue = stale_queue_create(&store->arena);
    store->retention = clickhouse_retention_create(store);
    *out = &store->database;
    return true;
}
