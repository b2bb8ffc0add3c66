/* The commands of `emberline`. Each takes the arguments from its own name on, and returns the exit status. */
#pragma once

#include "base/error.h"

#define DEFAULT_DB "emberline.db"
#define EXIT_USAGE 2

int command_backup(int argc, char **argv);
int command_check(int argc, char **argv);
int command_migrate(int argc, char **argv);
int command_run(int argc, char **argv);
int command_attach(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_symbols(int argc, char **argv);
int command_tokens(int argc, char **argv);
int command_upload(int argc, char **argv);

/* Takes the options out of the arguments. For --help it prints the summary and the options, and exits. */
MUST_USE bool cli_parse(const char *operands, const char *summary, const GOptionEntry *options, int *argc,
                        char ***argv, GError **error);

/* Prints the error and frees it. Returns `status`. */
int cli_report(GError *error, int status);
