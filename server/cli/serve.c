#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/cli.h"
#include "debug/locate.h"
#include "http/server.h"

#define DEFAULT_DB "emberline.db"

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

/* By default malloc gives each upload's buffers back to the kernel, and the next one faults them in again. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

static void announce(const struct listener *listener)
{
    if (!listener->on_loopback)
        fprintf(stderr,
                "emberline serve: there is no login: anyone who can reach %s can read and upload profiles\n",
                listener->authority);
    printf("listening on http://%s\n", listener->authority);
    fflush(stdout);
}

static bool serve(const char *address, const char *db, const char *debug_dir, GError **error)
{
    keep_freed_memory();
    sigset_t stop_signals = hold_stop_signals();
    struct listener listener;
    struct store *store;
    struct server *server;
    /* The socket comes first, so that a port that is taken leaves no empty database behind. */
    if (!listener_open(address, &listener, error))
        return false;
    if (!store_open(db, &store, error)) {
        close(listener.fd);
        return false;
    }
    bool started = server_start(&listener, store, debug_dir, &server, error);
    if (started) {
        announce(&listener);
        sigwait(&stop_signals, &(int){0});
        /* A second signal ends the process at once. What was acknowledged is on disk either way. */
        pthread_sigmask(SIG_UNBLOCK, &stop_signals, NULL);
        server_stop(server);
    }
    store_close(store);
    return started;
}

int command_serve(int argc, char **argv)
{
    g_autofree char *address = NULL, *db = NULL, *debug_dir = NULL;
    const GOptionEntry options[] = {
        {"listen", 0, 0, G_OPTION_ARG_FILENAME, &address,
         "Where to listen (" DEFAULT_ADDRESS "); port 0 picks one", "HOST:PORT"},
        {"db", 0, 0, G_OPTION_ARG_FILENAME, &db, "The database, created if need be (" DEFAULT_DB ")", "FILE"},
        {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME, &debug_dir,
         "Where debug files are installed (" DEFAULT_DEBUG_DIR ")", "DIR"},
        {0},
    };
    GError *error = NULL;
    if (!cli_parse(NULL,
                   "Stores profiles, and serves the REST API and the dashboard until SIGINT or SIGTERM.",
                   options, &argc, &argv, &error) ||
        (argc > 1 && !FAIL(&error, FAILURE_PARAMETER, "unexpected argument \"%s\"", argv[1])))
        return cli_report(error, EXIT_USAGE);
    return serve(address ? address : DEFAULT_ADDRESS, db ? db : DEFAULT_DB,
                 debug_dir ? debug_dir : DEFAULT_DEBUG_DIR, &error)
               ? EXIT_SUCCESS
               : cli_report(error, EXIT_FAILURE);
}
