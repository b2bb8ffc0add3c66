#include <stdio.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "store/transfer.h"

#define LINE_PERIOD_US (5 * G_TIME_SPAN_SECOND)

static void show_progress(void *context, const char *service, struct transfer_counts counts)
{
    int64_t *next_us = context;
    if (g_get_monotonic_time() < *next_us && counts.done < counts.all)
        return;
    *next_us = g_get_monotonic_time() + LINE_PERIOD_US;
    fprintf(stderr, "%s: %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT " uploads\n", service, counts.done,
            counts.all);
}

static bool move(const char *from_path, const char *to_url, GError **error)
{
    struct stat status;
    struct store *from, *to;
    if (stat(from_path, &status) != 0 || status.st_size == 0)
        return FAIL(error, FAILURE_NOT_FOUND, "there is no database in %s", from_path);
    if (!store_open(from_path, (struct store_limits){0}, &from, error))
        return false;
    SCOPED_ARENA(arena);
    struct transfer_scope all;
    struct transfer_totals totals;
    bool is_open = store_open(to_url, (struct store_limits){0}, &to, error);
    bool moved = is_open && transfer_scope_all(from, &arena, &all, error) &&
                 (transfer(from, to, all, show_progress, &(int64_t){0}, &totals, error) ||
                  FAIL_IN(error, "stopped, and the same command goes on from there: "));
    if (is_open)
        store_close(to);
    store_close(from);
    if (moved)
        printf("copied %" G_GUINT64_FORMAT " uploads and %" G_GUINT64_FORMAT
               " debug files; the totals of all %" G_GUINT64_FORMAT " uploads are the same in both\n",
               totals.copied, totals.debug_files, totals.checked);
    if (moved && totals.too_old > 0)
        printf("left out %" G_GUINT64_FORMAT " more, from times that a server's --retention has dropped\n",
               totals.too_old);
    return moved;
}

int command_migrate(int argc, char **argv)
{
    g_autofree char *from = NULL, *to = NULL;
    const GOptionEntry options[] = {
        {"from", 0, 0, G_OPTION_ARG_FILENAME, &from, "The database, which no server may have open", "FILE"},
        {"to", 0, 0, G_OPTION_ARG_FILENAME, &to,
         "clickhouse://HOST:PORT/DATABASE, which servers may be using; or another file, which none may",
         "PLACE"},
        {0},
    };
    GError *error = NULL;
    if (!cli_parse(NULL,
                   "Copies a database into ClickHouse, or adds it to another file, and checks its totals. "
                   "Run it again to go on after an "
                   "interruption.",
                   options, &argc, &argv, &error) ||
        ((argc > 1 || !from || !to || store_is_remote(from)) &&
         !FAIL(&error, FAILURE_PARAMETER,
               "give --from FILE and --to clickhouse://HOST:PORT/DATABASE, or --to FILE")))
        return cli_report(error, EXIT_USAGE);
    return move(from, to, &error) ? EXIT_SUCCESS : cli_report(error, EXIT_FAILURE);
}
