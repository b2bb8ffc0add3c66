#include <curl/curl.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "profile/labels.h"
#include "profile/limits.h"

#define CONNECT_TIMEOUT_S 10L
#define STALL_TIMEOUT_S 120L

struct options {
    char *url, *service, *from, *until;
    char **labels, **files;
};

struct client {
    CURL *curl;
    const char *server;
    GString *reply;
    char reason[CURL_ERROR_SIZE];
};

static void add_parameter(GString *url, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(url, "&%s=", name);
    g_string_append_uri_escaped(url, value, NULL, FALSE);
}

/* Each --label is one label, whatever commas and quotes its value holds. */
static bool join_labels(struct arena *arena, char **labels, GString *out, GError **error)
{
    for (; labels && *labels; labels++) {
        size_t key_size = label_key_length(*labels);
        if (key_size == 0 || (*labels)[key_size] != '=')
            return FAIL(error, FAILURE_PARAMETER, "--label %s is not KEY=VALUE", *labels);
        GString *value = g_string_append(arena_string(arena), *labels + key_size + 1);
        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "\"", "\\\"", 0);
        g_string_append_printf(out, "%.*s=\"%s\",", (int)key_size, *labels, value->str);
    }
    return true;
}

static bool build_url(struct arena *arena, const char *server, const struct options *options, GString *url,
                      GError **error)
{
    GString *labels = arena_string(arena);
    if (!join_labels(arena, options->labels, labels, error))
        return false;
    g_string_append(url, server);
    g_string_append(url, g_str_has_suffix(server, "/") ? "" : "/");
    g_string_append(url, "api/v1/profiles?format=text");
    add_parameter(url, "service", options->service);
    add_parameter(url, "labels", labels->len ? labels->str : NULL);
    add_parameter(url, "from", options->from);
    add_parameter(url, "until", options->until);
    return true;
}

static size_t collect_reply(char *bytes, size_t size, size_t count, void *reply)
{
    g_string_append_len(reply, bytes, (gssize)(size * count));
    return size * count;
}

static void client_init(struct client *client, struct arena *arena, const char *server, const char *url)
{
    /* The second makes the server's errors plain text. */
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/octet-stream");
    headers = arena_own(arena, curl_slist_append(headers, "Accept: text/plain"),
                        (GDestroyNotify)curl_slist_free_all);
    CURL *curl = arena_own(arena, curl_easy_init(), curl_easy_cleanup);
    *client = (struct client){.curl = curl, .server = server, .reply = arena_string(arena)};
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, client->reason);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, client->reply);
}

/* Reads pipes as well as files, and stops at the server's limit. */
static bool read_file(const char *path, GString *body, GError **error)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file)
        return FAIL(error, FAILURE_NOT_FOUND, "%s", g_strerror(errno));
    g_string_set_size(body, MAX_BODY_BYTES + 1);
    g_string_truncate(body, fread(body->str, 1, body->len, file));
    int reason = ferror(file) ? errno : 0;
    if (file != stdin)
        fclose(file);
    if (reason)
        return FAIL(error, FAILURE_NOT_FOUND, "%s", g_strerror(reason));
    return body->len <= MAX_BODY_BYTES ||
           FAIL(error, FAILURE_TOO_LARGE, "the file is larger than the limit of %zu MiB",
                MAX_BODY_BYTES / MIB);
}

static bool post(struct client *client, const GString *body, GError **error)
{
    g_string_truncate(client->reply, 0);
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->len);
    curl_easy_setopt(client->curl, CURLOPT_POSTFIELDS, body->str);
    CURLcode result = curl_easy_perform(client->curl);
    if (result != CURLE_OK)
        return FAIL(error, FAILURE_UNAVAILABLE,
                    "cannot reach %s: %s; start \"emberline serve\", or give --url", client->server,
                    *client->reason ? client->reason : curl_easy_strerror(result));
    long status = 0;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &status);
    g_strchomp(client->reply->str);
    return status == 200 || FAIL(error, FAILURE_PROFILE, "%s (HTTP %ld)", client->reply->str, status);
}

static bool upload_file(struct client *client, const char *path, GError **error)
{
    SCOPED_ARENA(arena);
    GString *body = arena_string(&arena);
    if (!read_file(path, body, error) || !post(client, body, error))
        return FAIL_IN(error, "%s: ", path);
    for (char *rest = client->reply->str; rest;)
        printf("%s: %s\n", text_printable(&arena, path), text_printable(&arena, strsep(&rest, "\n")));
    fflush(stdout);
    return true;
}

/* A file that is refused does not stop the others. A server that is away does. */
static int upload_files(struct client *client, char **files)
{
    int status = EXIT_SUCCESS;
    for (bool reachable = true; reachable && *files; files++) {
        GError *error = NULL;
        if (!upload_file(client, *files, &error)) {
            reachable = error->code != FAILURE_UNAVAILABLE;
            status = cli_report(error, EXIT_FAILURE);
        }
    }
    return status;
}

static int upload(const struct options *options)
{
    SCOPED_ARENA(arena);
    const char *from_environment = g_getenv("EMBERLINE_URL");
    const char *server = options->url                            ? options->url
                         : from_environment && *from_environment ? from_environment
                                                                 : "http://" DEFAULT_ADDRESS;
    GString *url = arena_string(&arena);
    GError *error = NULL;
    if ((!options->files &&
         !FAIL(&error, FAILURE_PARAMETER, "name at least one file, or - for standard input")) ||
        !build_url(&arena, server, options, url, &error))
        return cli_report(error, EXIT_USAGE);

    struct client client;
    client_init(&client, &arena, server, url->str);
    return upload_files(&client, options->files);
}

int command_upload(int argc, char **argv)
{
    /* "Filenames" are the arguments that GLib leaves as bytes, whatever the locale. */
    struct options options = {0};
    const GOptionEntry entries[] = {
        {"url", 0, 0, G_OPTION_ARG_FILENAME, &options.url,
         "The server ($EMBERLINE_URL, or http://" DEFAULT_ADDRESS ")", "URL"},
        {"service", 0, 0, G_OPTION_ARG_FILENAME, &options.service, "The service; folded text needs one",
         "NAME"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.labels, "Add a label; may be repeated",
         "KEY=VALUE"},
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &options.from,
         "When the profile starts (the file's time, or now)", "TIME"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &options.until, "When it ends", "TIME"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files, NULL, NULL},
        {0},
    };
    const char *summary =
        "Sends an agent's *.ember files, or folded stacks; - is standard input.\n"
        "An *.ember file counts once however often it is sent. Folded text counts each time.";
    GError *error = NULL;
    int status = cli_parse("FILE...", summary, entries, &argc, &argv, &error) ? upload(&options)
                                                                              : cli_report(error, EXIT_USAGE);
    g_free(options.url);
    g_free(options.service);
    g_free(options.from);
    g_free(options.until);
    g_strfreev(options.labels);
    g_strfreev(options.files);
    return status;
}
