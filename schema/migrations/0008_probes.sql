-- Format 8. Probes, and what each process has made of them. Rows go once their probe has ended.

CREATE TABLE probes (
    id         INTEGER PRIMARY KEY,
    changed_ms INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL,
    service    TEXT NOT NULL,
    matchers   TEXT NOT NULL,
    function   TEXT NOT NULL,
    -- With ";" between them.
    value_list TEXT NOT NULL
) STRICT;

CREATE TABLE probe_outcomes (
    probe_id    INTEGER NOT NULL,
    -- A hash of the process's labels, id and program.
    process     INTEGER NOT NULL,
    -- This and `state` are as in upload.proto.
    revision    INTEGER NOT NULL,
    reported_ms INTEGER NOT NULL,
    state       INTEGER NOT NULL,
    has_ended   INTEGER NOT NULL,
    pid         INTEGER NOT NULL,
    host        TEXT NOT NULL,
    program     TEXT NOT NULL,
    detail      TEXT NOT NULL,
    PRIMARY KEY (probe_id, process)
) STRICT, WITHOUT ROWID;
