#include "store/clickhouse/connection.h"

#include <string.h>

#include "base/intern.h"
#include "store/clickhouse/transport.h"

#define QUORUM_TIMEOUT_MS 10000
/* A replica that is cut off from Keeper may take this long to find out, and so to stop answering. */
#define CUT_OFF_MS 20000
/* Until every replica is asked again. To learn that one is away takes no time, but that one is behind takes
 * CUT_OFF_MS. */
#define AWAY_US (10 * G_TIME_SPAN_SECOND)
#define BEHIND_US (2 * G_TIME_SPAN_MINUTE)

/* Whatever the user's profile says. Each is sent if the release knows it. */
static const char *const settings[][2] = {
    /* No part of an answer, and none from before. */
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
    /* No status before the outcome is known. */
    {"send_progress_in_http_headers", "0"},
    /* No insert that is only queued. */
    {"insert_distributed_sync", "1"},
    {"async_insert", "0"},
    /* An insert that lacks its quorum holds up no other. */
    {"insert_quorum_parallel", "1"},
    /* Blocks that are alike are not the same block. */
    {"insert_deduplicate", "0"},
    {"deduplicate_insert", "disable"},
    /* A node that is away is reported well before the connection is given up. */
    {"connect_timeout_with_failover_ms", "1000"},
};

/* So that the replica that answers has every insert that has returned. */
static const char *read_settings(const struct address *address)
{
    /* In ClickHouse Cloud this has it catch up first. On replicated tables it would look only for the last
     * insert, and would hide those that were made in parallel. */
    if (!address->cluster)
        return "&select_sequential_consistency=1";
    return address_can_spare_replica(address)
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
static void add_keeper_check(const struct address *address, GString *statement)
{
    g_autoptr(GRegex) table = g_regex_new(" FROM \\w++(?!\\.)( (PRE)?WHERE)?", G_REGEX_RAW, 0, NULL);
    g_autofree char *checked = g_regex_replace_eval(table, statement->str, -1, 0, 0, put_keeper_check,
                                                    (void *)address->database, NULL);
    g_string_assign(statement, checked);
}

G_GNUC_PRINTF(2, 0)
static struct cursor run(struct link *link, const char *format, va_list arguments)
{
    g_autoptr(GString) statement = g_string_new("");
    g_string_vprintf(statement, format, arguments);
    if (address_can_spare_replica(link->address))
        add_keeper_check(link->address, statement);
    transport_post(link, (struct statement){read_settings(link->address),
                                            .body = g_string_append(statement, " FORMAT RowBinary")});
    return cursor_over(link->reply->str, link->error ? 0 : link->reply->len);
}

struct cursor link_select(struct link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct cursor rows = run(link, format, arguments);
    va_end(arguments);
    return rows;
}

int64_t link_number(struct link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct cursor rows = run(link, format, arguments);
    va_end(arguments);
    return row_int(&rows);
}

static long change_tables(struct link *link, const char *timeout, const char *text)
{
    g_autoptr(GString) body = g_string_new(text);
    return transport_post(link, (struct statement){timeout, .body = body});
}

void link_execute(struct link *link, const char *statement)
{
    change_tables(link, "&distributed_ddl_task_timeout=40", statement);
}

void link_enqueue(struct link *link, const char *statement)
{
    if (change_tables(link, "&distributed_ddl_task_timeout=5", statement) == TIMEOUT_EXCEEDED)
        g_clear_error(&link->error);
}

void link_choose_settings(struct link *link)
{
    SCOPED_ARENA(arena);
    for (struct cursor rows = link_select(link, "SELECT name FROM system.settings");
         link_next(link, &rows);) {
        const char *name = row_text(&rows, &arena);
        for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
            if (strcmp(name, settings[i][0]) == 0)
                g_string_append_printf(link->address->settings, "&%s=%s", name, settings[i][1]);
    }
}

bool link_next(struct link *link, const struct cursor *rows)
{
    if (rows->damaged)
        link_fail(link, FAILURE_INTERNAL, "ClickHouse's rows do not decode; have its tables been changed?");
    return !link->error && cursor_size(*rows) > 0;
}

static long insert(struct link *link, const char *table, const GString *rows, int64_t quorum, int timeout_ms)
{
    SCOPED_ARENA(arena);
    return transport_post(
        link, (struct statement){
                  arena_printf(&arena, "&insert_quorum=" SQL_INT "&insert_quorum_timeout=%d",
                               quorum > 1 ? quorum : 0, timeout_ms),
                  arena_printf(&arena, "%s%s", table, link->address->inserts_locally ? "_local" : ""), rows});
}

/* Returns false if a replica is away or behind, and otherwise true, whether or not the insert has failed. */
static bool insert_on_all(struct link *link, const char *table, const GString *rows, int64_t replicas)
{
    struct address *address = link->address;
    if (g_get_monotonic_time() < address->majority_until_us)
        return false;
    long code = insert(link, table, rows, replicas, CUT_OFF_MS);
    if (code != TOO_FEW_LIVE_REPLICAS && code != UNKNOWN_STATUS_OF_INSERT)
        return true;
    g_clear_error(&link->error);
    address->majority_until_us =
        g_get_monotonic_time() + (code == TOO_FEW_LIVE_REPLICAS ? AWAY_US : BEHIND_US);
    return false;
}

void link_begin_insert(struct link *link, const char *table, GString *rows)
{
    if (rows->len > 0 && !link->error) {
        int64_t replicas = link->address->replicas;
        if (!address_can_spare_replica(link->address)) {
            insert(link, table, rows, replicas, QUORUM_TIMEOUT_MS);
        } else if (!insert_on_all(link, table, rows, replicas)) {
            insert(link, table, rows, replicas / 2 + 1, QUORUM_TIMEOUT_MS);
            if (!link->error)
                link->settled_us = g_get_monotonic_time() + SETTLE_US;
        }
    }
    g_string_truncate(rows, 0);
}

void link_insert(struct link *link, const char *table, GString *rows)
{
    link_begin_insert(link, table, rows);
    int64_t wait_us = link->settled_us - g_get_monotonic_time();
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
