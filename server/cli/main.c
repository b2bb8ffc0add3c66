#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/cli.h"
#include "symbols/child.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"serve", command_serve, "Run the server and its dashboard"},
    {"tokens", command_tokens, "Make the tokens that a server asks for"},
    {"run", command_run, "Profile a command and its children"},
    {"attach", command_attach, "Profile a process that is already running"},
    {"upload", command_upload, "Send profile files to a server"},
    {"symbols", command_symbols, "Send debug files to a server, for names, inlined calls and lines"},
    {"backup", command_backup, "Copy the database, even while the server runs"},
    {"check", command_check, "Read the whole database, and say what is damaged"},
    {"migrate", command_migrate, "Copy the database into ClickHouse, or into another"},
};

static void print_usage(FILE *stream)
{
    fputs("Usage: emberline COMMAND [OPTION...]\n\nA continuous profiler for native services.\n\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-11s%s\n", commands[i].name, commands[i].summary);
    fputs(
        "  --version  Print the version\n\n"
        "\"emberline COMMAND --help\" lists a command's options. emberline-query asks a server questions.\n",
        stream);
}

/* GLib would convert its help to the C locale's ASCII, and "[OPTION…]" to "[OPTION?]". */
static void print_as_it_is(const char *text)
{
    fputs(text, stdout);
}

bool cli_parse(const char *operands, const char *summary, const GOptionEntry *options, int *argc,
               char ***argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(operands);
    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, options, NULL);
    return g_option_context_parse(context, argc, argv, error);
}

int cli_report(GError *error, int status)
{
    SCOPED_ARENA(arena);
    fprintf(stderr, "%s: %s%s\n", g_get_prgname(), text_printable(&arena, error->message),
            status == EXIT_USAGE ? " (see --help)" : "");
    g_error_free(error);
    return status;
}

int main(int argc, char **argv)
{
    SCOPED_ARENA(arena);
    const char *word = argc > 1 ? argv[1] : "";
    g_set_print_handler(print_as_it_is);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(word, commands[i].name) == 0) {
            g_set_prgname(arena_printf(&arena, "emberline %s", word));
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    if (strcmp(word, INDEX_CHILD_COMMAND) == 0)
        index_child_main(argc - 1, argv + 1);
    if (strcmp(word, "--version") == 0) {
        puts("emberline " EMBERLINE_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (*word)
        fprintf(stderr, "emberline: there is no command \"%s\"\n\n", text_printable(&arena, word));
    print_usage(stderr);
    return EXIT_USAGE;
}
