-- The rest of format 2, for a cluster. All the rows of a probe meet on one shard.

CREATE TABLE IF NOT EXISTS ${db}.probes ${on_cluster} AS ${db}.probes_local
ENGINE = Distributed(${cluster}, ${db}, probes_local, id);

CREATE TABLE IF NOT EXISTS ${db}.probe_outcomes ${on_cluster} AS ${db}.probe_outcomes_local
ENGINE = Distributed(${cluster}, ${db}, probe_outcomes_local, probe_id);
