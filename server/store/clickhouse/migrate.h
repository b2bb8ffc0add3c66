#pragma once

#include "store/clickhouse/link.h"

/* Creates the database and its tables, or brings them up to this version's format, and fills in the
 * address. Refuses, without touching it, one that is foreign or newer. */
MUST_USE bool tables_migrate(struct address *address, GError **error);

/* Deletes the rows that meet the condition, on every shard. ClickHouse does that in the background. */
G_GNUC_PRINTF(3, 4) void tables_delete(struct link *link, const char *table, const char *condition, ...);
