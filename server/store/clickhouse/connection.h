/* One connection to ClickHouse's HTTP interface, and its RowBinary format. One thread at a time.
 *
 * Errors are sticky: after the first, every statement does nothing and yields no row. A statement may reach
 * ClickHouse twice, so all must be harmless to repeat.
 *
 * A statement is made of literals and numbers alone. Text from outside travels only in rows. */
#pragma once

#include <inttypes.h>

#include "base/blob.h"
#include "store/clickhouse/config.h"

#define SQL_INT "%" PRId64

/* Where inserts may reach only a majority, a replica that lags by MAX_LAG_S is not read. So any replica that
 * is read has an insert after VISIBLE_AFTER_US, which allows for the nodes' clocks to differ. */
#define MAX_LAG_S 2
#define VISIBLE_AFTER_US (MAX_LAG_S * G_TIME_SPAN_SECOND + 500 * G_TIME_SPAN_MILLISECOND)

struct connection {
    struct clickhouse_config *config;
    void *curl;
    struct curl_slist *headers;
    bool without_database; /* Statements name no database, since it may not exist yet. */
    GString *reply;
    size_t most_reply_bytes;
    GError *error;
    int64_t visible_us; /* When every read will find the inserts that have been begun. */
};

struct connection *connection_create(struct clickhouse_config *config, size_t most_reply_bytes);
void connection_destroy(struct connection *conn);

/* Call it once, before the config has other connections. */
void connection_choose_settings(struct connection *conn);

/* The rows last until the next statement. */
G_GNUC_PRINTF(2, 3) struct cursor connection_select(struct connection *conn, const char *format, ...);

/* Whether there is another row. Raises the error if the last one was cut short. */
bool connection_next(struct connection *conn, const struct cursor *rows);

/* The first column of the first row, which is a 64-bit integer; or 0 if there is none. */
G_GNUC_PRINTF(2, 3) int64_t connection_number(struct connection *conn, const char *format, ...);

/* For a CREATE or an ALTER. The first fails unless every node has run it; the second leaves it queued for
 * nodes that are down. */
void connection_execute(struct connection *conn, const char *statement);
void connection_enqueue(struct connection *conn, const char *statement);

/* Returns once every read will find the rows, which have all the table's columns in order. Empties them. */
void connection_insert(struct connection *conn, const char *table, GString *rows);

/* The same, but a read may miss them until the next connection_insert returns, so that several share a
 * wait. */
void connection_begin_insert(struct connection *conn, const char *table, GString *rows);

/* Raises the error, unless there is one already. */
G_GNUC_PRINTF(3, 4)
void connection_fail(struct connection *conn, enum failure failure, const char *format, ...);

/* Reports the error, and clears it. */
MUST_USE bool connection_end(struct connection *conn, GError **error);

/* A String is what blob_put_bytes writes, and an Array is a varint count and then its elements. */
void row_put_ints(GString *rows, const int64_t *values, size_t count);
void row_put_text(GString *rows, const char *text);
#define ROW_PUT(rows, ...)                                                                                   \
    row_put_ints(rows, (const int64_t[]){__VA_ARGS__},                                                       \
                 sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static inline int64_t row_int(struct cursor *rows)
{
    return (int64_t)cursor_fixed(rows, sizeof(int64_t));
}

static inline void row_ints(struct cursor *rows, int64_t *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = row_int(rows);
}

const char *row_text(struct cursor *rows, struct arena *arena);

/* Numbers for `IN (%s)`, each once. */
struct sql_set {
    GString *text;
    struct intern_table *members;
};

struct sql_set sql_set_create(struct arena *arena);
void sql_set_add(struct sql_set set, int64_t value);
