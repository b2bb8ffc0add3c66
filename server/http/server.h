/* The HTTP server. One thread moves bytes and does nothing slow. A complete request is suspended and handed
 * to a worker; profiles, debug files and queries have separate workers, so that none waits behind another. */
#pragma once

#include "http/access.h"
#include "http/listener.h"
#include "http/query_pool.h"

struct server;

/* Takes over the listener's socket, and borrows what the other arguments point to. */
MUST_USE bool server_start(const struct listener *listener, const struct access *access,
                           struct query_limits limits, const struct route *routes, struct query_data data,
                           struct server **out, GError **error);

/* Finishes and answers the requests that are being worked on, refuses others with 503, and frees the server.
 */
void server_stop(struct server *server);
