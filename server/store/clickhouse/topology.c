/* How a database is spread over nodes: on one, in ClickHouse Cloud, over a cluster, or by its own engine. */
#include "store/clickhouse/tables.h"

/* So many connections are opened to find out whether a load balancer leads to several nodes. */
#define CONNECTIONS_TO_COMPARE 12

struct shape {
    int64_t shards, least_replicas, most_replicas;
};

static struct shape read_shape(struct connection *conn)
{
    struct shape shape = {.least_replicas = INT64_MAX};
    struct cursor rows =
        connection_select(conn, "SELECT count() FROM system.clusters WHERE cluster = '%s' GROUP BY shard_num",
                          conn->config->cluster);
    for (; connection_next(conn, &rows); shape.shards++) {
        int64_t replicas = row_int(&rows);
        shape.least_replicas = MIN(shape.least_replicas, replicas);
        shape.most_replicas = MAX(shape.most_replicas, replicas);
    }
    return shape;
}

void topology_refresh(struct connection *conn)
{
    if (!conn->config->cluster)
        return;
    struct shape shape = read_shape(conn);
    if (!conn->error && shape.least_replicas == shape.most_replicas)
        conn->config->replicas = shape.most_replicas;
}

/* A Replicated database is also a cluster, of the same name. */
static void use_cluster(struct connection *conn)
{
    struct clickhouse_config *config = conn->config;
    bool is_named = config->cluster;
    config->cluster = is_named ? config->cluster : config->database;
    struct shape shape = read_shape(conn);
    if (shape.shards == 0)
        connection_fail(conn, FAILURE_PARAMETER, "it has no cluster \"%s\"; system.clusters lists them",
                        config->cluster);
    if (shape.least_replicas != shape.most_replicas)
        connection_fail(conn, FAILURE_PARAMETER, "the shards of %s must all have the same number of replicas",
                        config->cluster);
    if (!is_named && shape.shards > 1)
        connection_fail(
            conn, FAILURE_PARAMETER,
            "it has several shards; add ?cluster=NAME, of a cluster of them that has internal_replication");
    config->replicas = shape.most_replicas;
    /* The database's own cluster lacks internal_replication by default, so each replica would insert. */
    config->inserts_locally = config->is_replicated && shape.shards == 1;
}

static int64_t identify_node(struct connection *conn)
{
    return connection_number(
        conn, "SELECT cityHash64(hostName(), metadata_path) FROM system.databases WHERE name = 'system'");
}

static bool leads_to_several_nodes(struct connection *conn)
{
    bool differs = conn->config->hosts->len > 1;
    int64_t first = identify_node(conn);
    for (int i = 0; i < CONNECTIONS_TO_COMPARE && !differs && !conn->error; i++) {
        struct connection *other = connection_create(conn->config, SIZE_MAX);
        other->without_database = true;
        differs = identify_node(other) != first && !other->error;
        connection_destroy(other);
    }
    return differs;
}

void topology_choose(struct connection *conn, enum tables tables)
{
    struct clickhouse_config *config = conn->config;
    /* In ClickHouse Cloud, all nodes share what would elsewhere be one node's tables. */
    bool is_cloud = connection_number(
        conn, "SELECT count() FROM system.settings WHERE name = 'cloud_mode' AND value = '1'");
    config->is_replicated = connection_number(
        conn, "SELECT count() FROM system.databases WHERE name = '%s' AND engine = 'Replicated'",
        config->database);
    bool is_clustered = config->cluster || (config->is_replicated && !is_cloud && tables != TABLES_PLAIN);

    if (tables != TABLES_NONE && is_clustered != (tables == TABLES_DISTRIBUTED))
        connection_fail(conn, FAILURE_CONFLICT, "it was made %s ?cluster=NAME, so its URL must be too",
                        is_clustered ? "without" : "with");
    if (is_cloud && config->cluster && tables == TABLES_NONE)
        connection_fail(conn, FAILURE_PARAMETER, "it is in ClickHouse Cloud; leave out ?cluster=");
    if (!is_cloud && !is_clustered && leads_to_several_nodes(conn))
        connection_fail(
            conn, FAILURE_PARAMETER,
            "it leads to several nodes, and each would have a database of its own; name one node, or "
            "add ?cluster=NAME");
    if (is_clustered)
        use_cluster(conn);
}
