/* Drops what is too old, and deletes the rows of what has been dropped or replaced. Every server has one, and
 * whichever comes first does the work. */
#include <string.h>

#include "base/log.h"
#include "store/clickhouse/cluster.h"
#include "store/clickhouse/migrate.h"

#define ROUND_US G_TIME_SPAN_MINUTE
/* Rows stay this long after they are hidden, for the queries that began before. */
#define GRACE_MS (10 * MINUTE_MS)
/* A deletion goes through every part of its table, so they are kept this far apart. */
#define SWEEP_PERIOD_MS (10 * MINUTE_MS)
/* They must fit in a statement. The rest wait for the next sweep. */
#define MAX_IDS 8000

struct janitor {
    struct cluster *cluster;
    GThread *thread;
    GAsyncQueue *alarm; /* Anything in it ends the thread. */
    int64_t next_sweep_ms;
};

/* The tables that have a service and a time. What refers to others goes first. */
static const char *const dated_tables[] = {"uploads", "rollups", "vectors", "blobs"};

static void note(struct link *link, const char *kind, int64_t generation, int64_t until_ms)
{
    g_autoptr(GString) rows = g_string_new("");
    catalog_put_event(rows, kind, 0, generation, until_ms);
    link_insert(link, "catalog", rows);
}

/* Whole hours, as far as the last that has an upload. */
static void move_horizon(struct link *link, int64_t retention_ms)
{
    SCOPED_ARENA(arena);
    int64_t horizon_ms = link_number(link, "SELECT max(until_ms) FROM catalog WHERE kind = 'horizon'");
    int64_t end_ms = link_number(
        link, "SELECT max(time_ms + 1) FROM uploads WHERE time_ms >= " SQL_INT " AND time_ms < " SQL_INT,
        horizon_ms, span_around(time_now_ms() - retention_ms, STRETCH_MS).from_ms);
    if (end_ms == 0)
        return;
    horizon_ms = span_around(end_ms - 1, STRETCH_MS).until_ms;
    note(link, "horizon", horizon_ms, horizon_ms);
    if (!link->error)
        log_line("dropped the profiles from before %s, to keep to --retention",
                 time_format(&arena, horizon_ms));
}

/* Returns whether there were any. */
static bool delete_any(struct link *link, const char *table, const char *condition)
{
    bool has_any = link_number(link, "SELECT toInt64(1) FROM %s WHERE %s LIMIT 1", table, condition);
    if (has_any)
        tables_delete(link, table, "%s", condition);
    return has_any;
}

static bool sweep_services(struct link *link, struct arena *arena, int64_t before_us)
{
    struct sql_set ids = sql_set_create(arena);
    struct cursor rows =
        link_select(link,
                    "SELECT key, generation FROM catalog WHERE kind = 'drop' AND arrived_us < " SQL_INT
                    " ORDER BY arrived_us DESC LIMIT %d",
                    before_us, MAX_IDS);
    while (link_next(link, &rows)) {
        int64_t key = row_int(&rows);
        sql_set_add(ids, catalog_service_id(key, row_int(&rows)));
    }
    if (ids.text->len == 0)
        return false;
    bool swept =
        delete_any(link, "catalog",
                   arena_printf(arena, "kind = 'metric' AND key + 2 * generation IN (%s)", ids.text->str));
    for (size_t i = 0; i < G_N_ELEMENTS(dated_tables); i++)
        swept |= delete_any(link, dated_tables[i], arena_printf(arena, "service IN (%s)", ids.text->str));
    return swept;
}

static bool sweep_old(struct link *link, struct arena *arena, int64_t horizon_ms)
{
    bool swept = false;
    for (size_t i = 0; i < G_N_ELEMENTS(dated_tables) && horizon_ms > 0; i++) {
        /* A wide cell that the horizon is in must go on showing which of those below it are stale. */
        int64_t width_ms = strcmp(dated_tables[i], "rollups") == 0 ? levels[LEVEL_COUNT - 1].width_ms : 1;
        swept |= delete_any(link, dated_tables[i],
                            arena_printf(arena, "time_ms < " SQL_INT " AND service != 0",
                                         span_around(horizon_ms, width_ms).from_ms));
    }
    return swept;
}

/* Of each cell's rollups, the last to be made stays. */
static bool sweep_rollups(struct link *link, struct arena *arena, int64_t before_ms)
{
    struct sql_set ids = sql_set_create(arena);
    struct cursor rows = link_select(
        link,
        "SELECT argMax(id, made_ms), groupUniqArray(id) FROM rollups WHERE id != 0 AND made_ms < " SQL_INT
        " GROUP BY level, service, time_ms HAVING min(id) != max(id) LIMIT %d",
        before_ms, MAX_IDS);
    while (link_next(link, &rows)) {
        int64_t last = row_int(&rows);
        for (size_t count = cursor_count(&rows); count > 0; count--) {
            int64_t id = row_int(&rows);
            if (id != last && intern_count(ids.members) < MAX_IDS)
                sql_set_add(ids, id);
        }
    }
    if (ids.text->len == 0)
        return false;
    tables_delete(link, "rollups", "id IN (%s)", ids.text->str);
    tables_delete(link, "blobs", "origin IN (%s)", ids.text->str);
    return true;
}

/* Those that a better one has replaced, and those of builds that no upload has any longer. */
static bool sweep_debug_files(struct link *link, struct arena *arena, int64_t before_ms, int64_t horizon_ms)
{
    const GArray *files = debug_files_read(link, arena);
    struct intern_table *used = intern_table_create(arena);
    struct cursor rows = link_select(
        link, "SELECT DISTINCT key FROM catalog WHERE kind = 'build' AND until_ms > " SQL_INT, horizon_ms);
    while (link_next(link, &rows))
        intern(used, &(int64_t){row_int(&rows)}, sizeof(int64_t));

    struct sql_set ids = sql_set_create(arena);
    const struct debug_file *best = NULL;
    for (size_t i = 0; i < files->len && intern_count(ids.members) < MAX_IDS; i++) {
        const struct debug_file *file = &g_array_index(files, struct debug_file, i);
        best = best && strcmp(best->build_id, file->build_id) == 0 ? best : file;
        bool is_used =
            intern_find(used, &(int64_t){catalog_key(file->build_id)}, sizeof(int64_t), &(uint32_t){0});
        if (best->stored_ms < before_ms && (!is_used || file->id != best->id))
            sql_set_add(ids, file->id);
    }
    if (ids.text->len == 0)
        return false;
    tables_delete(link, "debug_files", "id IN (%s) AND stored_ms < " SQL_INT, ids.text->str, before_ms);
    tables_delete(link, "blobs", "service = 0 AND origin IN (%s) AND time_ms < " SQL_INT, ids.text->str,
                  before_ms);
    return true;
}

static void sweep(struct link *link, int64_t now_ms)
{
    SCOPED_ARENA(arena);
    if (link_number(link, "SELECT max(until_ms) FROM catalog WHERE kind = 'sweep'") >
        now_ms - SWEEP_PERIOD_MS)
        return;
    int64_t before_ms = now_ms - GRACE_MS;
    int64_t horizon_ms = link_number(
        link, "SELECT max(until_ms) FROM catalog WHERE kind = 'horizon' AND arrived_us < " SQL_INT,
        before_ms * 1000);
    bool swept = sweep_services(link, &arena, before_ms * 1000);
    swept |= sweep_old(link, &arena, horizon_ms);
    swept |= sweep_rollups(link, &arena, before_ms);
    swept |= sweep_debug_files(link, &arena, before_ms, horizon_ms);
    if (swept)
        note(link, "sweep", 0, now_ms);
}

static void *keep(void *context)
{
    struct janitor *janitor = context;
    struct cluster *cluster = janitor->cluster;
    bool failing = false;
    do {
        struct link *link = cluster_take_link(cluster);
        if (cluster->retention_ms)
            move_horizon(link, cluster->retention_ms);
        if (time_now_ms() >= janitor->next_sweep_ms) {
            sweep(link, time_now_ms());
            janitor->next_sweep_ms = time_now_ms() + SWEEP_PERIOD_MS;
        }
        g_autoptr(GError) error = NULL;
        if (!cluster_return_link(cluster, link, &error) && !failing)
            log_line("cannot drop old data, and will keep trying: %s", error->message);
        failing = error != NULL;
    } while (!g_async_queue_timeout_pop(janitor->alarm, ROUND_US));
    return NULL;
}

struct janitor *janitor_create(struct cluster *cluster)
{
    struct janitor *janitor = g_new(struct janitor, 1);
    *janitor = (struct janitor){cluster, .alarm = g_async_queue_new()};
    janitor->thread = g_thread_new("janitor", keep, janitor);
    return janitor;
}

void janitor_destroy(struct janitor *janitor)
{
    g_async_queue_push(janitor->alarm, janitor);
    g_thread_join(janitor->thread);
    g_async_queue_unref(janitor->alarm);
    g_free(janitor);
}
