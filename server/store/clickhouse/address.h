/* Where ClickHouse is, and how to be let in. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"

struct address {
    GArray *hosts; /* const char *, such as "https://db1:8443". Any of them serves. */
    /* These hold only letters, digits, _ and -, and so can stand in a statement. With no cluster it is NULL.
     */
    const char *database, *cluster;
    const char *user, *password, *ca_file; /* Each may be NULL. */

    /* Both are set before any insert is made. */
    int64_t quorum;    /* How many replicas must have one. */
    GString *settings; /* For a URL, each after an &. */

    atomic_uint last_host;  /* That answered. */
    atomic_bool is_closing; /* It ends the statements that are under way. */
};

/* From clickhouse[s]://HOST[:PORT][,HOST[:PORT]...]/DATABASE[?cluster=NAME], and the environment. */
MUST_USE bool address_parse(struct arena *arena, const char *url, struct address *out, GError **error);
