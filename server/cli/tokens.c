#include <stdio.h>

#include "base/text.h"
#include "cli/cli.h"
#include "http/tokens.h"

int command_tokens(int argc, char **argv)
{
    SCOPED_ARENA(arena);
    GError *error = NULL;
    if (!cli_parse("DIR",
                   "Makes the files read, write and admin in DIR, each with a new token, for \"emberline "
                   "serve --tokens DIR\".",
                   (const GOptionEntry[]){{0}}, &argc, &argv, &error) ||
        (argc != 2 && !FAIL(&error, FAILURE_PARAMETER, "name one folder to make the tokens in")))
        return cli_report(error, EXIT_USAGE);
    if (!tokens_make(argv[1], &error))
        return cli_report(error, EXIT_FAILURE);
    const char *folder = text_printable(&arena, argv[1]);
    printf("%s/read   for the dashboard, emberline-query and Grafana\n"
           "%s/write  for agents and uploads\n"
           "%s/admin  for everything, deleting too\n"
           "Start the server with --tokens, and give each client one of them in EMBERLINE_TOKEN_FILE.\n",
           folder, folder, folder);
    return EXIT_SUCCESS;
}
