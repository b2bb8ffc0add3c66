/* The rows of probes and their outcomes. */
#include "store/clickhouse/backend.h"

static bool insert(struct database *database, const char *table, GString *rows, GError **error)
{
    struct clickhouse_store *store = (struct clickhouse_store *)database;
    struct connection *conn = pool_take(store);
    connection_insert(conn, table, rows);
    return pool_return(store, conn, error);
}

bool clickhouse_put_probe(struct database *database, const struct probe *probe, GError **error)
{
    g_autoptr(GString) rows = g_string_new("");
    ROW_PUT(rows, probe->id, probe->changed_ms, probe->until_ms);
    row_put_text(rows, probe->service);
    row_put_text(rows, probe->match);
    row_put_text(rows, probe->function);
    row_put_text(rows, probe->values);
    return insert(database, "probes", rows, error);
}

bool clickhouse_put_probe_outcomes(struct database *database, const GArray *outcomes, GError **error)
{
    g_autoptr(GString) rows = g_string_new("");
    for (size_t i = 0; i < outcomes->len; i++) {
        const struct probe_outcome *each = &g_array_index(outcomes, struct probe_outcome, i);
        ROW_PUT(rows, each->probe_id, each->process, each->revision, each->reported_ms, each->state,
                each->has_ended, each->pid);
        row_put_text(rows, each->host);
        row_put_text(rows, each->program);
        row_put_text(rows, each->detail);
    }
    return insert(database, "probe_outcomes", rows, error);
}

void clickhouse_list_probes(struct snapshot *base, struct arena *arena, int64_t now_ms, GArray *out)
{
    struct connection *conn = snapshot_of(base)->conn;
    struct cursor rows = connection_select(
        conn,
        "SELECT * FROM (SELECT * FROM probes ORDER BY changed_ms DESC, until_ms LIMIT 1 BY id)"
        " WHERE until_ms > " SQL_INT " ORDER BY service, function, id",
        now_ms);
    while (connection_next(conn, &rows)) {
        int64_t row[3];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        struct probe probe = {.id = row[0], .changed_ms = row[1], .until_ms = row[2]};
        probe.service = row_text(&rows, arena);
        probe.match = row_text(&rows, arena);
        probe.function = row_text(&rows, arena);
        probe.values = row_text(&rows, arena);
        g_array_append_val(out, probe);
    }
}

void clickhouse_list_probe_outcomes(struct snapshot *base, struct arena *arena, int64_t probe_id, GArray *out)
{
    struct connection *conn = snapshot_of(base)->conn;
    struct cursor rows = connection_select(conn,
                                           "SELECT * FROM probe_outcomes WHERE probe_id = " SQL_INT
                                           " ORDER BY revision DESC, reported_ms LIMIT 1 BY process LIMIT %d",
                                           probe_id, MAX_PROBE_OUTCOMES);
    while (connection_next(conn, &rows)) {
        int64_t row[7];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        struct probe_outcome outcome = {row[0], row[1],       row[2], row[3], (Ember__ProbeState)row[4],
                                        row[5], .pid = row[6]};
        outcome.host = row_text(&rows, arena);
        outcome.program = row_text(&rows, arena);
        outcome.detail = row_text(&rows, arena);
        g_array_append_val(out, outcome);
    }
}
