#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/gzip.h"
#include "base/text.h"
#include "cli/cli.h"
#include "client/binaries.h"
#include "client/body.h"
#include "client/links.h"
#include "client/retry_keys.h"
#include "client/spool_sender.h"
#include "import/formats.h"
#include "profile/labels.h"

#define CLEAR_LINE "\r\033[K"

/* Options that go to the server as they are. */
static const struct {
    const char *name, *description, *argument;
} parameters[] = {
    {"service", "The service; all but *.ember files need one", "NAME"},
    {"from", "When the profile starts (the file's time, or so that it ends now)", "TIME"},
    {"until", "When it ends", "TIME"},
    {"shift", "Move the files' own dates, as by -365d for a clock that was a year ahead", "TIME"},
    {"metric", "A name for what the numbers are, such as wall", "NAME"},
    {"unit", "What the weights of folded text are in, such as us or bytes", "UNIT"},
    {"rate", "Samples or ticks a second, to turn them into time", "HZ"},
    {"aggregation", "sum; average, for a gauge; or latest, for totals since the start", "HOW"},
};

struct options {
    char *url, *values[G_N_ELEMENTS(parameters)];
    char **labels, **binaries, **files;
    gboolean spool;
};

struct sender {
    struct client *client;
    struct binaries *binaries;
    struct links *links;
    struct retry_keys *keys;
    const char *target;
    size_t number, count; /* Of the files, from 1. */
    bool shows_progress;
};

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

static bool build_target(struct arena *arena, const struct options *options, GString *target, GError **error)
{
    GString *labels = arena_string(arena);
    if (!join_labels(arena, options->labels, labels, error))
        return false;
    g_string_append(target, "profiles?format=text");
    client_add_parameter(target, "labels", labels->len ? labels->str : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        client_add_parameter(target, parameters[i].name, options->values[i]);
    return true;
}

/* It leaves out the file's name, so that it fits on one line of any terminal. */
static void show_progress(void *context, unsigned percent)
{
    const struct sender *sender = context;
    fprintf(stderr, CLEAR_LINE "file %zu of %zu: %u%% sent", sender->number, sender->count, percent);
}

/* A file that cannot be expanded is left for the server to refuse. */
static bool apply_binaries(struct arena *arena, struct sender *sender, struct cursor *body, GString *target,
                           GError **error)
{
    struct cursor plain = *body;
    if (!sender->binaries || (gzip_recognise(*body) && !gzip_expand(arena, *body, &plain, NULL)))
        return true;
    if (!cursor_starts_with(plain, XRAY_MAGIC))
        return binaries_attach(sender->binaries, sender->client, target, error);
    GString *named = arena_string(arena);
    if (!binaries_list_for_xray(sender->binaries, named, error))
        return false;
    g_string_append_len(named, (const char *)plain.at, (gssize)cursor_size(plain));
    *body = cursor_over(named->str, named->len);
    return true;
}

static bool send_file(struct sender *sender, const char *path, GError **error)
{
    SCOPED_ARENA(arena);
    GString *target = g_string_append(arena_string(&arena), sender->target);
    struct cursor body;
    bool sent = body_read(&arena, path, &body, error) &&
                apply_binaries(&arena, sender, &body, target, error) && body_shrink(&arena, &body, error) &&
                client_post(sender->client, target->str, retry_keys_take(sender->keys, target->str, body),
                            body.at, cursor_size(body), error);
    if (sender->shows_progress)
        fputs(CLEAR_LINE, stderr);
    return sent || FAIL_IN(error, "%s: ", path);
}

/* The reply is a line with the link, and then one for each warning. */
static void show_receipt(struct sender *sender, const char *path)
{
    SCOPED_ARENA(arena);
    const char *name = text_printable(&arena, path);
    char *rest = client_reply(sender->client);
    const char *outcome = text_printable(&arena, strsep(&rest, "\n"));
    while (rest)
        fprintf(stderr, "%s: %s\n", name, text_printable(&arena, strsep(&rest, "\n")));
    printf("%s: %s\n", name, outcome);
    fflush(stdout);
    links_add(sender->links, outcome);
}

/* A file that is refused does not stop the others. A server that is away does. */
static int send_files(struct sender *sender, char **files)
{
    size_t stored = 0;
    bool is_in_doubt = false;
    GError *error = NULL;
    for (bool reachable = true; reachable && *files; files++) {
        sender->number++;
        if (send_file(sender, *files, &error)) {
            show_receipt(sender, *files);
            stored++;
        } else {
            reachable = error->code != FAILURE_UNAVAILABLE;
            is_in_doubt |= !reachable || error->code == FAILURE_INTERNAL;
            cli_report(g_steal_pointer(&error), EXIT_FAILURE);
        }
    }
    if (stored == sender->count)
        retry_keys_forget(sender->keys);
    else if ((is_in_doubt || retry_keys_are_reused(sender->keys)) && !retry_keys_leave(sender->keys, &error))
        cli_report(error, EXIT_FAILURE);
    if (sender->count > 1) {
        if (stored < sender->count)
            fprintf(stderr, "%s: stored only %zu of %zu files\n", g_get_prgname(), stored, sender->count);
        links_print(sender->links, client_shown_server(sender->client));
    }
    return stored == sender->count ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void report_refusal(GError *error)
{
    cli_report(error, EXIT_FAILURE);
}

static bool has_more_than_url(const struct options *options)
{
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        if (options->values[i])
            return true;
    return options->labels || options->binaries || options->files;
}

static int upload_spool(const struct options *options)
{
    SCOPED_ARENA(arena);
    GError *error = NULL;
    if (has_more_than_url(options) && !FAIL(&error, FAILURE_PARAMETER, "--spool goes only with --url"))
        return cli_report(error, EXIT_USAGE);
    struct client *client = client_create(&arena, options->url, &error);
    if (!client)
        return cli_report(error, EXIT_USAGE);

    struct spool_outcome outcome;
    bool is_sent = spool_send(&arena, client, report_refusal, &outcome, &error);
    printf("%s: sent %zu upload%s", text_printable(&arena, outcome.folder), outcome.sent,
           outcome.sent == 1 ? "" : "s");
    if (outcome.refused)
        printf("; dropped %zu that the server refused", outcome.refused);
    if (outcome.left)
        printf("; %zu still wait%s", outcome.left, outcome.left == 1 ? "s" : "");
    if (outcome.for_others)
        printf("; %zu %s (see --url)", outcome.for_others,
               outcome.for_others == 1 ? "is for another address" : "are for other addresses");
    putchar('\n');
    fflush(stdout);
    if (!is_sent)
        return cli_report(error, EXIT_FAILURE);
    return outcome.refused ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int upload(const struct options *options)
{
    if (options->spool)
        return upload_spool(options);
    SCOPED_ARENA(arena);
    GString *target = arena_string(&arena);
    GError *error = NULL;
    if ((!options->files &&
         !FAIL(&error, FAILURE_PARAMETER, "name at least one file, or - for standard input")) ||
        !build_target(&arena, options, target, &error))
        return cli_report(error, EXIT_USAGE);

    struct sender sender = {.client = client_create(&arena, options->url, &error),
                            .links = links_create(&arena),
                            .target = target->str,
                            .count = g_strv_length(options->files),
                            .shows_progress =
                                isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0};
    if (!sender.client)
        return cli_report(error, EXIT_USAGE);
    sender.keys = retry_keys_create(&arena, client_server(sender.client));
    if (options->binaries && !(sender.binaries = binaries_open(&arena, options->binaries, &error)))
        return cli_report(error, EXIT_FAILURE);
    if (sender.shows_progress)
        client_watch(sender.client, show_progress, &sender);
    return send_files(&sender, options->files);
}

int command_upload(int argc, char **argv)
{
    /* "Filenames" are the arguments that GLib leaves as bytes, whatever the locale. */
    struct options options = {0};
    const GOptionEntry others[] = {
        {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.labels, "Add a label; may be repeated",
         "KEY=VALUE"},
        {"binary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.binaries,
         "A program or library that names the code; may be repeated", "FILE"},
        {"spool", 0, 0, G_OPTION_ARG_NONE, &options.spool,
         "In place of files, send what this user's agents could not deliver to the server", NULL},
        client_url_option(&options.url),
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.files, NULL, NULL},
        {0},
    };
    GOptionEntry entries[G_N_ELEMENTS(parameters) + G_N_ELEMENTS(others)];
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        entries[i] = (GOptionEntry){
            parameters[i].name,    0, 0, G_OPTION_ARG_FILENAME, &options.values[i], parameters[i].description,
            parameters[i].argument};
    memcpy(entries + G_N_ELEMENTS(parameters), others, sizeof others);

    const char *summary =
        "Sends profiles, gzipped or not: an agent's *.ember files, pprof, gperftools, folded stacks, the "
        "output\n"
        "of perf script, Android method traces and XRay profiles. - is standard input.\n"
        "A file that says when it was made counts once however often it is sent. Others count each time,\n"
        "except when the same command is run again after the server has failed.";
    GError *error = NULL;
    int status = cli_parse("FILE...", summary, entries, &argc, &argv, &error) ? upload(&options)
                                                                              : cli_report(error, EXIT_USAGE);
    g_free(options.url);
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        g_free(options.values[i]);
    g_strfreev(options.labels);
    g_strfreev(options.binaries);
    g_strfreev(options.files);
    return status;
}
