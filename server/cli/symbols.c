#include <debug_cache.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "client/debug_upload.h"
#include "run/debug_cache.h"
#include "symbols/locate.h"

/* Replaces the file, and the folder that its supplement is in, if debuginfod has a better one. */
static bool download(struct arena *arena, struct elf_file *file, const char **debug_dir, GError **error)
{
    struct debug_cache cache;
    if (!debug_cache_open(arena, &cache, error) || !debug_cache_fetch(&cache, file->build_id, error))
        return false;
    *file = locate_debug_file(arena, cache.folder, file);
    *debug_dir = cache.folder;
    return true;
}

static bool send_file(struct client *client, const char *path, const char *debug_dir, GError **error)
{
    SCOPED_ARENA(arena);
    struct elf_file program;
    if (!elf_file_open(&arena, path, &program, error) || !elf_file_check_program(&program, error))
        return false;
    struct elf_file file = locate_debug_file(&arena, debug_dir, &program);
    g_autoptr(GError) failure = NULL;
    if (file.level < DEBUG_DWARF && debuginfod_is_wanted() && !download(&arena, &file, &debug_dir, &failure))
        printf("%s: nothing from debuginfod: %s\n", text_printable(&arena, path), failure->message);
    if (file.level == DEBUG_NONE)
        return FAIL(
            error, FAILURE_DEBUG_FILE,
            "it is stripped, and there is no %s; install its -dbg or -dbgsym package, or name its debug file",
            locate_installed_path(&arena, debug_dir, program.build_id));
    if (!debug_upload_send(client, &file, path, debug_dir, error))
        return false;

    const char *shown = text_printable(&arena, path);
    if (file.fd != program.fd)
        printf("%s: found %s\n", shown, text_printable(&arena, file.path));
    for (char *rest = client_reply(client); rest;)
        printf("%s: %s\n", shown, text_printable(&arena, strsep(&rest, "\n")));
    fflush(stdout);
    return true;
}

/* A file that is refused does not stop the others. A server that is away does. */
static int send_files(const char *url, const char *debug_dir, char **paths)
{
    SCOPED_ARENA(arena);
    GError *error = NULL;
    struct client *client = client_create(&arena, url, &error);
    if (!client || (!paths && !FAIL(&error, FAILURE_PARAMETER, "name at least one file")))
        return cli_report(error, EXIT_USAGE);

    int status = EXIT_SUCCESS;
    for (bool reachable = true; reachable && *paths; paths++) {
        if (!send_file(client, *paths, debug_dir, &error)) {
            reachable = error->code != FAILURE_UNAVAILABLE;
            g_prefix_error(&error, "%s: ", *paths);
            status = cli_report(g_steal_pointer(&error), EXIT_FAILURE);
        }
    }
    return status;
}

int command_symbols(int argc, char **argv)
{
    g_autofree char *url = NULL, *debug_dir = NULL;
    g_auto(GStrv) paths = NULL;
    const GOptionEntry options[] = {
        client_url_option(&url),
        {"debug-dir", 0, 0, G_OPTION_ARG_FILENAME, &debug_dir,
         "Where debug files are installed (" DEFAULT_DEBUG_DIR ")", "DIR"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &paths, NULL, NULL},
        {0},
    };
    const char *summary =
        "Sends the symbols and DWARF of programs and libraries. Names, inlined calls and source lines then\n"
        "appear in every profile of those builds, stored or to come. For a stripped file it sends the debug\n"
        "file that is installed for it, or that a server in DEBUGINFOD_URLS has.";
    GError *error = NULL;
    if (!cli_parse("FILE...", summary, options, &argc, &argv, &error))
        return cli_report(error, EXIT_USAGE);
    return send_files(url, debug_dir ? debug_dir : DEFAULT_DEBUG_DIR, paths);
}
