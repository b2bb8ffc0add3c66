/* Who gets in. A server with no tokens relies on loopback, which two things get round. Any page that the user
 * has open can make the browser send requests there, and by pointing its own domain at 127.0.0.1 can read the
 * replies too. And a reverse proxy passes on anybody's. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "http/route.h"
#include "http/tokens.h"

/* The server's certificate. libmicrohttpd takes it as text, and gives no reason if that is wrong. */
struct tls {
    const char *certificates, *key; /* PEM. Both are NULL for plain HTTP. */
};

/* Checks that the key is the first certificate's. The text lives in the arena. */
MUST_USE bool tls_load(struct arena *arena, const char *certificates_path, const char *key_path,
                       struct tls *out, GError **error);

struct access {
    const struct tokens *tokens;
    struct tls tls;
    const char *public_url; /* Of a proxy in front, with no slash at the end; or NULL. */
    bool proxy_has_login;
};

/* By the request's headers. `route` is NULL if it has none. */
MUST_USE bool access_check(const struct access *access, struct request *request, const struct route *route,
                           const char *method, GError **error);

/* For "localhost", "x.localhost", 127.0.0.0/8 and ::1, with no brackets and no port. */
bool access_is_loopback(const char *name);
