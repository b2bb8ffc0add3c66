/* The HTTP server. One thread moves bytes and does nothing slow. A complete request is suspended and handed
 * to a worker; uploads and queries have separate workers, so that neither waits behind the other. */
#pragma once

#include "http/listener.h"
#include "store/store.h"

struct server;

/* Takes over the listener's socket, and borrows the store. */
MUST_USE bool server_start(const struct listener *listener, struct store *store, struct server **out,
                           GError **error);

/* Finishes and answers the requests that are being worked on, refuses others with 503, and frees the server.
 */
void server_stop(struct server *server);
