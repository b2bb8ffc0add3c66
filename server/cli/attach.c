#include <string.h>

#include "base/times.h"
#include "cli/cli.h"
#include "client/client.h"
#include "run/launch.h"
#include "run/settings.h"

/* The kernel cuts a process's name to this. */
#define NAME_BYTES 15

struct options {
    char *url, *duration;
    struct settings settings;
    gboolean kernel, children, symbols;
};

static char *read_process_file(struct arena *arena, pid_t pid, const char *name)
{
    char *text = NULL;
    g_file_get_contents(arena_printf(arena, "/proc/%d/%s", pid, name), &text, NULL, NULL);
    return text ? arena_own(arena, text, g_free) : NULL;
}

/* top and ps can show a thread's id, which is taken for its process's. Returns 0 if there is no such process.
 */
static pid_t process_of(struct arena *arena, pid_t id)
{
    const char *status = read_process_file(arena, id, "status"),
               *field = status ? strstr(status, "\nTgid:") : NULL;
    return field ? (pid_t)strtol(field + strlen("\nTgid:"), NULL, 10) : 0;
}

/* The name that it was started by, as for `emberline run`. Its file's may be another, through a link. */
static const char *name_of(struct arena *arena, pid_t pid)
{
    char *name = read_process_file(arena, pid, "comm");
    if (!name || !*g_strstrip(name))
        return "process";
    g_autofree char *path = g_file_read_link(arena_printf(arena, "/proc/%d/exe", pid), NULL);
    if (!path || strlen(name) != NAME_BYTES)
        return name;
    if (g_str_has_suffix(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    const char *file = arena_own(arena, g_path_get_basename(path), g_free);
    return g_str_has_prefix(file, name) ? file : name;
}

static int attach(const struct options *options, struct attachment *attachment)
{
    SCOPED_ARENA(arena);
    GError *error = NULL;
    launch_reserve_standard_descriptors();
    struct launch launch = {.sends_symbols = options->symbols, .wants_kernel = options->kernel};
    if ((options->url || !settings_variable("EMBERLINE_OUTPUT")) &&
        !(launch.client = client_create(&arena, options->url, &error)))
        return cli_report(error, EXIT_FAILURE);
    pid_t id = attachment->pid;
    if (!(attachment->pid = process_of(&arena, id))) {
        g_set_error(&error, FAILURE_DOMAIN, FAILURE_PARAMETER, "there is no process %d", id);
        return cli_report(error, EXIT_FAILURE);
    }
    attachment->options.leaves_out_children = !options->children;
    attachment->options.has_own_service = options->settings.service != NULL;
    settings_export(&options->settings, name_of(&arena, attachment->pid),
                    launch.client ? client_server(launch.client) : NULL);
    launch_attached(&launch, attachment);
}

static bool read_duration(const char *text, uint64_t *out_ms, GError **error)
{
    int64_t duration_ms = 0;
    if (text && (!duration_parse(text, &duration_ms, NULL) || duration_ms <= 0))
        return FAIL(error, FAILURE_PARAMETER, "--for is \"%s\", and must be a duration such as 30s or 5m",
                    text);
    *out_ms = (uint64_t)duration_ms;
    return true;
}

static bool parse(int argc, char **argv, struct options *options, struct attachment *attachment,
                  GError **error)
{
    struct settings *settings = &options->settings;
    const GOptionEntry entries[] = {
        {"for", 0, 0, G_OPTION_ARG_FILENAME, &options->duration,
         "Leave after this long, and not only at Ctrl-C", "DURATION"},
        client_url_option(&options->url),
        SETTINGS_OPTIONS(settings, "the process's name"),
        {"kernel", 0, 0, G_OPTION_ARG_NONE, &options->kernel, "Add kernel frames, where the kernel allows it",
         NULL},
        {"no-children", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options->children,
         "Leave out the processes that it has started, or starts", NULL},
        {"no-symbols", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &options->symbols,
         "Do not send the server files that hold debug information", NULL},
        {0},
    };
    if (!cli_parse("PID",
                   "Profiles a running process and its children, and prints a link to the profile.\n"
                   "The agent's EMBERLINE_ variables give the options' defaults.",
                   entries, &argc, &argv, error))
        return false;
    guint64 pid;
    if (argc != 2 || !g_ascii_string_to_unsigned(argv[1], 10, 1, G_MAXINT, &pid, NULL))
        return FAIL(error, FAILURE_PARAMETER, "name one process by its id, as in: emberline attach 1234");
    attachment->pid = (pid_t)pid;
    return read_duration(options->duration, &attachment->options.duration_ms, error) &&
           settings_check(settings, error) && (!options->url || client_check_url(options->url, error));
}

int command_attach(int argc, char **argv)
{
    struct options options = {.children = TRUE, .symbols = TRUE};
    struct attachment attachment = {.options.is_attach = true};
    GError *error = NULL;
    int status = parse(argc, argv, &options, &attachment, &error) ? attach(&options, &attachment)
                                                                  : cli_report(error, EXIT_USAGE);
    g_free(options.url);
    g_free(options.duration);
    settings_deinit(&options.settings);
    return status;
}
