/* Sends debug files to a server. */
#pragma once

#include "client/client.h"
#include "symbols/elf_file.h"

/* Sends the file, less its code and data, and with it its dwz supplement if that is under `debug_dir` or
 * where the file says. It is listed under the last part of `name`. The server's answer is left in
 * client_reply. */
MUST_USE bool debug_upload_send(struct client *client, const struct elf_file *file, const char *name,
                                const char *debug_dir, GError **error);

/* For a module that a profile mentions. If this machine has DWARF for that build, in the file at `path` or at
 * `spare_path`, which may be NULL, or in a debug file of it, and the server has none, sends it and sets
 * *sent. Anything else is success too: a path that is gone or now holds another build, a stripped file. The
 * build id is in hexadecimal.
 *
 * With no DWARF here it asks the server nothing; otherwise one small request settles whether to send. Sending
 * returns once the server has indexed the file, at some tens of MB a second, so keep it off any thread that
 * must stay responsive. The errors are those of client.h. */
MUST_USE bool debug_upload_offer(struct client *client, const char *path, const char *spare_path,
                                 const char *build_id, bool *sent, GError **error);
