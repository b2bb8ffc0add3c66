/* Keeps other sites' pages out. Any page that the user has open can make the browser send requests to
 * loopback, and by pointing its own domain at 127.0.0.1 can read the replies too. */
#pragma once

#include "base/error.h"

/* `host` and `origin` are the printable headers, or NULL. An Origin must be this server's own. With
 * `needs_loopback`, the Host must be a name for loopback, at any port, so that tunnels work. */
MUST_USE bool guard_check(bool needs_loopback, const char *host, const char *origin, GError **error);

/* For "localhost", "x.localhost", 127.0.0.0/8 and ::1, with no brackets and no port. */
bool guard_is_loopback(const char *name);
