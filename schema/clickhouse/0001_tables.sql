-- Format 1. docs/internals/clickhouse.md gives the reasons. A released migration never changes: add the next one, and
-- list it in server/store/clickhouse/tables.c. Each statement may be run again, by two servers at once.
--
-- In a cluster, ${local} is _local, ${on_cluster} names the cluster, ${replicated} is Replicated, and ${replica} is
-- the engine's path and replica, as is ${replica,} with a comma. Otherwise they are empty, as are the last three in a
-- Replicated database.
--
-- Any row may be there twice.

-- What there is. `key` is a hash of a service's name, or of a build id.
--   metric    the service has this metric, or with no name has an upload, in the hour that ends at until_ms
--   drop      this generation of the service was dropped at until_ms, and its next is current
--   horizon   all that starts before until_ms has been dropped, since arrived_us
--   build     an upload in the hour that ends at until_ms has code of the build
--   moved     an upload whose id_low is the key was given the start until_ms, in place of its own
--   sweep     a server has deleted what was dropped before until_ms
CREATE TABLE IF NOT EXISTS ${db}.catalog${local} ${on_cluster} (
    kind            String,
    key             Int64,
    generation      Int64,
    until_ms        UInt64,
    arrived_us      Int64,
    service         String,
    metric          String,
    unit            String,
    aggregation     String,
    decimals        Int64,
    longest_span_ms Int64
) ENGINE = ${replicated}ReplacingMergeTree(${replica,} until_ms)
ORDER BY (kind, key, generation, metric, unit, aggregation, decimals, longest_span_ms)
SETTINGS index_granularity = 256;

-- A row is written after all that it refers to. `service` is a hash of the name and the generation.
CREATE TABLE IF NOT EXISTS ${db}.uploads${local} ${on_cluster} (
    service     Int64,
    time_ms     Int64,
    -- The 16 bytes that the sender chose. Of the rows that share them, a reader takes one.
    id_low      Int64,
    id_high     Int64,
    -- Random. Each copy of an upload has vectors of its own.
    origin      Int64,
    dictionary  Int64,
    duration_ns Int64,
    health      String,
    -- Of each series.
    labels      Array(String),
    manifest    String
) ENGINE = ${replicated}MergeTree(${replica})
PARTITION BY intDiv(time_ms, 86400000)
ORDER BY (service, time_ms)
SETTINGS index_granularity = 1024;

-- The vectors of uploads. `stacks` is always 0.
CREATE TABLE IF NOT EXISTS ${db}.vectors${local} ${on_cluster} (
    service  Int64,
    time_ms  Int64,
    origin   Int64,
    content  Int64,
    stacks   Int64,
    position Int64,
    data     String
) ENGINE = ${replicated}MergeTree(${replica})
PARTITION BY intDiv(time_ms, 86400000)
ORDER BY (service, content, time_ms, origin)
SETTINGS index_granularity = 256;

-- The parts of rollups, the chunks of dictionaries and, under the service 0, the blocks of debug files. They are large,
-- and are read a few at a time.
CREATE TABLE IF NOT EXISTS ${db}.blobs${local} ${on_cluster} (
    service  Int64,
    time_ms  Int64,
    origin   Int64,
    content  Int64,
    stacks   Int64,
    position Int64,
    data     String
) ENGINE = ${replicated}ReplacingMergeTree(${replica})
PARTITION BY intDiv(time_ms, 86400000)
ORDER BY (service, origin, content, stacks, position)
SETTINGS index_granularity = 4;

-- A row with the id 0 is a mark: it has a random token, and how many series of uploads it stands for. Any other is a
-- rollup, or says that none was worth making. It is up to date while its stamp is the sum of the tokens.
CREATE TABLE IF NOT EXISTS ${db}.rollups${local} ${on_cluster} (
    level    Int64,
    service  Int64,
    time_ms  Int64,
    id       Int64,
    token    Int64,
    series   Int64,
    stamp    Int64,
    is_whole Int64,
    made_ms  Int64,
    cost_ms  Int64,
    hidden   String,
    -- The keys of the builds whose frames it has named.
    builds   Array(Int64)
) ENGINE = ${replicated}SummingMergeTree(${replica,} (token, series))
ORDER BY (level, service, time_ms, id)
SETTINGS index_granularity = 256;

-- Of those of one build, the best counts.
CREATE TABLE IF NOT EXISTS ${db}.debug_files${local} ${on_cluster} (
    build_id       String,
    name           String,
    level          Int64,
    function_count Int64,
    size_bytes     Int64,
    stored_ms      Int64,
    code_bias      Int64,
    id             Int64
) ENGINE = ${replicated}MergeTree(${replica})
ORDER BY build_id;
