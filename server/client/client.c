#include "client/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/times.h"

#define CONNECT_TIMEOUT_S 10L
#define STALL_TIMEOUT_S 120L
#define MAX_RETRY_AFTER_S 300
#define MAX_REPLY_BYTES ((size_t)16 << 20)

struct client {
    CURL *curl;
    struct curl_slist *headers;
    const char *server, *shown_server, *no_proxy, *ca_file;
    GString *reply;
    void (*report)(void *context, unsigned percent);
    void *report_context;
    _Atomic int64_t clock_ahead_ms;
    char reason[CURL_ERROR_SIZE];
};

GOptionEntry client_url_option(char **url)
{
    /* "Filenames" are the arguments that GLib leaves as bytes, whatever the locale. */
    return (GOptionEntry){.long_name = "url",
                          .arg = G_OPTION_ARG_FILENAME,
                          .arg_data = url,
                          .description = "The server ($EMBERLINE_URL, or http://" DEFAULT_ADDRESS ")",
                          .arg_description = "URL"};
}

/* Without the blanks around it, and empty if it is not set. */
static char *variable(struct arena *arena, const char *name)
{
    const char *value = g_getenv(name);
    return g_strstrip(arena_text(arena, value ? value : ""));
}

bool client_find_server(struct arena *arena, const char *option, const char **server, GError **error)
{
    char *url = option ? g_strstrip(arena_text(arena, option)) : variable(arena, "EMBERLINE_URL");
    if (!strstr(url, "://"))
        url = arena_printf(arena, "http://%s", *url || option ? url : DEFAULT_ADDRESS);
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = parts ? g_uri_get_scheme(parts) : "";
    if ((strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0) || !*g_uri_get_host(parts) ||
        strpbrk(url, "?# "))
        return FAIL(error, FAILURE_PARAMETER, "the server's URL is \"%s\", and must be like http://%s",
                    text_printable(arena, url), DEFAULT_ADDRESS);
    while (g_str_has_suffix(url, "/"))
        url[strlen(url) - 1] = '\0';
    *server = url;
    return true;
}

bool client_check_url(const char *url, GError **error)
{
    SCOPED_ARENA(arena);
    return client_find_server(&arena, url, &(const char *){0}, error);
}

/* Empty if there is none. */
static bool find_token(struct arena *arena, char **token, GError **error)
{
    const char *path = variable(arena, "EMBERLINE_TOKEN_FILE");
    *token = variable(arena, "EMBERLINE_TOKEN");
    if (!**token && *path) {
        if (!g_file_get_contents(path, token, NULL, error))
            return FAIL_IN(error, "EMBERLINE_TOKEN_FILE: ");
        if (!*g_strstrip(arena_own(arena, *token, g_free)))
            return FAIL(error, FAILURE_PARAMETER, "EMBERLINE_TOKEN_FILE %s holds no token", path);
    }
    for (const char *byte = *token; *byte; byte++)
        if (!g_ascii_isgraph(*byte))
            return FAIL(error, FAILURE_PARAMETER, "the token must be one word of printable ASCII");
    return true;
}

/* What curl itself would read, except that loopback never goes through a proxy. */
static const char *find_no_proxy(struct arena *arena)
{
    const char *listed = variable(arena, "no_proxy");
    if (!*listed)
        listed = variable(arena, "NO_PROXY");
    return strcmp(listed, "*") == 0 ? listed
                                    : arena_printf(arena, "localhost,127.0.0.1,127.0.0.0/8,::1,%s", listed);
}

struct client *client_create(struct arena *arena, const char *url, GError **error)
{
    struct client *client = ARENA_NEW(arena, struct client, 1);
    char *token;
    if (!client_find_server(arena, url, &client->server, error) || !find_token(arena, &token, error))
        return NULL;

    g_autoptr(GUri) parts = g_uri_parse(client->server, G_URI_FLAGS_ENCODED, NULL);
    client->shown_server = arena_own(arena, g_uri_to_string_partial(parts, G_URI_HIDE_USERINFO), g_free);

    /* The second makes the server's errors plain text. */
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/octet-stream");
    headers = curl_slist_append(headers, "Accept: text/plain");
    if (*token)
        headers = curl_slist_append(headers, arena_printf(arena, "Authorization: Bearer %s", token));
    client->headers = arena_own(arena, headers, (GDestroyNotify)curl_slist_free_all);
    client->ca_file = variable(arena, "EMBERLINE_CA_FILE");
    client->no_proxy = find_no_proxy(arena);
    client->reply = arena_string(arena);
    client->curl = arena_own(arena, curl_easy_init(), curl_easy_cleanup);
    return client;
}

const char *client_server(const struct client *client)
{
    return client->server;
}

const char *client_shown_server(const struct client *client)
{
    return client->shown_server;
}

char *client_reply(const struct client *client)
{
    return client->reply->str;
}

int64_t client_retry_after_us(const struct client *client)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds);
    return CLAMP(seconds, 0, MAX_RETRY_AFTER_S) * G_USEC_PER_SEC;
}

void client_watch(struct client *client, void (*report)(void *context, unsigned percent), void *context)
{
    client->report = report;
    client->report_context = context;
}

static int report_progress(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                           curl_off_t sent)
{
    (void)to_receive;
    (void)received;
    const struct client *client = context;
    if (to_send > 0)
        client->report(client->report_context, (unsigned)(100 * sent / to_send));
    return 0;
}

void client_add_parameter(GString *target, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(target, "%c%s=", strchr(target->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(target, value, NULL, FALSE);
}

static size_t collect_reply(char *bytes, size_t size, size_t count, void *context)
{
    GString *reply = g_string_append_len(context, bytes, (gssize)(size * count));
    return reply->len <= MAX_REPLY_BYTES ? size * count : 0;
}

static size_t read_header(char *line, size_t size, size_t count, void *context)
{
    g_autofree char *text = g_strndup(line, size * count);
    time_t date = g_ascii_strncasecmp(text, "Date:", strlen("Date:")) == 0
                      ? curl_getdate(text + strlen("Date:"), NULL)
                      : -1;
    if (date > 0)
        ((struct client *)context)->clock_ahead_ms = time_now_ms() - date * SECOND_MS - SECOND_MS / 2;
    return size * count;
}

int64_t client_clock_ahead_ms(const struct client *client)
{
    return client->clock_ahead_ms;
}

/* Leaves nothing of the last request but its connection. */
static CURL *request_begin(struct client *client, const char *method, const char *target)
{
    g_autofree char *url = g_strconcat(client->server, "/api/v1/", target, NULL);
    CURL *curl = client->curl;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers);
    curl_easy_setopt(curl, CURLOPT_NOPROXY, client->no_proxy);
    if (*client->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->reason);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!client->report);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, report_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, client);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, client);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, g_string_truncate(client->reply, 0));
    return curl;
}

static enum failure failure_of_status(long status)
{
    if (status == 408 || status == 429 || (status >= 502 && status <= 504))
        return FAILURE_UNAVAILABLE;
    if (status >= 500)
        return FAILURE_INTERNAL;
    if (status == 400 || status == 409 || status == 413 || status == 415 || status == 422)
        return FAILURE_PROFILE;
    return status == 404 ? FAILURE_NOT_FOUND : FAILURE_FORBIDDEN;
}

static bool request_finish(struct client *client, GError **error)
{
    CURLcode result = curl_easy_perform(client->curl);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        return FAIL(error, FAILURE_FORBIDDEN,
                    "cannot trust %s: %s; name its certificate authority in EMBERLINE_CA_FILE",
                    client->shown_server, client->reason);
    if (result != CURLE_OK)
        return FAIL(error, FAILURE_UNAVAILABLE,
                    "cannot reach %s: %s; start \"emberline serve\", or give --url", client->shown_server,
                    *client->reason ? client->reason : curl_easy_strerror(result));
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    g_strchomp(client->reply->str);
    return status / 100 == 2 ||
           FAIL(error, (int)failure_of_status(status), "%.2000s (HTTP %ld)", client->reply->str, status);
}

bool client_get(struct client *client, const char *target, GError **error)
{
    request_begin(client, "GET", target);
    return request_finish(client, error);
}

bool client_post(struct client *client, const char *target, const char *header, const void *body,
                 size_t size_bytes, GError **error)
{
    CURL *curl = request_begin(client, "POST", target);
    struct curl_slist headers = {(char *)header, client->headers};
    if (header)
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, &headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size_bytes);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, size_bytes ? body : "");
    return request_finish(client, error);
}

struct source {
    const int *fds;
    const off_t *sizes;
    size_t count;
    const GArray *blanks;
    off_t offset; /* in them all */
    int failure;  /* an errno */
};

static size_t source_read(char *bytes, size_t size, size_t count, void *context)
{
    struct source *source = context;
    size_t file = 0;
    off_t offset = source->offset;
    while (file + 1 < source->count && offset >= source->sizes[file])
        offset -= source->sizes[file++];
    ssize_t got =
        pread(source->fds[file], bytes, MIN(size * count, (size_t)(source->sizes[file] - offset)), offset);
    if (got <= 0) { /* curl stops asking at the size that it was given, so the file has shrunk */
        source->failure = got < 0 ? errno : ENODATA;
        return CURL_READFUNC_ABORT;
    }
    uint64_t start = (uint64_t)source->offset, end = start + (uint64_t)got;
    for (guint i = 0; i < source->blanks->len; i++) {
        struct byte_range blank = g_array_index(source->blanks, struct byte_range, i);
        if (blank.start < end && blank.end > start)
            memset(bytes + (MAX(blank.start, start) - start), 0,
                   MIN(blank.end, end) - MAX(blank.start, start));
    }
    source->offset += got;
    return (size_t)got;
}

/* curl starts again when it finds that the server has closed the connection that it kept. */
static int source_seek(void *context, curl_off_t offset, int origin)
{
    ((struct source *)context)->offset = offset;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

bool client_post_files(struct client *client, const char *target, const int *fds, size_t count,
                       const GArray *blanks, long timeout_s, GError **error)
{
    SCOPED_ARENA(arena);
    off_t *sizes = ARENA_NEW(&arena, off_t, count), total = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat file;
        if (fstat(fds[i], &file) != 0 || !S_ISREG(file.st_mode))
            return FAIL(error, FAILURE_PARAMETER, "it is not a regular file");
        total += sizes[i] = file.st_size;
    }
    if (total == 0)
        return client_post(client, target, NULL, "", 0, error);

    struct source source = {.fds = fds, .sizes = sizes, .count = count, .blanks = blanks};
    CURL *curl = request_begin(client, "POST", target);
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)total);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout_s);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, source_read);
    curl_easy_setopt(curl, CURLOPT_READDATA, &source);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, source_seek);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, &source);
    if (request_finish(client, error))
        return true;
    if (!source.failure)
        return false;
    g_clear_error(error);
    return FAIL(error, FAILURE_PARAMETER, "cannot read it: %s", g_strerror(source.failure));
}
