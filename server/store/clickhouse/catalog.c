#include "store/clickhouse/catalog.h"

#include <gnutls/crypto.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"

#define MAX_INSERTED_ROWS 100000

/* The hash is cryptographic, because two names with the same key would share their data. */
int64_t catalog_key(const char *text)
{
    uint8_t digest[32];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), digest) != 0)
        g_error("GnuTLS has no SHA-256");
    struct cursor bytes = cursor_over(digest, sizeof digest);
    return (row_int(&bytes) & INT64_MAX) | 1;
}

static int64_t catalog_service_id(int64_t key, int64_t generation)
{
    return (int64_t)(((uint64_t)key + 2 * (uint64_t)generation) & INT64_MAX);
}

struct listed_service *catalog_find(struct catalog *catalog, int64_t key)
{
    struct listed_service *service = g_hash_table_lookup(catalog->services, &key);
    if (!service) {
        service = ARENA_NEW(catalog->arena, struct listed_service, 1);
        *service =
            (struct listed_service){.key = key,
                                    .id = catalog_service_id(key, 0),
                                    .metrics = arena_array(catalog->arena, sizeof(struct listed_metric))};
        g_hash_table_add(catalog->services, service);
    }
    return service;
}

static struct listed_metric *metric_at(const struct listed_service *service, size_t index)
{
    return &g_array_index(service->metrics, struct listed_metric, index);
}

/* Merges `update` into what is known of its metric, and returns the result. */
static const struct listed_metric *merge_metric(struct catalog *catalog, struct listed_service *service,
                                                struct listed_metric update)
{
    const struct metric_info *info = &update.info;
    struct listed_metric *known = NULL;
    for (size_t i = 0; i < service->metrics->len && !known; i++) {
        const struct metric_info *other = &metric_at(service, i)->info;
        if (strcmp(other->name, info->name) == 0 && strcmp(other->unit, info->unit) == 0 &&
            other->aggregation == info->aggregation)
            known = metric_at(service, i);
    }
    service->until_ms = MAX(service->until_ms, update.until_ms);
    if (!known) {
        update.info.id = catalog_key(arena_printf(catalog->arena, "%s\n%s\n%s", info->name, info->unit,
                                                  aggregation_names[info->aggregation]));
        return metric_at(service, g_array_append_val(service->metrics, update)->len - 1);
    }
    known->until_ms = MAX(known->until_ms, update.until_ms);
    known->info.decimals = MAX(known->info.decimals, info->decimals);
    known->info.longest_span_ms = MAX(known->info.longest_span_ms, info->longest_span_ms);
    return known;
}

static void read_row(struct catalog *catalog, struct cursor *rows)
{
    const char *kind = row_text(rows, catalog->arena);
    int64_t key = row_int(rows);
    int64_t generation = row_int(rows);
    struct listed_metric metric = {.until_ms = row_int(rows)};
    metric.arrived_us = row_int(rows);
    const char *name = row_text(rows, catalog->arena);
    metric.info.name = row_text(rows, catalog->arena);
    metric.info.unit = row_text(rows, catalog->arena);
    const char *aggregation = row_text(rows, catalog->arena);
    metric.info.decimals = cursor_check(rows, (uint64_t)row_int(rows), AMOUNT_MAX_DECIMALS + 1);
    metric.info.longest_span_ms = row_int(rows);

    if (strcmp(kind, "horizon") == 0)
        catalog->horizon_ms = MAX(catalog->horizon_ms, metric.until_ms);
    if (strcmp(kind, "moved") == 0)
        g_array_append_val(catalog->moved_ms, metric.until_ms);
    bool is_drop = strcmp(kind, "drop") == 0, is_metric = strcmp(kind, "metric") == 0;
    if (!is_drop && !is_metric)
        return;

    /* A metric of a later generation also ends the earlier ones, in case the row of their drop was lost. */
    struct listed_service *service = catalog_find(catalog, key);
    service->generation = MAX(service->generation, generation + is_drop);
    service->id = catalog_service_id(key, service->generation);
    if (generation == service->generation) {
        rows->damaged |= !aggregation_parse(aggregation, &metric.info.aggregation);
        service->name = name;
        merge_metric(catalog, service, metric);
    }
}

struct catalog *catalog_read(struct connection *conn, struct arena *arena, const char *keys)
{
    struct catalog *catalog = ARENA_NEW(arena, struct catalog, 1);
    *catalog = (struct catalog){arena, .services = arena_hash_table(arena, g_int64_hash, g_int64_equal),
                                .moved_ms = arena_array(arena, sizeof(int64_t))};
    struct cursor rows =
        connection_select(conn,
                          "SELECT * FROM catalog WHERE kind IN ('drop', 'horizon', 'metric', 'moved') AND %s "
                          "ORDER BY kind, generation DESC, arrived_us, metric",
                          keys ? arena_printf(arena, "key IN (0, %s)", keys) : "kind != 'moved'");
    while (connection_next(conn, &rows))
        read_row(catalog, &rows);
    return catalog;
}

static bool is_kept(const struct catalog *catalog, const struct listed_metric *metric)
{
    return *metric->info.name && metric->until_ms > catalog->horizon_ms;
}

/* Two servers may each take a metric's first upload at the same moment, in different units. The earlier has
 * the name. */
static bool has_its_name(const struct catalog *catalog, const struct listed_service *service, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (is_kept(catalog, metric_at(service, i)) &&
            strcmp(metric_at(service, i)->info.name, metric_at(service, index)->info.name) == 0)
            return false;
    return true;
}

static struct service describe(const struct catalog *catalog, const struct listed_service *listed,
                               struct arena *arena)
{
    struct metric_info *metrics = ARENA_NEW(arena, struct metric_info, listed->metrics->len);
    struct service service = {arena_text(arena, listed->name), 0, metrics, listed->id};
    for (size_t i = 0; i < listed->metrics->len; i++) {
        struct metric_info info = metric_at(listed, i)->info;
        if (!is_kept(catalog, metric_at(listed, i)))
            continue;
        info.name = has_its_name(catalog, listed, i)
                        ? arena_text(arena, info.name)
                        : arena_printf(arena, "%s (%s, %s)", info.name, info.unit,
                                       aggregation_names[info.aggregation]);
        info.unit = arena_text(arena, info.unit);
        metrics[service.metric_count++] = info;
    }
    return service;
}

void catalog_list(const struct catalog *catalog, struct arena *arena, const char *name, GArray *out)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, catalog->services);
    for (void *item; g_hash_table_iter_next(&each, &item, NULL);) {
        const struct listed_service *listed = item;
        if (catalog_keeps(catalog, listed) && (!name || strcmp(name, listed->name) == 0)) {
            struct service service = describe(catalog, listed, arena);
            g_array_append_val(out, service);
        }
    }
    g_array_sort(out, text_compare);
}

bool catalog_check_record(const struct catalog *catalog, const struct listed_service *service,
                          const struct record *record, GError **error)
{
    if (record->start_ms < catalog->horizon_ms)
        return FAIL(
            error, FAILURE_TOO_OLD,
            "the profile of %s starts at %s, and a server's --retention has dropped all from before %s; "
            "check the sender's clock, or move it with shift or from=now",
            record->service, time_format(catalog->arena, record->start_ms),
            time_format(catalog->arena, catalog->horizon_ms));
    for (size_t i = 0; i < service->metrics->len; i++) {
        const struct metric_info *info = &metric_at(service, i)->info;
        if (is_kept(catalog, metric_at(service, i)) && has_its_name(catalog, service, i) &&
            !record_check_metric(record, info->name, info->unit, aggregation_names[info->aggregation], error))
            return false;
    }
    return true;
}

static void put_row(GString *rows, const char *kind, const struct listed_service *service,
                    const struct listed_metric *metric)
{
    row_put_text(rows, kind);
    ROW_PUT(rows, service->key, service->generation, metric->until_ms, metric->arrived_us);
    row_put_text(rows, service->name);
    row_put_text(rows, metric->info.name);
    row_put_text(rows, metric->info.unit);
    row_put_text(rows, aggregation_names[metric->info.aggregation]);
    ROW_PUT(rows, metric->info.decimals, metric->info.longest_span_ms);
}

void inserted_rows_clear(struct inserted_rows *inserted)
{
    arena_clear(&inserted->arena);
    inserted->rows = NULL;
}

/* Returns whether it is new. */
static bool inserted_rows_add(struct inserted_rows *inserted, const void *row, size_t size)
{
    if (inserted->rows && intern_count(inserted->rows) == MAX_INSERTED_ROWS)
        inserted_rows_clear(inserted);
    inserted->rows = inserted->rows ? inserted->rows : intern_table_create(&inserted->arena);
    uint32_t count = intern_count(inserted->rows);
    return intern(inserted->rows, row, size) == count;
}

int64_t catalog_note(struct catalog *catalog, struct listed_service *service, const struct record *record,
                     const struct record_vector *metric, struct inserted_rows *inserted, GString *rows)
{
    int64_t last_us =
        service->metrics->len > 0 ? metric_at(service, service->metrics->len - 1)->arrived_us : 0;
    struct listed_metric update = {
        {.name = "", .unit = ""}, record->dictionary->until_ms, MAX(g_get_real_time(), last_us + 1)};
    if (metric)
        update.info =
            (struct metric_info){metric->name, metric->unit, metric->aggregation,
                                 metric->aggregation == AGGREGATION_AVERAGE ? record->gauge_span_ms : 0,
                                 .decimals = metric->decimals};
    service->name = record->service;
    const struct listed_metric *known = merge_metric(catalog, service, update);
    const int64_t row[] = {service->id, known->info.id, known->until_ms, known->info.decimals,
                           known->info.longest_span_ms};
    if (inserted_rows_add(inserted, row, sizeof row))
        put_row(rows, "metric", service, known);
    return known->info.id;
}

void catalog_put_event(GString *rows, const char *kind, int64_t key, int64_t generation, int64_t until_ms)
{
    put_row(rows, kind, &(struct listed_service){key, generation, .name = ""},
            &(struct listed_metric){{.name = "", .unit = ""}, until_ms, g_get_real_time()});
}
