#include "store/clickhouse/backend.h"

#include <curl/curl.h>

#include "base/limits.h"
#include "store/clickhouse/tables.h"

/* However little a visit may hold, it must be able to fetch a vector. */
#define LEAST_REPLY_BYTES (512 * MIB)

struct link *cluster_take_link(struct cluster *cluster)
{
    struct link *link = g_async_queue_try_pop(cluster->idle_links);
    return link ? link : link_create(&cluster->address, MAX(cluster->visit_bytes, LEAST_REPLY_BYTES));
}

bool cluster_return_link(struct cluster *cluster, struct link *link, GError **error)
{
    bool succeeded = link_end(link, error);
    g_async_queue_push_front(cluster->idle_links, link);
    return succeeded;
}

GHashTable *id_table_create(struct arena *arena)
{
    return arena_own(arena, g_hash_table_new(g_int64_hash, g_int64_equal),
                     (GDestroyNotify)g_hash_table_unref);
}

static struct catalog *read_one_service(struct link *link, struct arena *arena, const char *name)
{
    struct catalog *catalog = catalog_read(link, arena, arena_printf(arena, SQL_INT, catalog_key(name)));
    catalog_find(catalog, catalog_key(name));
    return catalog;
}

struct catalog *visit_catalog(struct visit *visit, const char *name)
{
    if (visit->has_all_services ||
        (name && visit->catalog &&
         g_hash_table_contains(visit->catalog->services, &(int64_t){catalog_key(name)})))
        return visit->catalog;
    bool is_first = !visit->catalog;
    visit->catalog = name ? read_one_service(visit->link, &visit->lasting, name)
                          : catalog_read(visit->link, &visit->lasting, NULL);
    visit->has_all_services = !name;
    visit->horizon_ms = is_first ? visit->catalog->horizon_ms : visit->horizon_ms;
    return visit->catalog;
}

static void cluster_list_services(struct snapshot *snapshot, struct arena *arena, const char *name,
                                  GArray *out)
{
    catalog_list(visit_catalog(visit_of(snapshot), name), arena, name, out);
}

static bool cluster_drop_service(struct database *database, const char *name, bool *found, GError **error)
{
    SCOPED_ARENA(arena);
    struct cluster *cluster = (struct cluster *)database;
    struct link *link = cluster_take_link(cluster);
    struct catalog *catalog = read_one_service(link, &arena, name);
    const struct listed_service *service = catalog_find(catalog, catalog_key(name));
    GString *rows = arena_string(&arena);
    *found = catalog_keeps(catalog, service);
    if (*found)
        catalog_put_event(rows, "drop", service->key, service->generation, time_now_ms());
    link_insert(link, "catalog", rows);
    return cluster_return_link(cluster, link, error);
}

static void cluster_prepare(struct snapshot *snapshot, const struct selection *selection)
{
    struct visit *visit = visit_of(snapshot);
    visit->service_id = selection->service->id;
    uploads_prepare(visit, selection);
    rollups_prepare(visit, selection);
}

static void cluster_forget(struct snapshot *snapshot)
{
    struct visit *visit = visit_of(snapshot);
    arena_clear(&visit->arena);
    visit->listings = arena_array(&visit->arena, sizeof(struct listing));
    visit->histories = id_table_create(&visit->arena);
    visit->label_sets = intern_table_create(&visit->arena);
    visit->manifests = id_table_create(&visit->arena);
    visit->cache = cache_create(&visit->arena);
}

static bool cluster_open_snapshot(struct database *database, struct snapshot **out, GError **error)
{
    (void)error;
    struct cluster *cluster = (struct cluster *)database;
    struct link *link = cluster_take_link(cluster);
    struct visit *visit = g_new(struct visit, 1);
    *visit = (struct visit){{database->backend, .error = &link->error}, cluster, .link = link};
    cluster_forget(&visit->snapshot);
    *out = &visit->snapshot;
    return true;
}

static void cluster_close_snapshot(struct snapshot *snapshot)
{
    struct visit *visit = visit_of(snapshot);
    (void)!cluster_return_link(visit->cluster, visit->link, NULL);
    arena_clear(&visit->arena);
    arena_clear(&visit->lasting);
    g_free(visit);
}

static void cluster_close(struct database *database)
{
    struct cluster *cluster = (struct cluster *)database;
    cluster->address.is_closing = true;
    g_clear_pointer(&cluster->janitor, janitor_destroy);
    g_async_queue_unref(cluster->idle_links);
    ledger_clear(&cluster->ledger);
    arena_clear(&cluster->arena);
    g_free(cluster);
}

static const struct backend backend = {
    .largest_group = 2048,
    /* Each insert is a new part of a table, which ClickHouse must then merge with the others. */
    .busy_period_us = 50000,
    .fair_group = 512,
    .most_periods = 10,
    .write = cluster_write,
    .drop_service = cluster_drop_service,
    .put_debug_file = cluster_put_debug_file,
    .write_draft = cluster_write_draft,
    .publish = cluster_publish,
    .close = cluster_close,
    .open_snapshot = cluster_open_snapshot,
    .close_snapshot = cluster_close_snapshot,
    .list_services = cluster_list_services,
    .list_rollups = cluster_list_rollups,
    .list_debug_files = cluster_list_debug_files,
    .list_dictionaries = cluster_list_dictionaries,
    .list_contents = cluster_list_contents,
    .find_stale = cluster_find_stale,
    .count_stale = cluster_count_stale,
    .read_uploads = cluster_read_uploads,
    .read_chunks = cluster_read_chunks,
    .find_labels = cluster_find_labels,
    .find_vector = cluster_find_vector,
    .find_debug_directory = cluster_find_debug_directory,
    .find_debug_block = cluster_find_debug_block,
    .prepare = cluster_prepare,
    .expect = cluster_expect,
    .forget = cluster_forget,
};

bool clickhouse_open(const char *url, struct store_limits limits, struct database **out, GError **error)
{
    if (limits.max_bytes)
        return FAIL(error, FAILURE_PARAMETER, "--max-size is for a file; with ClickHouse, use --retention");
    curl_global_init(CURL_GLOBAL_DEFAULT);
    struct cluster *cluster = g_new(struct cluster, 1);
    *cluster = (struct cluster){{&backend},
                                .retention_ms = limits.retention_ms,
                                .visit_bytes = limits.snapshot_bytes ? limits.snapshot_bytes : INT64_MAX,
                                .idle_links = g_async_queue_new_full((GDestroyNotify)link_destroy)};
    if (!address_parse(&cluster->arena, url, &cluster->address, error) ||
        !(tables_migrate(&cluster->address, error) || FAIL_IN(error, "cannot use %s: ", url))) {
        cluster_close(&cluster->database);
        return false;
    }
    cluster->survey = survey_create(&cluster->arena);
    cluster->janitor = janitor_create(cluster);
    *out = &cluster->database;
    return true;
}
