/* The listening socket. It is ours rather than libmicrohttpd's, which reports no reason when it cannot bind,
 * and whose option to reuse an address would let two servers share a port. */
#pragma once

#include <netdb.h>

#include "base/error.h"

struct listener {
    int fd;
    bool on_loopback;
    char authority[NI_MAXHOST + NI_MAXSERV + 3]; /* HOST:PORT as bound, with IPv6 in brackets. */
};

/* `address` is HOST:PORT or [IPV6]:PORT. Port 0 picks a free one. A server with no tokens may listen only on
 * loopback. */
MUST_USE bool listener_open(const char *address, bool has_tokens, struct listener *out, GError **error);
