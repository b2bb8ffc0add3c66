-- Format 1. docs/internals/storage.md gives the reasons, and the layout of each blob.
-- A released migration never changes: add the next one, and list it in server/store/migrate.c.

CREATE TABLE services (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE metrics (
    id          INTEGER PRIMARY KEY,
    service_id  INTEGER NOT NULL REFERENCES services,
    name        TEXT NOT NULL,
    unit        TEXT NOT NULL,
    -- How values combine over time. Format 1 has only 'sum'.
    aggregation TEXT NOT NULL,
    -- The most decimal places that any of its vectors has.
    decimals    INTEGER NOT NULL,
    UNIQUE (service_id, name)
) STRICT;

CREATE TABLE label_sets (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    -- "key=value\n" for each label, sorted by key.
    labels     TEXT NOT NULL,
    UNIQUE (service_id, labels)
) STRICT;

-- A numbering of modules, frames and paths. Only the process that created one ever adds to it, and
-- only for uploads that start in [from_ms, until_ms). Several may cover the same time.
CREATE TABLE dictionaries (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    from_ms    INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL
) STRICT;
CREATE INDEX dictionaries_by_time ON dictionaries (service_id, until_ms);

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
