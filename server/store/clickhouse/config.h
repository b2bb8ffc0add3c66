/* Where ClickHouse is, and how to be let in. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/error.h"

struct clickhouse_config {
    GArray *hosts; /* const char *, such as "https://db1:8443". Any of them serves. */
    /* These hold only letters, digits, _ and -, and so can stand in a statement. With no cluster it is NULL.
     */
    const char *database, *cluster;
    const char *user, *password, *ca_file; /* Each may be NULL. */

    /* These are set before the address is shared. */
    GString *settings;    /* For a URL, each after an &. */
    bool is_replicated;   /* The database's engine makes its tables on every node, and chooses their paths. */
    bool inserts_locally; /* Past the distributed tables. */

    _Atomic int64_t replicas;          /* Of each shard, or 0 with no cluster. */
    _Atomic int64_t majority_until_us; /* Before this, an insert does not ask for every replica. */
    atomic_uint last_host;             /* That worked. */
    atomic_bool is_closing;            /* It ends the statements that are under way. */
};

/* Whether a majority is less than all. */
static inline bool can_use_majority(const struct clickhouse_config *config)
{
    return config->replicas > 2;
}

/* From clickhouse[s]://HOST[:PORT][,HOST[:PORT]...]/DATABASE[?cluster=NAME], and the environment. */
MUST_USE bool clickhouse_config_parse(struct arena *arena, const char *url, struct clickhouse_config *out,
                                      GError **error);
