/* Sends what agents have left in this user's spool (schema/spool.h). */
#pragma once

#include "client/client.h"

struct spool_outcome {
    const char *folder;
    size_t sent, refused; /* Both kinds have been removed. */
    size_t left;
    size_t for_others; /* Meant for other addresses. */
};

/* Sends only what was meant for the client's address, and stops when the server fails. `on_refusal` takes the
 * error. The outcome is set on failure too. */
MUST_USE bool spool_send(struct arena *arena, struct client *client, void (*on_refusal)(GError *error),
                         struct spool_outcome *outcome, GError **error);
