/* Drops what is too old, and sweeps: deletes the rows of what has been dropped or replaced. Every server runs
 * this thread, and whichever comes first does the work. */
#include <string.h>

#include "base/log.h"
#include "probe_protocol.h"
#include "store/clickhouse/backend.h"
#include "store/clickhouse/tables.h"

#define ROUND_US G_TIME_SPAN_MINUTE
#define TOPOLOGY_PERIOD_US (5 * G_TIME_SPAN_SECOND)
/* A deletion rewrites every part that it touches, so they are kept this far apart. */
#define SWEEP_PERIOD_MS HOUR_MS
#define IDS_IN_A_STATEMENT 8000

struct clickhouse_retention {
    struct clickhouse_store *store;
    GThread *thread;
    GAsyncQueue *stop_queue; /* Anything in it ends the thread. */
};

/* The tables that have a service and a time. What refers to others goes first. */
static const char *const dated_tables[] = {"uploads", "rollups", "vectors", "blobs"};

static void note(struct connection *conn, const char *kind, int64_t generation, int64_t until_ms)
{
    g_autoptr(GString) rows = g_string_new("");
    catalog_put_event(rows, kind, 0, generation, until_ms);
    connection_insert(conn, "catalog", rows);
}

/* Nothing before the horizon is read. It moves to the end of the last expired hour that has an upload. */
static void move_horizon(struct connection *conn, int64_t retention_ms)
{
    SCOPED_ARENA(arena);
    int64_t horizon_ms = connection_number(conn, "SELECT max(until_ms) FROM catalog WHERE kind = 'horizon'");
    struct cursor rows = connection_select(
        conn, "SELECT max(time_ms), count() FROM uploads WHERE time_ms >= " SQL_INT " AND time_ms < " SQL_INT,
        horizon_ms, span_around(time_now_ms() - retention_ms, DICTIONARY_SPAN_MS).from_ms);
    int64_t last_ms = row_int(&rows);
    if (row_int(&rows) == 0)
        return;
    horizon_ms = span_around(last_ms, DICTIONARY_SPAN_MS).until_ms;
    note(conn, "horizon", horizon_ms, horizon_ms);
    if (!conn->error)
        log_line("dropped the profiles from before %s, to keep to --retention",
                 time_format(&arena, horizon_ms));
}

/* It deletes what was dropped or replaced between two times, which are GRACE_MS or more ago. */
struct sweep {
    struct connection *conn;
    struct arena *arena;
    struct span times;
};

static GArray *read_ids(const struct sweep *sweep, struct cursor rows)
{
    GArray *ids = arena_array(sweep->arena, sizeof(int64_t));
    while (connection_next(sweep->conn, &rows))
        g_array_append_vals(ids, &(int64_t){row_int(&rows)}, 1);
    return ids;
}

/* `condition` ends in the column that has the ids. */
static void delete_ids(const struct sweep *sweep, const char *table, const char *condition, const GArray *ids)
{
    for (size_t first = 0; first < ids->len; first += IDS_IN_A_STATEMENT) {
        struct sql_set set = sql_set_create(sweep->arena);
        for (size_t i = first; i < MIN(ids->len, first + IDS_IN_A_STATEMENT); i++)
            sql_set_add(set, g_array_index(ids, int64_t, i));
        tables_delete(sweep->conn, table, "%s IN (%s)", condition, set.text->str);
    }
}

static void sweep_services(const struct sweep *sweep)
{
    const GArray *ids =
        read_ids(sweep, connection_select(sweep->conn,
                                          "SELECT " SERVICE_ID_SQL
                                          " FROM catalog WHERE kind = 'drop' AND until_ms >= " SQL_INT
                                          " AND until_ms < " SQL_INT,
                                          sweep->times.from_ms, sweep->times.until_ms));
    delete_ids(sweep, "catalog", "kind = 'metric' AND " SERVICE_ID_SQL, ids);
    for (size_t i = 0; i < G_N_ELEMENTS(dated_tables); i++)
        delete_ids(sweep, dated_tables[i], "service", ids);
}

static int64_t horizon_at(struct connection *conn, int64_t time_ms)
{
    return connection_number(
        conn, "SELECT max(until_ms) FROM catalog WHERE kind = 'horizon' AND arrived_us < " SQL_INT,
        time_ms * 1000);
}

/* A day is a partition. It is left alone while it has an upload to keep, so that it is never rewritten. */
static void sweep_old(const struct sweep *sweep, int64_t horizon_ms)
{
    struct connection *conn = sweep->conn;
    int64_t before_ms = horizon_at(conn, sweep->times.from_ms);
    if (horizon_ms == before_ms)
        return;
    struct span day = span_around(horizon_ms, DAY_MS);
    bool is_in_use = connection_number(
        conn, "SELECT toInt64(1) FROM uploads WHERE time_ms >= " SQL_INT " AND time_ms < " SQL_INT " LIMIT 1",
        horizon_ms, day.until_ms);
    int64_t until_ms = is_in_use ? day.from_ms : horizon_ms;
    if (until_ms <= span_around(before_ms, DAY_MS).from_ms)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(dated_tables); i++) {
        /* The marks of a wide rollup that straddles the horizon must stay, or stale ones inside it are
         * missed. */
        int64_t width_ms = strcmp(dated_tables[i], "rollups") == 0 ? levels[LEVEL_COUNT - 1].width_ms : 1;
        tables_delete(conn, dated_tables[i], "time_ms < " SQL_INT " AND service != 0",
                      span_around(until_ms, width_ms).from_ms);
    }
    tables_delete(conn, "catalog", "kind IN ('build', 'horizon', 'moved') AND until_ms < " SQL_INT, until_ms);
}

/* Where a rollup has been made again, keeps only the one that a reader would take, or else the latest. */
static void sweep_rollups(const struct sweep *sweep)
{
    struct cursor rows = connection_select(
        sweep->conn,
        "SELECT arrayJoin(arrayPopFront(arraySort("
        "(i, stamp, total, whole, made) -> (stamp != total, stamp = total AND NOT whole, -made, i),"
        " ids, stamps, arrayResize([latest], length(ids), latest), wholes, times))) FROM ("
        "SELECT " SQL_STAMP " AS latest, groupArrayIf(id, id != 0) AS ids, groupArrayIf(stamp, id != 0) AS "
        "stamps,"
        " groupArrayIf(is_whole, id != 0) AS wholes, groupArrayIf(made_ms, id != 0) AS times FROM rollups"
        " WHERE made_ms < " SQL_INT " AND (level, service, time_ms) GLOBAL IN ("
        "SELECT level, service, time_ms FROM rollups WHERE id != 0 AND made_ms >= " SQL_INT ")"
        " GROUP BY level, service, time_ms)",
        sweep->times.until_ms, sweep->times.from_ms);
    const GArray *ids = read_ids(sweep, rows);
    delete_ids(sweep, "rollups", "id", ids);
    delete_ids(sweep, "blobs", "origin", ids);
}

/* Deletes the debug files that a better one has replaced, and those of builds that no upload has. */
static void sweep_debug_files(const struct sweep *sweep, int64_t horizon_ms)
{
    const GArray *files = debug_files_read(sweep->conn, sweep->arena);
    struct intern_table *used = intern_table_create(sweep->arena);
    struct cursor rows = connection_select(
        sweep->conn, "SELECT DISTINCT key FROM catalog WHERE kind = 'build' AND until_ms > " SQL_INT,
        horizon_ms);
    while (connection_next(sweep->conn, &rows))
        intern(used, &(int64_t){row_int(&rows)}, sizeof(int64_t));

    GArray *ids = arena_array(sweep->arena, sizeof(int64_t));
    const struct debug_file *best = NULL;
    int64_t before_ms = sweep->times.until_ms;
    for (size_t i = 0; i < files->len; i++) {
        const struct debug_file *file = &g_array_index(files, struct debug_file, i);
        best = best && strcmp(best->build_id, file->build_id) == 0 ? best : file;
        bool is_used =
            intern_find(used, &(int64_t){catalog_key(file->build_id)}, sizeof(int64_t), &(uint32_t){0});
        if (best->stored_ms < before_ms && (!is_used || file->id != best->id))
            g_array_append_val(ids, file->id);
    }
    delete_ids(sweep, "debug_files", arena_printf(sweep->arena, "stored_ms < " SQL_INT " AND id", before_ms),
               ids);
    delete_ids(sweep, "blobs",
               arena_printf(sweep->arena, "service = 0 AND time_ms < " SQL_INT " AND origin", before_ms),
               ids);
}

static void delete_before(struct connection *conn, const char *table, const char *column, int64_t time_ms)
{
    if (connection_number(conn, "SELECT count() FROM %s WHERE %s < " SQL_INT, table, column, time_ms))
        tables_delete(conn, table, "%s < " SQL_INT, column, time_ms);
}

static void sweep_probes(const struct sweep *sweep)
{
    int64_t before_ms = sweep->times.until_ms - PROBE_MAX_HOURS * HOUR_MS;
    delete_before(sweep->conn, "probes", "changed_ms", before_ms);
    delete_before(sweep->conn, "probe_outcomes", "reported_ms", before_ms);
}

/* Each sweep goes on from where the last one ended, on whichever server. */
static void sweep_if_due(struct connection *conn)
{
    SCOPED_ARENA(arena);
    struct sweep sweep = {conn,
                          &arena,
                          {connection_number(conn, "SELECT max(until_ms) FROM catalog WHERE kind = 'sweep'"),
                           time_now_ms() - GRACE_MS}};
    if (sweep.times.until_ms - sweep.times.from_ms < SWEEP_PERIOD_MS)
        return;
    int64_t horizon_ms = horizon_at(conn, sweep.times.until_ms);
    sweep_services(&sweep);
    sweep_old(&sweep, horizon_ms);
    sweep_rollups(&sweep);
    sweep_debug_files(&sweep, horizon_ms);
    sweep_probes(&sweep);
    note(conn, "sweep", 0, sweep.times.until_ms);
}

static void *run_retention(void *context)
{
    struct clickhouse_retention *retention = context;
    struct clickhouse_store *store = retention->store;
    bool failing = false;
    int64_t next_round_us = 0;
    do {
        struct connection *conn = pool_take(store);
        topology_refresh(conn);
        if (g_get_monotonic_time() < next_round_us) {
            (void)!pool_return(store, conn, NULL);
            continue;
        }
        if (store->retention_ms)
            move_horizon(conn, store->retention_ms);
        sweep_if_due(conn);
        g_autoptr(GError) error = NULL;
        if (!pool_return(store, conn, &error) && !failing && !store->config.is_closing)
            log_line("cannot drop old data, and will keep trying: %s", error->message);
        failing = error != NULL;
        next_round_us = g_get_monotonic_time() + ROUND_US;
    } while (!g_async_queue_timeout_pop(retention->stop_queue, TOPOLOGY_PERIOD_US));
    return NULL;
}

struct clickhouse_retention *clickhouse_retention_create(struct clickhouse_store *store)
{
    struct clickhouse_retention *retention = g_new(struct clickhouse_retention, 1);
    *retention = (struct clickhouse_retention){store, .stop_queue = g_async_queue_new()};
    retention->thread = g_thread_new("retention", run_retention, retention);
    return retention;
}

void clickhouse_retention_destroy(struct clickhouse_retention *retention)
{
    g_async_queue_push(retention->stop_queue, retention);
    g_thread_join(retention->thread);
    g_async_queue_unref(retention->stop_queue);
    g_free(retention);
}
