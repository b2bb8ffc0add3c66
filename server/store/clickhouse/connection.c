#include "store/clickhouse/connection.h"

#include <string.h>

#include "base/intern.h"
#include "store/clickhouse/transport.h"

#define QUORUM_TIMEOUT_MS 10000
/* A replica that is cut off from Keeper may take this long to find out, and so to stop answering. */
#define KEEPER_LOSS_MS 20000
/* How long inserts ask only for a majority. Finding that a replica is down takes no time, but finding that
 * one is behind takes KEEPER_LOSS_MS, so that is tried less often. */
#define AWAY_US (10 * G_TIME_SPAN_SECOND)
#define BEHIND_US (2 * G_TIME_SPAN_MINUTE)

/* These override the user's settings profile. Each is sent only if the release knows it. */
static const char *const settings[][2] = {
    /* No partial answers, and no stale or cached ones. */
    {"skip_unavailable_shards", "0"},
    {"fallback_to_stale_replicas_for_distributed_queries", "0"},
    {"read_overflow_mode", "throw"},
    {"read_overflow_mode_leaf", "throw"},
    {"set_overflow_mode", "throw"},
    {"distinct_overflow_mode", "throw"},
    {"transfer_overflow_mode", "throw"},
    {"group_by_overflow_mode", "throw"},
    {"sort_overflow_mode", "throw"},
    {"result_overflow_mode", "throw"},
    {"timeout_overflow_mode", "throw"},
    {"timeout_overflow_mode_leaf", "throw"},
    {"limit", "0"},
    {"offset", "0"},
    {"use_query_cache", "0"},
    /* The sum or the greatest of no rows is 0. */
    {"aggregate_functions_null_for_empty", "0"},
    /* No HTTP status before the outcome is known. */
    {"send_progress_in_http_headers", "0"},
    /* No insert that is only queued. */
    {"insert_distributed_sync", "1"},
    {"async_insert", "0"},
    /* An insert that lacks its quorum holds up no other. */
    {"insert_quorum_parallel", "1"},
    /* Two equal blocks of rows are both inserted. */
    {"insert_deduplicate", "0"},
    {"deduplicate_insert", "disable"},
    /* A node that is away is reported well before the connection is given up. */
    {"connect_timeout_with_failover_ms", "1000"},
};

/* Settings that make sure that the replica that answers has every insert that has returned. */
static const char *read_settings(const struct clickhouse_config *config)
{
    /* In ClickHouse Cloud this has it catch up first. On replicated tables it would look only for the last
     * insert, and would hide those that were made in parallel. */
    if (!config->cluster)
        return "&select_sequential_consistency=1";
    return can_use_majority(config)
               ? "&select_sequential_consistency=0&max_replica_delay_for_distributed_queries=" G_STRINGIFY(
                     MAX_LAG_S)
               : "&select_sequential_consistency=0";
}

static gboolean put_keeper_check(const GMatchInfo *match, GString *out, void *database)
{
    g_autofree char *from = g_match_info_fetch(match, 0);
    bool has_condition = g_str_has_suffix(from, "WHERE");
    g_string_append_printf(out,
                           "%s%s 0 IN (SELECT throwIf(count() > 0) FROM system.replicas"
                           " WHERE database = '%s' AND (is_readonly OR is_session_expired))%s",
                           from, has_condition ? "" : " WHERE", (const char *)database,
                           has_condition ? " AND" : "");
    return false;
}

/* A replica that has lost Keeper learns of no insert, and so may report no lag. This makes its reads fail. A
 * subquery of IN is run by whichever replica reads the table. */
static void add_keeper_check(const struct clickhouse_config *config, GString *statement)
{
    g_autoptr(GRegex) table = g_regex_new(" FROM \\w++(?!\\.)( (PRE)?WHERE)?", G_REGEX_RAW, 0, NULL);
    g_autofree char *checked = g_regex_replace_eval(table, statement->str, -1, 0, 0, put_keeper_check,
                                                    (void *)config->database, NULL);
    g_string_assign(statement, checked);
}

G_GNUC_PRINTF(2, 0)
static struct cursor run(struct connection *conn, const char *format, va_list arguments)
{
    g_autoptr(GString) statement = g_string_new("");
    g_string_vprintf(statement, format, arguments);
    if (can_use_majority(conn->config))
        add_keeper_check(conn->config, statement);
    transport_post(conn, (struct statement){read_settings(conn->config),
                                            .body = g_string_append(statement, " FORMAT RowBinary")});
    return cursor_over(conn->reply->str, conn->error ? 0 : conn->reply->len);
}

struct cursor connection_select(struct connection *conn, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct cursor rows = run(conn, format, arguments);
    va_end(arguments);
    return rows;
}

int64_t connection_number(struct connection *conn, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct cursor rows = run(conn, format, arguments);
    va_end(arguments);
    return row_int(&rows);
}

static long change_tables(struct connection *conn, const char *timeout, const char *text)
{
    g_autoptr(GString) body = g_string_new(text);
    return transport_post(conn, (struct statement){timeout, .body = body});
}

void connection_execute(struct connection *conn, const char *statement)
{
    change_tables(conn, "&distributed_ddl_task_timeout=40", statement);
}

void connection_enqueue(struct connection *conn, const char *statement)
{
    if (change_tables(conn, "&distributed_ddl_task_timeout=5", statement) == TIMEOUT_EXCEEDED)
        g_clear_error(&conn->error);
}

void connection_choose_settings(struct connection *conn)
{
    SCOPED_ARENA(arena);
    for (struct cursor rows = connection_select(conn, "SELECT name FROM system.settings");
         connection_next(conn, &rows);) {
        const char *name = row_text(&rows, &arena);
        for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
            if (strcmp(name, settings[i][0]) == 0)
                g_string_append_printf(conn->config->settings, "&%s=%s", name, settings[i][1]);
    }
}

bool connection_next(struct connection *conn, const struct cursor *rows)
{
    if (rows->damaged)
        connection_fail(conn, FAILURE_INTERNAL,
                        "ClickHouse's rows do not decode; have its tables been changed?");
    return !conn->error && cursor_size(*rows) > 0;
}

static long insert(struct connection *conn, const char *table, const GString *rows, int64_t quorum,
                   int timeout_ms)
{
    SCOPED_ARENA(arena);
    return transport_post(
        conn, (struct statement){
                  arena_printf(&arena, "&insert_quorum=" SQL_INT "&insert_quorum_timeout=%d",
                               quorum > 1 ? quorum : 0, timeout_ms),
                  arena_printf(&arena, "%s%s", table, conn->config->inserts_locally ? "_local" : ""), rows});
}

/* Returns false if a replica is away or behind, and otherwise true, whether or not the insert has failed. */
static bool insert_on_all(struct connection *conn, const char *table, const GString *rows, int64_t replicas)
{
    struct clickhouse_config *config = conn->config;
    if (g_get_monotonic_time() < config->majority_until_us)
        return false;
    long code = insert(conn, table, rows, replicas, KEEPER_LOSS_MS);
    if (code != TOO_FEW_LIVE_REPLICAS && code != UNKNOWN_STATUS_OF_INSERT)
        return true;
    g_clear_error(&conn->error);
    config->majority_until_us =
        g_get_monotonic_time() + (code == TOO_FEW_LIVE_REPLICAS ? AWAY_US : BEHIND_US);
    return false;
}

void connection_begin_insert(struct connection *conn, const char *table, GString *rows)
{
    if (rows->len > 0 && !conn->error) {
        int64_t replicas = conn->config->replicas;
        if (!can_use_majority(conn->config)) {
            insert(conn, table, rows, replicas, QUORUM_TIMEOUT_MS);
        } else if (!insert_on_all(conn, table, rows, replicas)) {
            insert(conn, table, rows, replicas / 2 + 1, QUORUM_TIMEOUT_MS);
            if (!conn->error)
                conn->visible_us = g_get_monotonic_time() + VISIBLE_AFTER_US;
        }
    }
    g_string_truncate(rows, 0);
}

void connection_insert(struct connection *conn, const char *table, GString *rows)
{
    connection_begin_insert(conn, table, rows);
    int64_t wait_us = conn->visible_us - g_get_monotonic_time();
    if (wait_us > 0)
        g_usleep(wait_us);
}

void row_put_ints(GString *rows, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        g_string_append_len(rows, (const char *)&(int64_t){GINT64_TO_LE(values[i])}, sizeof(int64_t));
}

void row_put_text(GString *rows, const char *text)
{
    blob_put_bytes(rows, text, strlen(text));
}

const char *row_text(struct cursor *rows, struct arena *arena)
{
    return (const char *)blob_copy(arena, cursor_bytes(rows)).at;
}

struct sql_set sql_set_create(struct arena *arena)
{
    return (struct sql_set){arena_string(arena), intern_table_create(arena)};
}

void sql_set_add(struct sql_set set, int64_t value)
{
    uint32_t count = intern_count(set.members);
    if (intern(set.members, &value, sizeof value) == count)
        g_string_append_printf(set.text, "%s" SQL_INT, count ? "," : "", value);
}
