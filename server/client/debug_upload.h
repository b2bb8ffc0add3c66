/* Sends debug files to a server. */
#pragma once

#include "client/client.h"
#include "symbols/elf_file.h"

/* Sends the file, less its code and data, and with it its dwz supplement if that is under `debug_dir` or
 * where the file says. It is listed under the last part of `name`. The server's answer is left in
 * client_reply. */
MUST_USE bool debug_upload_send(struct client *client, const struct elf_file *file, const char *name,
                                const char *debug_dir, GError **error);

/* The same in two steps, for a file that another process has parsed. */
struct debug_body {
    int file, supplement; /* The second may be -1. */
    size_t size_bytes;    /* Of the first. */
    const GArray *blanks;
};

/* The byte_ranges of its code and data. */
GArray *debug_upload_blanks(struct arena *arena, const struct elf_file *file);

/* It returns once the server has indexed the file, at some tens of MB a second. */
MUST_USE bool debug_upload_post(struct client *client, const struct debug_body *body, const char *name,
                                GError **error);
