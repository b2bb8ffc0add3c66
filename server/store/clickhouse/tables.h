/* The tables: creating them, deleting from them, and finding out how they are spread over nodes. */
#pragma once

#include "store/clickhouse/connection.h"

/* Creates the database and its tables, or brings them up to this version's format, and completes the config.
 * Refuses, without touching it, one that is foreign or newer. */
MUST_USE bool tables_migrate(struct clickhouse_config *config, GError **error);

/* Deletes the rows that meet the condition, on every shard. ClickHouse does that in the background. */
G_GNUC_PRINTF(3, 4)
void tables_delete(struct connection *conn, const char *table, const char *condition, ...);

/* In topology.c. */
enum tables {
    TABLES_NONE,
    TABLES_PLAIN,
    TABLES_DISTRIBUTED,
};

/* Completes the connection's config, given the tables that the database has. Sets the error if its hosts
 * would not all see the same rows. */
void topology_choose(struct connection *conn, enum tables tables);

/* Takes note of replicas that have been added or removed. */
void topology_refresh(struct connection *conn);
