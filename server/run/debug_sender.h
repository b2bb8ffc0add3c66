/* Sends the server the debug files that it lacks for the modules that uploads mention, in the background. Its
 * thread may be stuck in a request for minutes, so it is never destroyed: it ends with the process. */
#pragma once

#include "run/host_dwarf.h"

struct debug_sender;

MUST_USE struct debug_sender *debug_sender_create(const char *server, GError **error);

const char *debug_sender_server(const struct debug_sender *sender);

/* Takes the module's descriptor, and copies the rest. */
void debug_sender_add(struct debug_sender *sender, const struct host_module *module);

/* Waits until it is done or the monotonic deadline, and says what is left. It says nothing after that. */
void debug_sender_finish(struct debug_sender *sender, int64_t deadline_us);
