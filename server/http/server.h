/* The HTTP server. One thread moves bytes and does nothing slow. A complete request is suspended and handed
 * to a worker; profiles, debug files and queries have separate workers, so that none waits behind another. */
#pragma once

#include "http/access.h"
#include "http/listener.h"
#include "http/query_pool.h"
#include "store/store.h"

struct server;

/* Takes over the listener's socket, and borrows the store and what `access` points to. Installed debug files
 * are under `debug_dir`. */
MUST_USE bool server_start(const struct listener *listener, const struct access *access,
                           struct query_limits limits, struct store *store, const char *debug_dir,
                           struct server **out, GError **error);

/* Finishes and answers the requests that are being worked on, refuses others with 503, and frees the server.
 */
void server_stop(struct server *server);
