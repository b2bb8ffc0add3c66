/* The launcher's end of schema/launch.h. */
#pragma once

#include <launch.h> /* schema's, not the one in this folder */

#include "base/error.h"

struct collector {
    pid_t pid;
    int channel;
    uint64_t since_ns;
    char name[COLLECTOR_NAME_MAX_BYTES + 1];
    bool has_no_recorder, wants_kernel; /* for the caller to set, as in struct launch_news */
};

/* Starts `emberline-collector` with this process's environment, and puts COLLECTOR_VARIABLE there. One that
 * is `is_detached` is no child of this process. No other thread may be running. */
MUST_USE bool collector_start(struct collector *collector, const char *destination, bool is_detached,
                              GError **error);

/* The first news. Returns when the command may start. */
void collector_begin(const struct collector *collector, struct launch_news news);

void collector_tell(const struct collector *collector, const struct launch_news *news);

/* For one that has been killed, and so could not. */
void collector_remove_socket(const struct collector *collector);
