-- Format 6, the first that was released. docs/internals/storage.md gives the reasons, and the layout of each blob.
-- A released migration never changes: add the next one, and list it in server/store/sqlite/migrate.c.

CREATE TABLE services (
    id      INTEGER PRIMARY KEY,
    -- A dropped service is renamed to a line break and its id, which no upload can use. That frees its name.
    name    TEXT NOT NULL UNIQUE,
    dropped INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE metrics (
    id              INTEGER PRIMARY KEY,
    service_id      INTEGER NOT NULL REFERENCES services,
    name            TEXT NOT NULL,
    unit            TEXT NOT NULL,
    -- How values combine over time: 'sum', 'average' or 'latest'.
    aggregation     TEXT NOT NULL,
    -- The most decimal places that any of its vectors has.
    decimals        INTEGER NOT NULL,
    -- For a gauge, the longest that any upload of it can hold, and so how far before a range a query must look.
    longest_span_ms INTEGER NOT NULL DEFAULT 0,
    -- The end of the last hour with an upload that uses the row.
    until_ms        INTEGER NOT NULL DEFAULT 0,
    UNIQUE (service_id, name)
) STRICT;

CREATE TABLE label_sets (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    -- "key=value\n" for each label, sorted by key.
    labels     TEXT NOT NULL,
    -- As in `metrics`.
    until_ms   INTEGER NOT NULL DEFAULT 0,
    UNIQUE (service_id, labels)
) STRICT;
CREATE INDEX label_sets_by_age ON label_sets (service_id, until_ms);

-- A numbering of modules, frames and paths. Only the process that created one ever adds to it, and
-- only for uploads that start in [from_ms, until_ms). Several may cover the same time.
CREATE TABLE dictionaries (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    from_ms    INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL,
    -- Setting it hides the dictionary's uploads at once. Their rows are deleted later, a few at a time.
    dropped    INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX dictionaries_by_time ON dictionaries (service_id, until_ms);
CREATE INDEX dictionaries_by_age ON dictionaries (dropped, until_ms);

-- A dictionary is its chunks in the order of their ids. Each holds what was new since the last.
CREATE TABLE dictionary_chunks (
    id            INTEGER PRIMARY KEY,
    dictionary_id INTEGER NOT NULL REFERENCES dictionaries,
    data          BLOB NOT NULL
) STRICT;
CREATE INDEX chunks_by_dictionary ON dictionary_chunks (dictionary_id);

CREATE TABLE uploads (
    id            INTEGER PRIMARY KEY,
    service_id    INTEGER NOT NULL REFERENCES services,
    -- The 16 bytes that the sender chose, by which a retry is recognised.
    public_id     BLOB NOT NULL,
    dictionary_id INTEGER NOT NULL REFERENCES dictionaries,
    start_ms      INTEGER NOT NULL,
    duration_ns   INTEGER NOT NULL,
    health        BLOB NOT NULL,
    UNIQUE (service_id, public_id)
) STRICT;
CREATE INDEX uploads_by_time ON uploads (dictionary_id, start_ms);

-- Every upload has at least one.
CREATE TABLE series (
    upload_id    INTEGER NOT NULL REFERENCES uploads,
    position     INTEGER NOT NULL,
    label_set_id INTEGER NOT NULL REFERENCES label_sets,
    PRIMARY KEY (upload_id, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE vectors (
    id        INTEGER PRIMARY KEY,
    upload_id INTEGER NOT NULL,
    position  INTEGER NOT NULL,
    -- A metric's id; or -1 for the series' latencies, -2 for its value summaries.
    content   INTEGER NOT NULL,
    -- For a metric, its decimals and total. It comes before `data` so that a timeline reads no more.
    summary   BLOB NOT NULL,
    data      BLOB NOT NULL,
    UNIQUE (upload_id, position, content),
    FOREIGN KEY (upload_id, position) REFERENCES series
) STRICT;

-- What is kept of the best debug file that has been seen for each build.
CREATE TABLE debug_files (
    -- A digest of the index, so that two writers agree on it and a cached block is never out of date.
    id             INTEGER PRIMARY KEY,
    -- In lower-case hexadecimal.
    build_id       TEXT NOT NULL UNIQUE,
    name           TEXT NOT NULL,
    -- 1 for symbols, 2 with lines, 3 with inlined calls.
    level          INTEGER NOT NULL,
    function_count INTEGER NOT NULL,
    size_bytes     INTEGER NOT NULL,
    stored_ms      INTEGER NOT NULL,
    -- The address at which each of its blocks starts.
    directory      BLOB NOT NULL,
    -- What to add to an offset in the file's code to get its address as linked. -1 if that is unknown.
    code_bias      INTEGER NOT NULL DEFAULT -1,
    -- The end of the last hour in which the file was stored or its build was in an upload. 0 once it is dropped.
    until_ms       INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX debug_files_by_age ON debug_files (until_ms);

CREATE TABLE debug_blocks (
    id      INTEGER PRIMARY KEY,
    file_id INTEGER NOT NULL REFERENCES debug_files,
    number  INTEGER NOT NULL,
    data    BLOB NOT NULL,
    UNIQUE (file_id, number)
) STRICT;

-- The sum of a service's uploads in [from_ms, until_ms). All of it can be made again from them.
CREATE TABLE rollups (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL,
    -- Its index in server/store/levels.c.
    level      INTEGER NOT NULL,
    from_ms    INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL,
    -- 0 while it is being written, 1 once it is complete, 2 once it is dropped. 3 if it was not worth making, and
    -- the row only says how long that took to find out.
    state      INTEGER NOT NULL,
    -- "key=*\n" for each label that its series leave out; "key=?\n" if no upload that starts in its time has it.
    hidden     TEXT NOT NULL DEFAULT '',
    -- How long it took to make.
    cost_ms    INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX rollups_by_time ON rollups (state, service_id, level, from_ms);

CREATE TABLE rollup_blobs (
    id            INTEGER PRIMARY KEY,
    rollup_id     INTEGER NOT NULL REFERENCES rollups,
    -- The dictionary that a vector is over; 0 for the rollup's own.
    dictionary_id INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    -- As in `vectors`; or -3 for the rollup's series, -4 for its upload groups, -5 for its own dictionary.
    content       INTEGER NOT NULL,
    summary       BLOB NOT NULL,
    data          BLOB NOT NULL,
    UNIQUE (rollup_id, dictionary_id, position, content)
) STRICT;

-- The builds whose frames a rollup has named, and whose debug files would name them otherwise.
CREATE TABLE rollup_builds (
    rollup_id INTEGER NOT NULL REFERENCES rollups,
    build_id  TEXT NOT NULL,
    PRIMARY KEY (rollup_id, build_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX rollups_by_build ON rollup_builds (build_id);

-- Rollups that are to be made, or made again. No rollup is used while it has one of these within its time, at its
-- own level or a lower one.
CREATE TABLE stale_rollups (
    service_id INTEGER NOT NULL,
    from_ms    INTEGER NOT NULL,
    level      INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL,
    due_ms     INTEGER NOT NULL,
    -- Random, and replaced at each change to the inputs. A rollup that was begun under another is thrown away.
    stamp      INTEGER NOT NULL,
    PRIMARY KEY (service_id, from_ms, level)
) STRICT, WITHOUT ROWID;
CREATE INDEX stale_by_due ON stale_rollups (due_ms);
