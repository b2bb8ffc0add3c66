/* The launcher's end of schema/relay.h: takes uploads from agents, on a thread of its own. No peer can
 * make it wait, and what is on its way in takes at most twice MAX_BODY_BYTES. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct relay_server;

/* Offers a whole upload, on the relay server's thread. It must not block. False means that there is no room.
 * `boot_ms` is by the clock that dated it: see schema/sent.h. */
typedef bool relay_server_take(void *context, GBytes *upload, int64_t boot_ms);

struct relay_handlers {
    relay_server_take *take;
    void *context;
    void (*take_file)(void *file_context, int file); /* Borrows it. May be NULL. */
    void *file_context;
};

/* Listens, and puts RELAY_VARIABLE into the environment. No other thread may be running. */
MUST_USE struct relay_server *relay_server_create(const char *server, GError **error);

MUST_USE bool relay_server_start(struct relay_server *relay_server, struct relay_handlers handlers,
                                 GError **error);

/* Takes what has already been sent, and hangs up on the rest: agents then post for themselves. */
void relay_server_destroy(struct relay_server *relay_server);
