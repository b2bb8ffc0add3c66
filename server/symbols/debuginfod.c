#include "symbols/debuginfod.h"

#include <curl/curl.h>
#include <debug_cache.h>
#include <errno.h>

#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"

#define DEFAULT_MOST_BYTES (1024 * MIB)
#define DEFAULT_MOST_S 600
#define DEFAULT_STALL_S 90 /* A server may first have to unpack a package. */
#define CONNECT_TIMEOUT_S 10L
#define MOST_REDIRECTS 5L
#define REST_US G_TIME_SPAN_MINUTE
#define MOST_FILES_AN_HOUR 256
#define MOST_MISSES_AN_HOUR 1024

struct server {
    const char *url, *shown_url;
    int64_t resume_us; /* After a failure. */
};

struct debuginfod {
    GArray *servers;
    CURL *curl;
    struct curl_slist *headers;
    uint64_t most_bytes;
    bool (*goes_on)(void *context, bool has_new_bytes);
    void *context;

    int64_t hour_end_us;
    unsigned files, misses; /* In that hour. */

    struct transfer {
        int fd, error;
        uint64_t bytes, watched_bytes;
        char reason[CURL_ERROR_SIZE];
    } transfer;
};

static bool add_server(struct arena *arena, GArray *servers, const char *word, GError **error)
{
    char *url = arena_printf(arena, "%s%s", strstr(word, "://") ? "" : "http://", word);
    while (g_str_has_suffix(url, "/"))
        url[strlen(url) - 1] = '\0';
    g_autoptr(GUri) parts = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    const char *scheme = parts ? g_uri_get_scheme(parts) : "";
    if (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        return FAIL(error, FAILURE_PARAMETER,
                    DEBUGINFOD_VARIABLE " has \"%s\", which is no HTTP or HTTPS URL",
                    text_printable(arena, word));
    char *shown = arena_own(arena, g_uri_to_string_partial(parts, G_URI_HIDE_USERINFO), g_free);
    g_array_append_vals(servers, &(struct server){.url = url, .shown_url = shown}, 1);
    return true;
}

/* A word such as "ima:enforcing" is a policy on signatures for the servers after it. We check none. */
static bool read_servers(struct arena *arena, GArray *servers, GError **error)
{
    g_auto(GStrv) words =
        g_strsplit_set(debuginfod_is_wanted() ? getenv(DEBUGINFOD_VARIABLE) : "", " \t\n", 0);
    bool needs_signatures = false;
    for (char **word = words; *word; word++) {
        if (g_str_has_prefix(*word, "ima:"))
            needs_signatures = strcmp(*word, "ima:enforcing") == 0;
        else if (**word && !needs_signatures && !add_server(arena, servers, *word, error))
            return false;
    }
    return servers->len || FAIL(error, FAILURE_PARAMETER, DEBUGINFOD_VARIABLE " names no server%s",
                                needs_signatures ? " that may be used without checking signatures" : "");
}

static bool read_headers(struct arena *arena, struct curl_slist **headers, GError **error)
{
    const char *path = getenv("DEBUGINFOD_HEADERS_FILE");
    g_autofree char *text = NULL;
    if (path && *path && !g_file_get_contents(path, &text, NULL, error))
        return FAIL_IN(error, "DEBUGINFOD_HEADERS_FILE: ");
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (*g_strstrip(line))
            *headers = curl_slist_append(*headers, line);
    arena_own(arena, *headers, (GDestroyNotify)curl_slist_free_all);
    return true;
}

/* To elfutils 0 is no limit, and here it is the usual one. */
static uint64_t cap_in(const char *variable, uint64_t usual, uint64_t most)
{
    const char *text = getenv(variable);
    int64_t number = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    return number > 0 ? MIN((uint64_t)number, most) : usual;
}

/* The length that a server announces is not believed, and a compressed body has none. */
static size_t keep_bytes(char *bytes, size_t size, size_t count, void *context)
{
    struct debuginfod *debuginfod = context;
    struct transfer *transfer = &debuginfod->transfer;
    if ((transfer->bytes += size * count) > debuginfod->most_bytes)
        return 0;
    if (file_write_all(transfer->fd, bytes, size * count))
        return size * count;
    transfer->error = errno;
    return 0;
}

static int ask_watcher(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    struct debuginfod *debuginfod = context;
    struct transfer *transfer = &debuginfod->transfer;
    bool has_new_bytes = transfer->bytes != transfer->watched_bytes;
    transfer->watched_bytes = transfer->bytes;
    return debuginfod->goes_on && !debuginfod->goes_on(debuginfod->context, has_new_bytes);
}

static void set_options(struct debuginfod *debuginfod)
{
    CURL *curl = debuginfod->curl;
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "emberline");
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, debuginfod->headers);
    curl_easy_setopt(curl, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, MOST_REDIRECTS);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME,
                     (long)cap_in("DEBUGINFOD_TIMEOUT", DEFAULT_STALL_S, 86400));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)cap_in("DEBUGINFOD_MAXTIME", DEFAULT_MOST_S, 86400));
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)debuginfod->most_bytes);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, debuginfod->transfer.reason);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_bytes);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, debuginfod);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, ask_watcher);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, debuginfod);
}

struct debuginfod *debuginfod_create(struct arena *arena, GError **error)
{
    struct debuginfod *debuginfod = ARENA_NEW(arena, struct debuginfod, 1);
    debuginfod->servers = arena_array(arena, sizeof(struct server));
    if (!read_servers(arena, debuginfod->servers, error) || !read_headers(arena, &debuginfod->headers, error))
        return NULL;
    debuginfod->most_bytes = cap_in("DEBUGINFOD_MAXSIZE", DEFAULT_MOST_BYTES, MAX_DEBUG_FILE_BYTES / 2);
    debuginfod->curl = arena_own(arena, curl_easy_init(), curl_easy_cleanup);
    set_options(debuginfod);
    return debuginfod;
}

void debuginfod_watch(struct debuginfod *debuginfod, bool (*goes_on)(void *context, bool has_new_bytes),
                      void *context)
{
    debuginfod->goes_on = goes_on;
    debuginfod->context = context;
}

static bool explain(const struct debuginfod *debuginfod, struct server *server, CURLcode result,
                    GError **error)
{
    const struct transfer *transfer = &debuginfod->transfer;
    long status = 0;
    curl_easy_getinfo(debuginfod->curl, CURLINFO_RESPONSE_CODE, &status);
    if (status == 404)
        return FAIL(error, FAILURE_NOT_FOUND, "no server in " DEBUGINFOD_VARIABLE " has it");
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return FAIL(error, FAILURE_CANCELLED, "%s is too slow", server->shown_url);
    if (result == CURLE_FILESIZE_EXCEEDED || transfer->bytes > debuginfod->most_bytes)
        return FAIL(error, FAILURE_TOO_LARGE,
                    "it is over %" G_GUINT64_FORMAT " bytes; see DEBUGINFOD_MAXSIZE", debuginfod->most_bytes);
    if (transfer->error)
        return FAIL(error, FAILURE_STORAGE_FULL, "cannot write it: %s", g_strerror(transfer->error));
    SCOPED_ARENA(arena);
    server->resume_us = g_get_monotonic_time() + REST_US;
    return FAIL(error, FAILURE_UNAVAILABLE, "%s: %s", server->shown_url,
                text_printable(&arena, *transfer->reason ? transfer->reason : curl_easy_strerror(result)));
}

static bool ask(struct debuginfod *debuginfod, struct server *server, const char *build_id, int fd,
                GError **error)
{
    if (g_get_monotonic_time() < server->resume_us)
        return FAIL(error, FAILURE_TOO_COSTLY, "%s has just failed", server->shown_url);
    g_autofree char *url = g_strdup_printf("%s/buildid/%s/debuginfo", server->url, build_id);
    off_t start = lseek(fd, 0, SEEK_END);
    debuginfod->transfer = (struct transfer){.fd = fd};
    curl_easy_setopt(debuginfod->curl, CURLOPT_URL, url);
    CURLcode result = curl_easy_perform(debuginfod->curl);
    if (result == CURLE_OK)
        return true;
    if (ftruncate(fd, start) != 0)
        return FAIL(error, FAILURE_STORAGE_FULL, "cannot write it: %s", g_strerror(errno));
    return explain(debuginfod, server, result, error);
}

static bool has_requests_left(struct debuginfod *debuginfod, GError **error)
{
    int64_t now_us = g_get_monotonic_time();
    if (now_us >= debuginfod->hour_end_us) {
        debuginfod->hour_end_us = now_us + G_TIME_SPAN_HOUR;
        debuginfod->files = debuginfod->misses = 0;
    }
    return (debuginfod->files < MOST_FILES_AN_HOUR && debuginfod->misses < MOST_MISSES_AN_HOUR) ||
           FAIL(error, FAILURE_TOO_COSTLY, "debuginfod is asked for at most %d files and %d misses an hour",
                MOST_FILES_AN_HOUR, MOST_MISSES_AN_HOUR);
}

bool debuginfod_download(struct debuginfod *debuginfod, const char *build_id, int fd, GError **error)
{
    if (!has_requests_left(debuginfod, error))
        return false;
    g_autoptr(GError) verdict = NULL;
    bool has_asked = false;
    for (guint i = 0; i < debuginfod->servers->len; i++) {
        g_autoptr(GError) failure = NULL;
        if (ask(debuginfod, &g_array_index(debuginfod->servers, struct server, i), build_id, fd, &failure)) {
            debuginfod->files++;
            return true;
        }
        int code = failure->code;
        has_asked |= code != FAILURE_TOO_COSTLY;
        /* It is a miss only if every server says so. */
        if (!verdict || code != FAILURE_NOT_FOUND) {
            g_clear_error(&verdict);
            verdict = g_steal_pointer(&failure);
        }
        if (code == FAILURE_CANCELLED || code == FAILURE_TOO_LARGE || code == FAILURE_STORAGE_FULL)
            break;
    }
    if (g_error_matches(verdict, FAILURE_DOMAIN, FAILURE_TOO_LARGE))
        debuginfod->files++;
    else
        debuginfod->misses += has_asked;
    return error_check(verdict, error);
}
