/* How a database is spread over nodes: on one, in ClickHouse Cloud, over a cluster, or by its own engine. */
#pragma once

#include "store/clickhouse/link.h"

enum tables {
    TABLES_NONE,
    TABLES_PLAIN,
    TABLES_DISTRIBUTED,
};

/* Fills in the link's address, given the tables that the database has. Raises the error where its hosts would
 * not all see the same rows. */
void layout_choose(struct link *link, enum tables tables);

/* Takes note of replicas that have been added or removed. */
void layout_refresh(struct link *link);
