#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/cli.h"
#include "store/sqlite/maintenance.h"

/* The copy has this name until it is whole and on disk. */
static char *partial;

static void abandon(int number)
{
    unlink(partial);
    signal(number, SIG_DFL);
    raise(number);
}

static void abandon_on_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (signal(endings[i], abandon) == SIG_IGN) /* As under nohup. */
            signal(endings[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static bool fail_to_write(const char *path, int number, GError **error)
{
    return FAIL(error, FAILURE_INTERNAL, "cannot write %s: %s", path,
                number == EEXIST ? "it exists; remove it, or choose another name" : g_strerror(number));
}

/* Neither call replaces a file. NFS lacks the first, and FAT the second. */
static bool publish(const char *path)
{
    return renameat2(AT_FDCWD, partial, AT_FDCWD, path, RENAME_NOREPLACE) == 0 ||
           (errno == EINVAL && link(partial, path) == 0);
}

static bool copy(const char *db, GError **error)
{
    struct store *store;
    if (!store_open(db, (struct store_limits){.read_only = true}, &store, error))
        return false;
    bool copied = copy_for_backup(store, partial, error);
    store_close(store);
    return copied;
}

static bool back_up(const char *db, const char *path, GError **error)
{
    if (store_is_remote(db))
        return FAIL(error, FAILURE_PARAMETER, "it copies only a file; back up ClickHouse with its own tools");
    if (lstat(path, &(struct stat){0}) == 0)
        return fail_to_write(path, EEXIST, error);
    partial = g_strconcat(path, ".partial-XXXXXX", NULL);
    abandon_on_signals();
    int fd = g_mkstemp_full(partial, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_to_write(path, errno, error);

    bool done = (copy(db, error) || FAIL_IN(error, "cannot copy %s to %s: ", db, path)) &&
                ((fsync(fd) == 0 && publish(path)) || fail_to_write(path, errno, error));
    close(fd);
    unlink(partial);
    file_sync_folder(path);
    return done;
}

int command_backup(int argc, char **argv)
{
    g_autofree char *db = NULL;
    g_auto(GStrv) files = NULL;
    const GOptionEntry options[] = {
        {"db", 0, 0, G_OPTION_ARG_FILENAME, &db, "The server's database (" DEFAULT_DB ")", "FILE"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files, NULL, NULL},
        {0},
    };
    GError *error = NULL;
    if (!cli_parse("FILE",
                   "Copies the database to a new FILE, as it is at one instant. The server may be running.\n"
                   "It fails if the database is damaged.",
                   options, &argc, &argv, &error))
        return cli_report(error, EXIT_USAGE);
    if ((!files || files[1] || !*files[0] || g_str_equal(files[0], "-")) &&
        !FAIL(&error, FAILURE_PARAMETER, "name one file to write the copy to"))
        return cli_report(error, EXIT_USAGE);
    return back_up(db ? db : DEFAULT_DB, files[0], &error) ? EXIT_SUCCESS : cli_report(error, EXIT_FAILURE);
}
