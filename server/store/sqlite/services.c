/* The services and metrics that a snapshot has. */
#include "store/damage.h"
#include "store/sqlite/backend.h"

static const char *copy_text(struct arena *arena, sqlite3_stmt *row, int column)
{
    return arena_text(arena, db_text(row, column));
}

static void list_metrics(struct db *db, struct arena *arena, struct service *service)
{
    GArray *metrics = arena_array(arena, sizeof(struct metric_info));
    sqlite3_stmt *row = db_query(db,
                                 "SELECT name, unit, aggregation, longest_span_ms, decimals, id FROM metrics"
                                 " WHERE service_id = ? ORDER BY id",
                                 DB_VALUES(DB_INT(service->id)));
    while (db_next(db, row)) {
        struct metric_info metric = {.name = copy_text(arena, row, 0),
                                     .unit = copy_text(arena, row, 1),
                                     .longest_span_ms = sqlite3_column_int64(row, 3),
                                     .decimals = sqlite3_column_int(row, 4),
                                     .id = sqlite3_column_int64(row, 5)};
        if (!aggregation_parse(db_text(row, 2), &metric.aggregation) || metric.decimals > AMOUNT_MAX_DECIMALS)
            damage_fail(&db->error, "a metric does not decode");
        g_array_append_val(metrics, metric);
    }
    service->metric_count = metrics->len;
    service->metrics = (const struct metric_info *)metrics->data;
}

void sqlite_list_services(struct snapshot *snapshot, struct arena *arena, const char *name, GArray *out)
{
    struct db *db = sqlite_reader(snapshot);
    sqlite3_stmt *row =
        name ? db_query(db, "SELECT name, id FROM services WHERE name = ?", DB_VALUES(DB_TEXT(name)))
             : db_query(db, "SELECT name, id FROM services WHERE NOT dropped ORDER BY name", NULL);
    while (db_next(db, row)) {
        struct service service = {.name = copy_text(arena, row, 0), .id = sqlite3_column_int64(row, 1)};
        list_metrics(db, arena, &service);
        g_array_append_val(out, service);
    }
}
