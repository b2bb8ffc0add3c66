/* How a database is spread over nodes: on one, in ClickHouse Cloud, over a cluster, or by its own engine. */
#include "store/clickhouse/tables.h"

/* To tell a balancer from a node. */
#define CONNECTIONS_TO_COMPARE 12

struct shape {
    int64_t shards, least_replicas, most_replicas;
};

static struct shape read_shape(struct link *link)
{
    struct shape shape = {.least_replicas = INT64_MAX};
    struct cursor rows =
        link_select(link, "SELECT count() FROM system.clusters WHERE cluster = '%s' GROUP BY shard_num",
                    link->address->cluster);
    for (; link_next(link, &rows); shape.shards++) {
        int64_t replicas = row_int(&rows);
        shape.least_replicas = MIN(shape.least_replicas, replicas);
        shape.most_replicas = MAX(shape.most_replicas, replicas);
    }
    return shape;
}

void layout_refresh(struct link *link)
{
    if (!link->address->cluster)
        return;
    struct shape shape = read_shape(link);
    if (!link->error && shape.least_replicas == shape.most_replicas)
        link->address->replicas = shape.most_replicas;
}

/* A Replicated database is also a cluster, of the same name. */
static void use_cluster(struct link *link)
{
    struct address *address = link->address;
    bool is_named = address->cluster;
    address->cluster = is_named ? address->cluster : address->database;
    struct shape shape = read_shape(link);
    if (shape.shards == 0)
        link_fail(link, FAILURE_PARAMETER, "it has no cluster \"%s\"; system.clusters lists them",
                  address->cluster);
    if (shape.least_replicas != shape.most_replicas)
        link_fail(link, FAILURE_PARAMETER, "the shards of %s must all have the same number of replicas",
                  address->cluster);
    if (!is_named && shape.shards > 1)
        link_fail(
            link, FAILURE_PARAMETER,
            "it has several shards; add ?cluster=NAME, of a cluster of them that has internal_replication");
    address->replicas = shape.most_replicas;
    /* By default the database's own cluster lacks internal_replication, so each replica would insert the
     * rows.
     */
    address->inserts_locally = address->is_replicated && shape.shards == 1;
}

static int64_t identify_node(struct link *link)
{
    return link_number(
        link, "SELECT cityHash64(hostName(), metadata_path) FROM system.databases WHERE name = 'system'");
}

static bool leads_to_several_nodes(struct link *link)
{
    bool differs = link->address->hosts->len > 1;
    int64_t first = identify_node(link);
    for (int i = 0; i < CONNECTIONS_TO_COMPARE && !differs && !link->error; i++) {
        struct link *other = link_create(link->address, SIZE_MAX);
        other->is_outside = true;
        differs = identify_node(other) != first && !other->error;
        link_destroy(other);
    }
    return differs;
}

void layout_choose(struct link *link, enum tables tables)
{
    struct address *address = link->address;
    /* There every node shares what would elsewhere be a lone node's tables. */
    bool is_cloud =
        link_number(link, "SELECT count() FROM system.settings WHERE name = 'cloud_mode' AND value = '1'");
    address->is_replicated =
        link_number(link, "SELECT count() FROM system.databases WHERE name = '%s' AND engine = 'Replicated'",
                    address->database);
    bool is_clustered = address->cluster || (address->is_replicated && !is_cloud && tables != TABLES_PLAIN);

    if (tables != TABLES_NONE && is_clustered != (tables == TABLES_DISTRIBUTED))
        link_fail(link, FAILURE_CONFLICT, "it was made %s ?cluster=NAME, so its URL must be too",
                  is_clustered ? "without" : "with");
    if (is_cloud && address->cluster && tables == TABLES_NONE)
        link_fail(link, FAILURE_PARAMETER, "it is in ClickHouse Cloud; leave out ?cluster=");
    if (!is_cloud && !is_clustered && leads_to_several_nodes(link))
        link_fail(link, FAILURE_PARAMETER,
                  "it leads to several nodes, and each would have a database of its own; name one node, or "
                  "add ?cluster=NAME");
    if (is_clustered)
        use_cluster(link);
}
