/* Takes from debuginfod, in the background, the debug files that this machine lacks for the modules that
 * uploads mention. Like the sender, it ends with the process. */
#pragma once

#include "run/debug_sender.h"

struct debug_fetcher;

/* It passes what has come to the sender, unless that is NULL. */
MUST_USE struct debug_fetcher *debug_fetcher_create(struct debug_sender *sender, GError **error);

/* Copies all of the module. */
void debug_fetcher_add(struct debug_fetcher *fetcher, const struct host_module *module);

/* Waits until it is done, its server is silent, or the monotonic deadline, and says what is left. It says
 * nothing after that. */
void debug_fetcher_finish(struct debug_fetcher *fetcher, int64_t deadline_us);
