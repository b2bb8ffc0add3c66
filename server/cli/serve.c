#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "api/routes.h"
#include "base/memory.h"
#include "base/sizes.h"
#include "base/times.h"
#include "cli/cli.h"
#include "client/client.h"
#include "http/query_pool.h"
#include "http/server.h"
#include "probes/board.h"
#include "rollup/scheduler.h"
#include "store/store.h"
#include "symbols/locate.h"
#include <string.h>

/* Blocks them in this thread, and so in all that it starts. */
static sigset_t hold_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    /* A closed pipe or a limit on file size should fail one write, not end the server. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Left ignored by whoever started us, it would lose the status of the processes that read debug files. */
    signal(SIGCHLD, SIG_DFL);
    return signals;
}

/* By default malloc gives each upload's buffers back to the kernel, and the next one faults them in again.
 * Each thread may keep as much, so it must be small beside what a query may take. */
static void keep_freed_memory(struct query_limits limits)
{
    int kept_bytes = (int)MIN(limits.memory_bytes / 32, 32 << 20);
    mallopt(M_MMAP_THRESHOLD, kept_bytes / 2);
    mallopt(M_TRIM_THRESHOLD, kept_bytes);
}

/* Each is NULL unless it was given. */
struct options {
    char *listen, *db, *retention, *max_size, *memory, *query_time, *query_memory, *debug_dir, *tokens,
        *tls_cert, *tls_key, *public_url;
    gboolean proxy_has_login, debuginfod;
};

static void options_clear(struct options *options)
{
    g_free(options->listen);
    g_free(options->db);
    g_free(options->retention);
    g_free(options->max_size);
    g_free(options->memory);
    g_free(options->query_time);
    g_free(options->query_memory);
    g_free(options->debug_dir);
    g_free(options->tokens);
    g_free(options->tls_cert);
    g_free(options->tls_key);
    g_free(options->public_url);
}

#define DEFAULT_QUERY_TIME "60s"
#define DEFAULT_QUERY_MEMORY "1G"

#define MIN_RETENTION_MS HOUR_MS
#define MIN_SIZE_BYTES 1000000
#define MIN_MEMORY_BYTES 32000000

/* "30" may have been meant as days, and "6m" as months. */
static bool parse_retention(const char *text, int64_t *retention_ms, GError **error)
{
    return (duration_parse(text, retention_ms, NULL) && strpbrk(text, "hdw") &&
            *retention_ms >= MIN_RETENTION_MS) ||
           FAIL(error, FAILURE_PARAMETER,
                "--retention: \"%s\" is not an hour or more in hours, days or weeks; write 12h, 30d or 52w",
                text);
}

static bool parse_max_size(const char *text, int64_t *max_bytes, GError **error)
{
    if (!size_parse(text, max_bytes, error))
        return FAIL_IN(error, "--max-size: ");
    return *max_bytes >= MIN_SIZE_BYTES ||
           FAIL(error, FAILURE_PARAMETER,
                "--max-size: \"%s\" is under 1 MB; for no limit, leave the option out", text);
}

/* The options that limit the store, memory and queries. A slip in the first kind would delete data, so they
 * are read strictly.
 *
 * Either text may be NULL, for no limit. */
static bool limits_parse(const char *retention, const char *max_size, struct store_limits *out,
                         GError **error)
{
    *out = (struct store_limits){0};
    return (!retention || parse_retention(retention, &out->retention_ms, error)) &&
           (!max_size || parse_max_size(max_size, &out->max_bytes, error));
}

/* The text may be NULL, for the default. */
static bool limits_parse_memory(const char *text, int64_t *memory_bytes, GError **error)
{
    *memory_bytes = DEFAULT_MEMORY_BYTES;
    if (text && !size_parse(text, memory_bytes, error))
        return FAIL_IN(error, "--memory: ");
    return *memory_bytes >= MIN_MEMORY_BYTES ||
           FAIL(error, FAILURE_PARAMETER, "--memory: \"%s\" is under 32 MB", text);
}

/* Either text may be NULL, for the default. */
static bool limits_parse_query(const char *time, const char *memory, struct query_limits *out, GError **error)
{
    if (!duration_parse(time ? time : DEFAULT_QUERY_TIME, &out->time_ms, error))
        return FAIL_IN(error, "--query-time: ");
    if (!size_parse(memory ? memory : DEFAULT_QUERY_MEMORY, &out->memory_bytes, error))
        return FAIL_IN(error, "--query-memory: ");
    return (out->time_ms > 0 && out->memory_bytes > 0) ||
           FAIL(error, FAILURE_PARAMETER, "--query-time and --query-memory must be more than 0");
}

static bool read_access(struct arena *arena, const struct options *options, struct access *out,
                        GError **error)
{
    *out = (struct access){.proxy_has_login = options->proxy_has_login};
    return tokens_load(arena, options->tokens, &out->tokens, error) &&
           (!options->tls_key || tls_load(arena, options->tls_cert, options->tls_key, &out->tls, error)) &&
           (!options->public_url || client_find_server(arena, options->public_url, &out->public_url, error));
}

static void announce(const struct listener *listener, const struct access *access)
{
    if (!listener->on_loopback && !access->tls.key)
        fputs("emberline serve: without --tls-cert, or a proxy with TLS, tokens and profiles cross the "
              "network unencrypted\n",
              stderr);
    if (access->public_url && !tokens_exist(access->tokens) && !access->proxy_has_login)
        fputs("emberline serve: without --tokens or --proxy-has-login, requests through the proxy are "
              "refused\n",
              stderr);
    printf("listening on %s://%s\n", access->tls.key ? "https" : "http", listener->authority);
    fflush(stdout);
}

static bool serve(const struct options *options, struct store_limits limits, struct query_limits query_limits,
                  GError **error)
{
    SCOPED_ARENA(arena);
    keep_freed_memory(query_limits);
    sigset_t stop_signals = hold_stop_signals();
    struct access access;
    struct listener listener;
    struct store *store;
    struct server *server;
    struct debuginfod *debuginfod = NULL;
    /* The store comes last, so that a mistake or a port that is taken leaves no empty database behind. */
    if (!read_access(&arena, options, &access, error) ||
        (options->debuginfod && !(debuginfod = debuginfod_create(&arena, error))) ||
        !listener_open(options->listen ? options->listen : DEFAULT_ADDRESS, tokens_exist(access.tokens),
                       &listener, error))
        return false;
    if (!store_open(options->db ? options->db : DEFAULT_DB, limits, &store, error)) {
        close(listener.fd);
        return false;
    }
    const char *debug_dir = options->debug_dir ? options->debug_dir : DEFAULT_DEBUG_DIR;
    struct query_data data = {store, .debug_files = debug_files_create(store, debug_dir, debuginfod)};
    data.probes = probe_board_create(store);
    struct rollup_scheduler *rollups =
        rollup_scheduler_create(store, data.debug_files, query_limits.memory_bytes);
    bool started = server_start(&listener, &access, query_limits, api_routes, data, &server, error);
    if (started) {
        announce(&listener, &access);
        sigwait(&stop_signals, &(int){0});
        /* A second signal ends the process at once. What was acknowledged is on disk either way. */
        pthread_sigmask(SIG_UNBLOCK, &stop_signals, NULL);
    }
    /* First, so that no request waits for a debug file to be read. */
    debug_files_cancel(data.debug_files);
    rollup_scheduler_destroy(rollups);
    if (started)
        server_stop(server);
    probe_board_destroy(data.probes);
    debug_files_destroy(data.debug_files);
    store_close(store);
    return started;
}

int command_serve(int argc, char **argv)
{
    __attribute__((cleanup(options_clear))) struct options given = {0};
    const GOptionEntry options[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &given.listen,
         "Where to listen (" DEFAULT_ADDRESS "); port 0 picks one", "HOST:PORT"},
        {"db", 0, 0, G_OPTION_ARG_FILENAME, &given.db,
         "A file (" DEFAULT_DB "), or clickhouse://HOST:PORT/DATABASE", "PLACE"},
        {"retention", 0, 0, G_OPTION_ARG_FILENAME, &given.retention,
         "Drop profiles older than this, such as 30d (never)", "AGE"},
        {"max-size", 0, 0, G_OPTION_ARG_FILENAME, &given.max_size,
         "Drop the oldest profiles past this size, such as 20G (none)", "SIZE"},
        {"memory", 0, 0, G_OPTION_ARG_FILENAME, &given.memory,
         "For uploads that are on their way in, and for caches (1G)", "SIZE"},
        {"query-time", 0, 0, G_OPTION_ARG_FILENAME, &given.query_time,
         "Stop a query that takes longer (" DEFAULT_QUERY_TIME ")", "TIME"},
        {"query-memory", 0, 0, G_OPTION_ARG_FILENAME, &given.query_memory,
         "Stop a query that takes more memory (" DEFAULT_QUERY_MEMORY ")", "SIZE"},
        {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME, &given.debug_dir,
         "Where debug files are installed (" DEFAULT_DEBUG_DIR ")", "DIR"},
        {"debuginfod", 0, 0, G_OPTION_ARG_NONE, &given.debuginfod,
         "Take missing debug files from the servers in DEBUGINFOD_URLS", NULL},
        {"tokens", 0, 0, G_OPTION_ARG_FILENAME, &given.tokens,
         "Ask for the tokens that \"emberline tokens DIR\" made", "DIR"},
        {"tls-cert", 0, 0, G_OPTION_ARG_FILENAME, &given.tls_cert,
         "Serve HTTPS, with this certificate chain in PEM", "FILE"},
        {"tls-key", 0, 0, G_OPTION_ARG_FILENAME, &given.tls_key, "The certificate's key", "FILE"},
        {"public-url", 0, 0, G_OPTION_ARG_FILENAME, &given.public_url,
         "The address of a reverse proxy in front, for links", "URL"},
        {"proxy-has-login", 0, 0, G_OPTION_ARG_NONE, &given.proxy_has_login,
         "Without tokens, serve all whom a reverse proxy lets in", NULL},
        {0},
    };
    GError *error = NULL;
    struct store_limits limits;
    int64_t memory_bytes;
    struct query_limits query_limits;
    if (!cli_parse(NULL,
                   "Stores profiles, and serves the REST API and the dashboard until SIGINT or SIGTERM.",
                   options, &argc, &argv, &error) ||
        !limits_parse(given.retention, given.max_size, &limits, &error) ||
        !limits_parse_memory(given.memory, &memory_bytes, &error) ||
        !limits_parse_query(given.query_time, given.query_memory, &query_limits, &error) ||
        (argc > 1 && !FAIL(&error, FAILURE_PARAMETER, "unexpected argument \"%s\"", argv[1])) ||
        (!given.tls_cert != !given.tls_key &&
         !FAIL(&error, FAILURE_PARAMETER, "give both --tls-cert and --tls-key")))
        return cli_report(error, EXIT_USAGE);
    memory_set(memory_bytes);
    limits.snapshot_bytes = query_limits.memory_bytes;
    return serve(&given, limits, query_limits, &error) ? EXIT_SUCCESS : cli_report(error, EXIT_FAILURE);
}
