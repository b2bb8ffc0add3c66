-- Format 2. Probes, and what each process has made of them. A probe lasts at most a day from its last change, after
-- which its outcomes are written again. So a sweep deletes any row that is older than that.

-- Of the rows of one id, the last changed counts. To end a probe is to add one whose until_ms is 0.
CREATE TABLE IF NOT EXISTS ${db}.probes${local} ${on_cluster} (
    id         Int64,
    changed_ms UInt64,
    until_ms   Int64,
    service    String,
    matchers   String,
    function   String,
    value_list String
) ENGINE = ${replicated}ReplacingMergeTree(${replica,} changed_ms)
ORDER BY id;

-- Of the rows of one probe and process, that of the highest revision counts.
CREATE TABLE IF NOT EXISTS ${db}.probe_outcomes${local} ${on_cluster} (
    probe_id    Int64,
    process     Int64,
    revision    UInt64,
    reported_ms Int64,
    state       Int64,
    has_ended   Int64,
    pid         Int64,
    host        String,
    program     String,
    detail      String
) ENGINE = ${replicated}ReplacingMergeTree(${replica,} revision)
ORDER BY (probe_id, process);
