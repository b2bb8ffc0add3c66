/* Where ClickHouse is, how to log in, and what all connections to it share. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"

struct clickhouse_config {
    GArray *hosts; /* const char *, such as "https://db1:8443". Any of them serves. */
    /* Only letters, digits, _ and -, so they are safe in a statement. `cluster` may be NULL. */
    const char *database, *cluster;
    const char *user, *password, *ca_file; /* Each may be NULL. */

    /* These are set before a second thread uses the struct. */
    GString *settings;    /* URL parameters, each after an &. */
    bool is_replicated;   /* The database's engine makes its tables on every node, and chooses their paths. */
    bool inserts_locally; /* Into the local tables, not the distributed ones. */

    _Atomic int64_t replicas;          /* Of each shard, or 0 with no cluster. */
    _Atomic int64_t majority_until_us; /* Before this, an insert does not ask for every replica. */
    atomic_uint last_host;             /* The last one that answered. */
    atomic_bool is_closing;            /* Aborts the statements under way. */
};

/* Whether a majority is less than all. */
static inline bool can_use_majority(const struct clickhouse_config *config)
{
    return config->replicas > 2;
}

/* From clickhouse[s]://HOST[:PORT][,HOST[:PORT]...]/DATABASE[?cluster=NAME], and the environment. */
MUST_USE bool clickhouse_config_parse(struct arena *arena, const char *url, struct clickhouse_config *out,
                                      GError **error);
