#include "cli/cli.h"
#include "client/client.h"
#include "run/child.h"
#include "run/launch.h"
#include "run/messages.h"
#include "run/preflight.h"
#include "run/preload.h"
#include "run/settings.h"

#define UNPROFILED "running without the profiler: %s"

struct options {
    char *url;
    struct settings settings;
    gboolean heap, kernel, exec, symbols;
    char **command;
};

/* A service must not fail to start because of its profiler. */
static _Noreturn void run_unprofiled(char **command, const char *reason)
{
    say(UNPROFILED, reason);
    child_exec(command);
}

/* Returns only if the options are wrong. */
static void run(const struct options *options, GError **error)
{
    SCOPED_ARENA(arena);
    launch_reserve_standard_descriptors();
    struct launch launch = {
        .command = options->command, .sends_symbols = options->symbols, .wants_kernel = options->kernel};
    if (options->url || !settings_variable("EMBERLINE_OUTPUT")) {
        if (options->url && !client_check_url(options->url, error))
            return;
        if (!(launch.client = client_create(&arena, options->url, error)))
            run_unprofiled(launch.command, (*error)->message);
    }
    struct preflight preflight = preflight_check(&arena, *launch.command);
    if (preflight.obstacle == OBSTACLE_MACHINE) {
        say(UNPROFILED, preflight.reason);
        child_exec_file(preflight.path, launch.command);
    }
    if (preflight.obstacle != OBSTACLE_LOADER && !preload_export(options->heap, error))
        run_unprofiled(launch.command, (*error)->message);
    /* It may yet start programs that can be profiled, or have the agent linked in. */
    if ((launch.failed_preflight = preflight.obstacle == OBSTACLE_PRIVILEGE))
        say("%s, so the agent cannot be loaded into it", preflight.reason);
    else if ((launch.has_no_recorder = preflight.obstacle != OBSTACLE_NONE))
        say("%s, so it is sampled from outside%s", preflight.reason,
            options->heap ? ", with no heap profile" : "");

    settings_export(&options->settings, *launch.command, launch.client ? client_server(launch.client) : NULL);
    if (options->exec)
        launch_in_place(&launch);
    launch_beside(&launch);
}

static bool parse(int argc, char **argv, struct options *options, GError **error)
{
    struct settings *settings = &options->settings;
    const GOptionEntry entries[] = {
        client_url_option(&options->url),
        SETTINGS_OPTIONS(settings, "the command's name"),
        {"mode", 0, 0, G_OPTION_ARG_FILENAME, &settings->mode, "auto, calls or sample (auto)", "MODE"},
        {"heap", 0, 0, G_OPTION_ARG_NONE, &options->heap,
         "Also profile malloc, operator new and anonymous mmap", NULL},
        {"kernel", 0, 0, G_OPTION_ARG_NONE, &options->kernel, "Add kernel frames, where the kernel allows it",
         NULL},
        {"exec", 0, 0, G_OPTION_ARG_NONE, &options->exec, "Become the command, keeping the process id", NULL},
        {"no-symbols", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options->symbols,
         "Do not send the server files that hold debug information", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("[--] COMMAND [ARGUMENT...]");
    g_option_context_set_summary(
        context, "Profiles a command and its children, with no rebuild, and prints a link to "
                 "the profile.\nThe agent's EMBERLINE_ variables give the options' defaults.");
    g_option_context_add_main_entries(context, entries, NULL);
    /* Options after the command's name are the command's. */
    g_option_context_set_strict_posix(context, TRUE);
    if (!g_option_context_parse(context, &argc, &argv, error))
        return false;
    argv[argc] = NULL;
    options->command = argv + 1 + (g_strcmp0(argv[1], "--") == 0);
    if (!*options->command)
        return FAIL(error, FAILURE_PARAMETER, "name a command, as in: emberline run -- ./app");
    return settings_check(settings, error);
}

int command_run(int argc, char **argv)
{
    struct options options = {.symbols = TRUE};
    GError *error = NULL;
    if (parse(argc, argv, &options, &error))
        run(&options, &error);
    g_free(options.url);
    settings_deinit(&options.settings);
    return cli_report(error, EXIT_USAGE);
}
