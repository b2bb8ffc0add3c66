/* Sends the server the debug files that it lacks for the modules that uploads mention, in the background.
 * Like the upload queue, it ends with the process. */
#pragma once

#include "base/error.h"

struct debug_sender;

MUST_USE struct debug_sender *debug_sender_create(const char *server, GError **error);

/* A relay server's take_file. Keeps a program or library that has debug information, in case its path has
 * changed by the time an upload mentions it. */
void debug_sender_hold(void *context, int file);

/* An upload_queue_on_stored, whose context is the sender. */
void debug_sender_note(void *context, GBytes *upload);

/* Waits until it is done or the monotonic deadline, and says what is left. It says nothing after that. */
void debug_sender_finish(struct debug_sender *sender, int64_t deadline_us);
