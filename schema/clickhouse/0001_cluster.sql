-- The rest of format 1, for a cluster: the tables that spread rows over its shards.

CREATE TABLE IF NOT EXISTS ${db}.catalog ${on_cluster} AS ${db}.catalog_local
ENGINE = Distributed(${cluster}, ${db}, catalog_local, key);

-- The copies of an upload meet on one shard.
CREATE TABLE IF NOT EXISTS ${db}.uploads ${on_cluster} AS ${db}.uploads_local
ENGINE = Distributed(${cluster}, ${db}, uploads_local, cityHash64(service, id_low, id_high));

CREATE TABLE IF NOT EXISTS ${db}.vectors ${on_cluster} AS ${db}.vectors_local
ENGINE = Distributed(${cluster}, ${db}, vectors_local, origin);

CREATE TABLE IF NOT EXISTS ${db}.blobs ${on_cluster} AS ${db}.blobs_local
ENGINE = Distributed(${cluster}, ${db}, blobs_local, cityHash64(origin));

-- One insert's marks for a service must appear together, at every level. So they go in one part of one shard.
CREATE TABLE IF NOT EXISTS ${db}.rollups ${on_cluster} AS ${db}.rollups_local
ENGINE = Distributed(${cluster}, ${db}, rollups_local, service);

CREATE TABLE IF NOT EXISTS ${db}.debug_files ${on_cluster} AS ${db}.debug_files_local
ENGINE = Distributed(${cluster}, ${db}, debug_files_local, cityHash64(build_id));
