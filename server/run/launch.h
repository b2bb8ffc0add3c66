/* The two ways to run a command whose environment is ready. Each runs it whatever else goes wrong, and
 * ends as it does. `emberline attach` is a launcher too, of a collector alone. */
#pragma once

#include <stdbool.h>

#include "client/client.h"
#include "run/collector.h"

struct launch {
    char **command;
    struct client *client; /* NULL if uploads go to EMBERLINE_OUTPUT. */
    bool failed_preflight; /* The user has been told why there may be no profile. */
    bool has_no_recorder;  /* The command is to be sampled from outside. */
    bool sends_symbols, wants_kernel;
};

struct attachment {
    pid_t pid;
    struct attach_options options;
};

/* First: keeps our own descriptors off the standard numbers. A command still finds those closed. */
void launch_reserve_standard_descriptors(void);

/* Becomes the command. */
_Noreturn void launch_in_place(const struct launch *launch);

/* Stays beside it, to say at the end where the profile is. */
_Noreturn void launch_beside(const struct launch *launch);

/* Has a running process profiled until a signal such as SIGINT, the end of the duration, or its own end. The
 * launch has no command. */
_Noreturn void launch_attached(const struct launch *launch, const struct attachment *attachment);
