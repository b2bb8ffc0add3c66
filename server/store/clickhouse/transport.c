#include "store/clickhouse/transport.h"

#include <curl/curl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/query_budget.h"
#include "base/text.h"

#define CONNECT_TIMEOUT_S 3L
/* A machine that has died closes no connection, but its kernel stops answering. */
#define PROBE_PERIOD_S 2L
#define DEAD_PEER_MS 8000
/* The longest wait for a byte. ClickHouse sends nothing until it has the whole answer. */
#define STALL_TIMEOUT_S 60L
#define KEPT_REPLY_BYTES MIB
#define MAX_MESSAGE_BYTES 400

#define CODE_HEADER "X-ClickHouse-Exception-Code:"

/* For how long a statement is retried, once every host has been tried. */
#define RETRY_FOR_US (5 * G_TIME_SPAN_SECOND)
#define LONGEST_PAUSE_US 30000
/* One address may lead to several nodes. */
#define MIN_TRIES 6

/* One try at a statement, on one host. */
struct attempt {
    const char *host;
    CURLcode result;
    long status;
    long code;              /* Of ClickHouse's exception, or 0. */
    const char *error_text; /* Points into the reply. NULL if that is an answer, or if none came. */
};

static size_t collect(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct connection *conn = context;
    return g_string_append_len(conn->reply, bytes, (gssize)size)->len <= conn->most_reply_bytes ? size : 0;
}

static int should_abort(void *config, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return ((struct clickhouse_config *)config)->is_closing || !query_budget_check(0, NULL);
}

static int set_dead_peer_timeout(void *context, curl_socket_t descriptor, curlsocktype purpose)
{
    (void)context, (void)purpose;
    setsockopt(descriptor, IPPROTO_TCP, TCP_USER_TIMEOUT, &(unsigned){DEAD_PEER_MS}, sizeof(unsigned));
    return CURL_SOCKOPT_OK;
}

static size_t read_header(char *line, size_t one, size_t size, void *context)
{
    (void)one;
    struct attempt *attempt = context;
    if (size > strlen(CODE_HEADER) && g_ascii_strncasecmp(line, CODE_HEADER, strlen(CODE_HEADER)) == 0) {
        g_autofree char *value = g_strndup(line + strlen(CODE_HEADER), size - strlen(CODE_HEADER));
        attempt->code = strtol(value, NULL, 10);
    }
    return size;
}

struct connection *connection_create(struct clickhouse_config *config, size_t most_reply_bytes)
{
    struct connection *conn = g_new(struct connection, 1);
    *conn = (struct connection){config, curl_easy_init(), curl_slist_append(NULL, "Expect:"),
                                .reply = g_string_new(""), most_reply_bytes};
    conn->headers = curl_slist_append(conn->headers, "Content-Type: application/octet-stream");
    curl_easy_setopt(conn->curl, CURLOPT_HTTPHEADER, conn->headers);
    curl_easy_setopt(conn->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(conn->curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(conn->curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(conn->curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(conn->curl, CURLOPT_TCP_KEEPIDLE, PROBE_PERIOD_S);
    curl_easy_setopt(conn->curl, CURLOPT_TCP_KEEPINTVL, PROBE_PERIOD_S);
    curl_easy_setopt(conn->curl, CURLOPT_SOCKOPTFUNCTION, set_dead_peer_timeout);
    curl_easy_setopt(conn->curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(conn->curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_S);
    curl_easy_setopt(conn->curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(conn->curl, CURLOPT_XFERINFOFUNCTION, should_abort);
    curl_easy_setopt(conn->curl, CURLOPT_XFERINFODATA, config);
    curl_easy_setopt(conn->curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(conn->curl, CURLOPT_WRITEDATA, conn);
    curl_easy_setopt(conn->curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(conn->curl, CURLOPT_MAXCONNECTS, 1L);
    if (config->user || config->password) {
        curl_easy_setopt(conn->curl, CURLOPT_USERNAME, config->user ? config->user : "default");
        curl_easy_setopt(conn->curl, CURLOPT_PASSWORD, config->password ? config->password : "");
    }
    if (config->ca_file)
        curl_easy_setopt(conn->curl, CURLOPT_CAINFO, config->ca_file);
    return conn;
}

void connection_destroy(struct connection *conn)
{
    curl_easy_cleanup(conn->curl);
    curl_slist_free_all(conn->headers);
    g_string_free(conn->reply, true);
    g_clear_error(&conn->error);
    g_free(conn);
}

void connection_fail(struct connection *conn, enum failure failure, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!conn->error)
        conn->error = g_error_new_valist(FAILURE_DOMAIN, failure, format, arguments);
    va_end(arguments);
}

static void empty_reply(struct connection *conn)
{
    if (conn->reply->allocated_len > KEPT_REPLY_BYTES) {
        g_string_free(conn->reply, true);
        conn->reply = g_string_new("");
    }
    g_string_truncate(conn->reply, 0);
}

bool connection_end(struct connection *conn, GError **error)
{
    empty_reply(conn);
    if (!conn->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&conn->error));
    return false;
}

/* An exception that follows a status of 200 is the text that ends the reply. Users' text may look like one,
 * but a NUL byte follows it in any row. */
static const char *find_exception(const GString *reply)
{
    if (reply->len == 0 || reply->str[reply->len - 1] != '\n')
        return NULL;
    const char *last_nul = memrchr(reply->str, '\0', reply->len);
    for (const char *at = last_nul ? last_nul + 1 : reply->str; (at = strstr(at, "Code: ")); at++)
        if (g_ascii_isdigit(at[strlen("Code: ")]) && strstr(at, "Exception"))
            return at;
    return NULL;
}

static void try_host(struct connection *conn, struct statement statement, struct attempt *attempt)
{
    const struct clickhouse_config *config = conn->config;
    g_autoptr(GString) url = g_string_new(attempt->host);
    g_string_append_printf(url, "/?wait_end_of_query=1%s%s", config->settings->str, statement.settings);
    if (!conn->without_database)
        g_string_append_printf(url, "&database=%s", config->database);
    if (statement.table)
        g_string_append_printf(url, "&query=INSERT+INTO+%s+FORMAT+RowBinary", statement.table);
    empty_reply(conn);
    curl_easy_setopt(conn->curl, CURLOPT_URL, url->str);
    curl_easy_setopt(conn->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)statement.body->len);
    curl_easy_setopt(conn->curl, CURLOPT_POSTFIELDS, statement.body->str);
    curl_easy_setopt(conn->curl, CURLOPT_HEADERDATA, attempt);
    attempt->result = curl_easy_perform(conn->curl);
    curl_easy_getinfo(conn->curl, CURLINFO_RESPONSE_CODE, &attempt->status);

    attempt->error_text = find_exception(conn->reply);
    /* An insert that succeeds says nothing. */
    bool has_failed = attempt->status != 200 || (statement.table && conn->reply->len > 0);
    if (!attempt->error_text && attempt->result == CURLE_OK && has_failed)
        attempt->error_text = conn->reply->str;
    if (!attempt->error_text && attempt->code)
        attempt->error_text = "";
    if (!attempt->code && attempt->error_text && g_str_has_prefix(attempt->error_text, "Code: "))
        attempt->code = strtol(attempt->error_text + strlen("Code: "), NULL, 10);
}

/* Replaces the error of an earlier attempt. */
static void report(struct connection *conn, const struct attempt *attempt)
{
    SCOPED_ARENA(arena);
    g_clear_error(&conn->error);
    if (!attempt->error_text) {
        connection_fail(conn, FAILURE_UNAVAILABLE, "cannot reach ClickHouse at %s: %s", attempt->host,
                        curl_easy_strerror(attempt->result));
        return;
    }
    char *message = arena_copy(&arena, attempt->error_text, strnlen(attempt->error_text, MAX_MESSAGE_BYTES));
    if (attempt->code && !*message)
        message = arena_printf(&arena, "Code: %ld", attempt->code);
    if (attempt->code == FUNCTION_THROW_IF_VALUE_IS_NON_ZERO)
        message = arena_text(&arena, "a replica has lost Keeper, and may lack uploads");
    connection_fail(conn, attempt->code == NOT_ENOUGH_SPACE ? FAILURE_STORAGE_FULL : FAILURE_UNAVAILABLE,
                    "ClickHouse at %s failed, with HTTP %ld: %s", attempt->host, attempt->status,
                    text_printable(&arena, g_strstrip(g_strdelimit(message, "\r\n", ' '))));
}

long transport_post(struct connection *conn, struct statement statement)
{
    if (conn->error)
        return 0;
    struct clickhouse_config *config = conn->config;
    unsigned host = config->last_host, host_count = config->hosts->len;
    int64_t until_us = g_get_monotonic_time() + RETRY_FOR_US;
    struct attempt reported = {0};
    for (unsigned tries = 0; !config->is_closing || !conn->error;) {
        int64_t began_us = g_get_monotonic_time();
        struct attempt attempt = {.host = g_array_index(config->hosts, const char *, host)};
        /* A balancer may keep a connection on the node that has failed. */
        curl_easy_setopt(conn->curl, CURLOPT_FRESH_CONNECT, (long)(tries > 0));
        try_host(conn, statement, &attempt);
        if (!query_budget_check(0, NULL)) {
            g_clear_error(&conn->error);
            query_budget_check(0, &conn->error);
            return 0;
        }
        if (attempt.result == CURLE_WRITE_ERROR) {
            g_clear_error(&conn->error);
            connection_fail(conn, FAILURE_TOO_COSTLY,
                            "ClickHouse has over %zu MiB to say of that; choose a shorter range",
                            conn->most_reply_bytes / MIB);
            return 0;
        }
        if (attempt.result == CURLE_OK && !attempt.error_text) {
            g_clear_error(&conn->error);
            config->last_host = host;
            return 0;
        }
        /* A node's error message is more useful than the news that another node is down. */
        if (attempt.error_text || !reported.error_text) {
            report(conn, &attempt);
            reported = attempt;
        }
        if (attempt.code == TOO_FEW_LIVE_REPLICAS)
            break;

        /* Old releases take one insert with a quorum at a time, on whichever node. */
        bool is_queued = attempt.code == UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE;
        if (!is_queued) {
            host = (host + 1) % host_count;
            tries++;
        }
        int64_t now_us = g_get_monotonic_time();
        /* It might take as long on the next host, so that is left to the next statement. */
        if (attempt.code == TIMEOUT_EXCEEDED || attempt.code == UNKNOWN_STATUS_OF_INSERT ||
            (attempt.code && now_us - began_us > RETRY_FOR_US)) {
            config->last_host = host;
            break;
        }
        if (is_queued || tries >= host_count) {
            bool is_transient = is_queued || attempt.code == ALL_REPLICAS_ARE_STALE ||
                                attempt.code == FUNCTION_THROW_IF_VALUE_IS_NON_ZERO;
            if (now_us > until_us || (tries >= MIN_TRIES && !is_transient))
                break;
            g_usleep(g_random_int_range(0, LONGEST_PAUSE_US));
        }
    }
    return reported.code;
}
