#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "store/damage.h"
#include "store/sqlite/maintenance.h"

/* False, with no file left, unless all of the copy can be read. */
static bool salvage_everything(struct store *from, const char *path, struct transfer_totals *out)
{
    SCOPED_ARENA(arena);
    struct store *copy;
    struct check result = {0};
    if (!copy_with_new_indexes(from, path, NULL))
        return false;
    bool is_whole = store_open(path, (struct store_limits){.read_only = true}, &copy, NULL);
    if (is_whole) {
        is_whole = check_file(copy, &arena, &result, NULL) && !result.has_losses;
        store_close(copy);
        *out =
            (struct transfer_totals){.copied = result.uploads, .debug_files = result.intact.build_ids->len};
    }
    if (!is_whole)
        unlink(path);
    return is_whole;
}

static bool salvage_part(struct store *from, struct transfer_scope whole, const char *path,
                         struct transfer_totals *out, GError **error)
{
    struct store *to;
    if (!store_open(path, (struct store_limits){0}, &to, error))
        return false;
    bool copied = transfer(from, to, whole, NULL, NULL, out, error);
    store_close(to);
    return copied || FAIL_IN(error, "%s is incomplete: ", path);
}

static bool salvage(struct store *from, struct transfer_scope whole, const char *path, GError **error)
{
    SCOPED_ARENA(arena);
    struct transfer_totals totals;
    bool has_everything = salvage_everything(from, path, &totals);
    if (!has_everything && !salvage_part(from, whole, path, &totals, error))
        return false;
    printf("copied %" PRIu64 " uploads and %" PRIu64 " debug files to %s; %s\n", totals.copied,
           totals.debug_files, text_printable(&arena, path),
           has_everything ? "nothing is lost"
                          : "it lacks any uploads listed above, so keep the old file, and add a backup's "
                            "with \"emberline migrate\"");
    return true;
}

static bool check(const char *db, const char *salvage_path, GError **error)
{
    SCOPED_ARENA(arena);
    struct store *store;
    struct check result;
    if (store_is_remote(db))
        return FAIL(error, FAILURE_PARAMETER, "it reads only a file; ClickHouse has CHECK TABLE");
    if (salvage_path && lstat(salvage_path, &(struct stat){0}) == 0)
        return FAIL(error, FAILURE_CONFLICT, "%s exists; remove it, or choose another name", salvage_path);
    damage_print_notes();
    if (!store_open(db, (struct store_limits){.read_only = true}, &store, error))
        return false;
    bool done = check_file(store, &arena, &result, error);
    if (done && !result.has_checksums)
        puts("the file has no checksums until a server has opened it, so some damage would not show");
    if (done)
        printf("%s: %" PRIu64 " uploads and %u debug files can be read\n",
               damage_is_known() ? "damaged" : "ok", result.uploads, result.intact.build_ids->len);
    if (done && damage_is_known() && !salvage_path)
        puts("--salvage NEW.db makes a sound copy, and loses nothing if the damage is slight or only to "
             "indexes");
    done = done && (!salvage_path || salvage(store, result.intact, salvage_path, error));
    store_close(store);
    return done;
}

int command_check(int argc, char **argv)
{
    g_autofree char *db = NULL, *salvage_path = NULL;
    const GOptionEntry options[] = {
        {"db", 0, 0, G_OPTION_ARG_FILENAME, &db, "The server's database (" DEFAULT_DB "), or a backup",
         "FILE"},
        {"salvage", 0, 0, G_OPTION_ARG_FILENAME, &salvage_path,
         "Also copy all that can be read into a new database", "FILE"},
        {0},
    };
    GError *error = NULL;
    if (!cli_parse(NULL,
                   "Reads the whole database. If any of it is damaged, it says what, and exits with 1.\n"
                   "The server may be running.",
                   options, &argc, &argv, &error) ||
        (argc > 1 &&
         !FAIL(&error, FAILURE_PARAMETER, "unexpected argument \"%s\"; name the file with --db", argv[1])))
        return cli_report(error, EXIT_USAGE);
    if (!check(db ? db : DEFAULT_DB, salvage_path, &error))
        return cli_report(error, EXIT_FAILURE);
    return damage_is_known() ? EXIT_FAILURE : EXIT_SUCCESS;
}
