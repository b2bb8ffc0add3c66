#include "store/clickhouse/link.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "profile/limits.h"

#define CONNECT_TIMEOUT_S 3L
/* A machine that has died closes no connection, but its kernel stops answering. */
#define PROBE_PERIOD_S 2L
#define DEAD_PEER_MS 8000
/* Of silence. ClickHouse sends nothing until it has the whole answer. */
#define STALL_TIMEOUT_S 60L
#define KEPT_REPLY_BYTES MIB
#define MAX_MESSAGE_BYTES 400

/* Old releases take one insert with a quorum at a time. */
#define QUORUM_PATIENCE_US (5 * G_TIME_SPAN_SECOND)
#define QUORUM_PAUSE_US 30000

/* From ClickHouse's ErrorCodes.cpp. */
enum {
    NOT_ENOUGH_SPACE = 243,
    UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE = 286,
};

/* Whatever the user's profile says. Each is sent if the release knows it. */
static const char *const settings[][2] = {
    /* No part of an answer, and none from before. */
    {"skip_unavailable_shards", "0"},
    {"fallback_to_stale_replicas_for_distributed_queries", "0"},
    {"read_overflow_mode", "throw"},
    {"group_by_overflow_mode", "throw"},
    {"sort_overflow_mode", "throw"},
    {"result_overflow_mode", "throw"},
    {"timeout_overflow_mode", "throw"},
    {"use_query_cache", "0"},
    /* No insert that is only queued. */
    {"insert_distributed_sync", "1"},
    {"async_insert", "0"},
    /* Blocks that are alike are not the same block. */
    {"insert_deduplicate", "0"},
    {"deduplicate_insert", "disable"},
    /* A node that is away is reported well within STALL_TIMEOUT_S. */
    {"connect_timeout_with_failover_ms", "1000"},
    {"insert_quorum_timeout", "10000"},
    {"distributed_ddl_task_timeout", "40"},
};

static size_t collect(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct link *link = context;
    return g_string_append_len(link->reply, bytes, (gssize)size)->len <= link->most_reply_bytes ? size : 0;
}

static int is_closing(void *address, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return ((struct address *)address)->is_closing;
}

static int limit_silence(void *context, curl_socket_t descriptor, curlsocktype purpose)
{
    (void)context, (void)purpose;
    setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){DEAD_PEER_MS}, sizeof(unsigned));
    return CURL_SOCKOPT_OK;
}

struct link *link_create(struct address *address, size_t most_reply_bytes)
{
    struct link *link = g_new(struct link, 1);
    *link = (struct link){address, curl_easy_init(), curl_slist_append(NULL, "Expect:"),
                          .reply = g_string_new(""), most_reply_bytes};
    link->headers = curl_slist_append(link->headers, "Content-Type: application/octet-stream");
    curl_easy_setopt(link->curl, CURLOPT_HTTPHEADER, link->headers);
    curl_easy_setopt(link->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(link->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(link->curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(link->curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(link->curl, CURLOPT_TCP_KEEPIDLE, PROBE_PERIOD_S);
    curl_easy_setopt(link->curl, CURLOPT_TCP_KEEPINTVL, PROBE_PERIOD_S);
    curl_easy_setopt(link->curl, CURLOPT_SOCKOPTFUNCTION, limit_silence);
    curl_easy_setopt(link->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(link->curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_S);
    curl_easy_setopt(link->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(link->curl, CURLOPT_XFERINFOFUNCTION, is_closing);
    curl_easy_setopt(link->curl, CURLOPT_XFERINFODATA, address);
    curl_easy_setopt(link->curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(link->curl, CURLOPT_WRITEDATA, link);
    if (address->user || address->password) {
        curl_easy_setopt(link->curl, CURLOPT_USERNAME, address->user ? address->user : "default");
        curl_easy_setopt(link->curl, CURLOPT_PASSWORD, address->password ? address->password : "");
    }
    if (address->ca_file)
        curl_easy_setopt(link->curl, CURLOPT_CAINFO, address->ca_file);
    return link;
}

void link_destroy(struct link *link)
{
    curl_easy_cleanup(link->curl);
    curl_slist_free_all(link->headers);
    g_string_free(link->reply, true);
    g_clear_error(&link->error);
    g_free(link);
}

void link_fail(struct link *link, enum failure failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!link->error)
        link->error = g_error_new_valist(FAILURE_DOMAIN, failure, format, arguments);
    va_end(arguments);
}

static void empty_reply(struct link *link)
{
    if (link->reply->allocated_len > KEPT_REPLY_BYTES) {
        g_string_free(link->reply, true);
        link->reply = g_string_new("");
    }
    g_string_truncate(link->reply, 0);
}

bool link_end(struct link *link, GError **error)
{
    empty_reply(link);
    if (!link->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&link->error));
    return false;
}

/* Returns the HTTP status, from the first host that gives one; or 0, with the error raised. */
static long post(struct link *link, const char *query, const GString *body)
{
    struct address *address = link->address;
    const char *host = NULL;
    CURLcode result = CURLE_OK;
    for (unsigned tried = 0, first = address->last_host; tried < address->hosts->len; tried++) {
        unsigned index = (first + tried) % address->hosts->len;
        host = g_array_index(address->hosts, const char *, index);
        g_autofree char *url = g_strdup_printf(
            "%s/?wait_end_of_query=1&insert_quorum=" SQL_INT "%s%s%s%s", host, address->quorum,
            address->settings->str,
            link->is_outside ? "" : "&database=", link->is_outside ? "" : address->database, query);
        empty_reply(link);
        curl_easy_setopt(link->curl, CURLOPT_URL, url);
        curl_easy_setopt(link->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
        curl_easy_setopt(link->curl, CURLOPT_POSTFIELDS, body->str);
        result = curl_easy_perform(link->curl);
        if (result == CURLE_WRITE_ERROR) {
            link_fail(link, FAILURE_TOO_COSTLY,
                      "ClickHouse has over %zu MiB to say of that; choose a shorter range",
                      link->most_reply_bytes / MIB);
            return 0;
        }
        if (result == CURLE_OK) {
            long status = 0;
            curl_easy_getinfo(link->curl, CURLINFO_RESPONSE_CODE, &status);
            address->last_host = index;
            return status;
        }
    }
    link_fail(link, FAILURE_UNAVAILABLE, "cannot reach ClickHouse at %s: %s", host,
              curl_easy_strerror(result));
    return 0;
}

static void exchange(struct link *link, const char *query, const GString *body)
{
    for (int64_t until_us = g_get_monotonic_time() + QUORUM_PATIENCE_US; !link->error;) {
        long status = post(link, query, body);
        if (status == 200 || status == 0)
            return;
        const char *reply = link->reply->str;
        long code = g_str_has_prefix(reply, "Code: ") ? strtol(reply + strlen("Code: "), NULL, 10) : 0;
        if (code == UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE && g_get_monotonic_time() < until_us) {
            g_usleep(g_random_int_range(0, QUORUM_PAUSE_US));
            continue;
        }
        SCOPED_ARENA(arena);
        char *message =
            g_strdelimit(arena_copy(&arena, reply, MIN(link->reply->len, MAX_MESSAGE_BYTES)), "\r\n", ' ');
        link_fail(link, code == NOT_ENOUGH_SPACE ? FAILURE_STORAGE_FULL : FAILURE_UNAVAILABLE,
                  "ClickHouse answered HTTP %ld: %s", status, text_printable(&arena, g_strstrip(message)));
    }
}

G_GNUC_PRINTF(3, 0)
static struct cursor run(struct link *link, const char *ending, const char *format, va_list arguments)
{
    g_autoptr(GString) statement = g_string_new("");
    g_string_vprintf(statement, format, arguments);
    exchange(link, "", g_string_append(statement, ending));
    return cursor_over(link->reply->str, link->error ? 0 : link->reply->len);
}

struct cursor link_select(struct link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct cursor rows = run(link, " FORMAT RowBinary", format, arguments);
    va_end(arguments);
    return rows;
}

int64_t link_number(struct link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct cursor rows = run(link, " FORMAT RowBinary", format, arguments);
    va_end(arguments);
    return row_int(&rows);
}

void link_execute(struct link *link, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    run(link, "", format, arguments);
    va_end(arguments);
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

void link_insert(struct link *link, const char *table, GString *rows)
{
    g_autofree char *query = g_strconcat("&query=INSERT+INTO+", table, "+FORMAT+RowBinary", NULL);
    if (rows->len > 0)
        exchange(link, query, rows);
    g_string_truncate(rows, 0);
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
