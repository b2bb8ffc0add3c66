/* The server's certificate. libmicrohttpd takes it as text, and gives no reason if that is wrong. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct tls {
    const char *certificates, *key; /* PEM. Both are NULL for plain HTTP. */
};

/* Checks that the key is the first certificate's. The text lives in the arena. */
MUST_USE bool tls_load(struct arena *arena, const char *certificates_path, const char *key_path,
                       struct tls *out, GError **error);
