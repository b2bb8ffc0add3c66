/* The two ways to run a command whose environment is ready. Each runs it whatever else goes wrong, and
 * ends as it does. */
#pragma once

#include <stdbool.h>

#include "client/client.h"

struct launch {
    char **command;
    struct client *client; /* NULL if uploads go to EMBERLINE_OUTPUT. */
    bool failed_preflight; /* The user has been told why there may be no profile. */
    bool has_no_recorder;  /* The command is to be sampled from outside. */
    bool sends_symbols, wants_kernel;
};

/* Becomes the command. */
_Noreturn void launch_in_place(const struct launch *launch);

/* Stays beside it, to say at the end where the profile is. */
_Noreturn void launch_beside(const struct launch *launch);
