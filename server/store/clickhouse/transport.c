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
/* Of silence. ClickHouse sends nothing until it has the whole answer. */
#define STALL_TIMEOUT_S 60L
#define KEPT_REPLY_BYTES MIB
#define MAX_MESSAGE_BYTES 400

#define CODE_HEADER "X-ClickHouse-Exception-Code:"

/* How long a statement is made again, once every host has been tried. */
#define PATIENCE_US (5 * G_TIME_SPAN_SECOND)
#define LONGEST_PAUSE_US 30000
/* One address may lead to several nodes. */
#define LEAST_TRIES 6

/* One try at a statement, on one host. */
struct attempt {
    const char *host;
    CURLcode result;
    long status;
    long code;             /* Of ClickHouse's exception, or 0. */
    const char *complaint; /* In the link's reply. NULL if that is an answer, or if none came. */
};

static size_t collect(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    struct link *link = context;
    return g_string_append_len(link->reply, bytes, (gssize)size)->len <= link->most_reply_bytes ? size : 0;
}

static int is_unwanted(void *address, curl_off_t to_get, curl_off_t got, curl_off_t to_send, curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return ((struct address *)address)->is_closing || !query_budget_check(0, NULL);
}

static int limit_silence(void *context, curl_socket_t descriptor, curlsocktype purpose)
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
    curl_easy_setopt(link->curl, CURLOPT_XFERINFOFUNCTION, is_unwanted);
    curl_easy_setopt(link->curl, CURLOPT_XFERINFODATA, address);
    curl_easy_setopt(link->curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(link->curl, CURLOPT_WRITEDATA, link);
    curl_easy_setopt(link->curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(link->curl, CURLOPT_MAXCONNECTS, 1L);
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

static void try_host(struct link *link, struct statement statement, struct attempt *attempt)
{
    const struct address *address = link->address;
    g_autoptr(GString) url = g_string_new(attempt->host);
    g_string_append_printf(url, "/?wait_end_of_query=1%s%s", address->settings->str, statement.settings);
    if (!link->is_outside)
        g_string_append_printf(url, "&database=%s", address->database);
    if (statement.table)
        g_string_append_printf(url, "&query=INSERT+INTO+%s+FORMAT+RowBinary", statement.table);
    empty_reply(link);
    curl_easy_setopt(link->curl, CURLOPT_URL, url->str);
    curl_easy_setopt(link->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)statement.body->len);
    curl_easy_setopt(link->curl, CURLOPT_POSTFIELDS, statement.body->str);
    curl_easy_setopt(link->curl, CURLOPT_HEADERDATA, attempt);
    attempt->result = curl_easy_perform(link->curl);
    curl_easy_getinfo(link->curl, CURLINFO_RESPONSE_CODE, &attempt->status);

    attempt->complaint = find_exception(link->reply);
    /* An insert that succeeds says nothing. */
    bool has_failed = attempt->status != 200 || (statement.table && link->reply->len > 0);
    if (!attempt->complaint && attempt->result == CURLE_OK && has_failed)
        attempt->complaint = link->reply->str;
    if (!attempt->complaint && attempt->code)
        attempt->complaint = "";
    if (!attempt->code && attempt->complaint && g_str_has_prefix(attempt->complaint, "Code: "))
        attempt->code = strtol(attempt->complaint + strlen("Code: "), NULL, 10);
}

/* Replaces the error of an earlier attempt. */
static void report(struct link *link, const struct attempt *attempt)
{
    SCOPED_ARENA(arena);
    g_clear_error(&link->error);
    if (!attempt->complaint) {
        link_fail(link, FAILURE_UNAVAILABLE, "cannot reach ClickHouse at %s: %s", attempt->host,
                  curl_easy_strerror(attempt->result));
        return;
    }
    char *message = arena_copy(&arena, attempt->complaint, strnlen(attempt->complaint, MAX_MESSAGE_BYTES));
    if (attempt->code && !*message)
        message = arena_printf(&arena, "Code: %ld", attempt->code);
    if (attempt->code == FUNCTION_THROW_IF_VALUE_IS_NON_ZERO)
        message = arena_text(&arena, "a replica has lost Keeper, and may lack uploads");
    link_fail(link, attempt->code == NOT_ENOUGH_SPACE ? FAILURE_STORAGE_FULL : FAILURE_UNAVAILABLE,
              "ClickHouse at %s failed, with HTTP %ld: %s", attempt->host, attempt->status,
              text_printable(&arena, g_strstrip(g_strdelimit(message, "\r\n", ' '))));
}

long transport_post(struct link *link, struct statement statement)
{
    if (link->error)
        return 0;
    struct address *address = link->address;
    unsigned host = address->last_host, host_count = address->hosts->len;
    int64_t until_us = g_get_monotonic_time() + PATIENCE_US;
    struct attempt reported = {0};
    for (unsigned tries = 0; !address->is_closing || !link->error;) {
        int64_t began_us = g_get_monotonic_time();
        struct attempt attempt = {.host = g_array_index(address->hosts, const char *, host)};
        /* A balancer may keep a connection on the node that has failed. */
        curl_easy_setopt(link->curl, CURLOPT_FRESH_CONNECT, (long)(tries > 0));
        try_host(link, statement, &attempt);
        if (!query_budget_check(0, NULL)) {
            g_clear_error(&link->error);
            query_budget_check(0, &link->error);
            return 0;
        }
        if (attempt.result == CURLE_WRITE_ERROR) {
            g_clear_error(&link->error);
            link_fail(link, FAILURE_TOO_COSTLY,
                      "ClickHouse has over %zu MiB to say of that; choose a shorter range",
                      link->most_reply_bytes / MIB);
            return 0;
        }
        if (attempt.result == CURLE_OK && !attempt.complaint) {
            g_clear_error(&link->error);
            address->last_host = host;
            return 0;
        }
        /* What a node has said tells more than that another is away. */
        if (attempt.complaint || !reported.complaint) {
            report(link, &attempt);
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
            (attempt.code && now_us - began_us > PATIENCE_US)) {
            address->last_host = host;
            break;
        }
        if (is_queued || tries >= host_count) {
            bool may_pass = is_queued || attempt.code == ALL_REPLICAS_ARE_STALE ||
                            attempt.code == FUNCTION_THROW_IF_VALUE_IS_NON_ZERO;
            if (now_us > until_us || (tries >= LEAST_TRIES && !may_pass))
                break;
            g_usleep(g_random_int_range(0, LONGEST_PAUSE_US));
        }
    }
    return reported.code;
}
