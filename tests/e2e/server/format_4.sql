PRAGMA application_id = 1164796530;
PRAGMA user_version = 4;
BEGIN TRANSACTION;
CREATE TABLE debug_blocks (
    id      INTEGER PRIMARY KEY,
    file_id INTEGER NOT NULL REFERENCES debug_files,
    number  INTEGER NOT NULL,
    data    BLOB NOT NULL,
    UNIQUE (file_id, number)
) STRICT;
CREATE TABLE debug_files (
    -- A digest of the index, so that two writers agree on it and a cached block never goes stale.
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
    directory      BLOB NOT NULL
, code_bias INTEGER NOT NULL DEFAULT -1) STRICT;
CREATE TABLE dictionaries (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    from_ms    INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL
, dropped INTEGER NOT NULL DEFAULT 0) STRICT;
INSERT INTO "dictionaries" VALUES(1,1,1699999200000,1700002800000,0);
INSERT INTO "dictionaries" VALUES(2,2,1699999200000,1700002800000,1);
CREATE TABLE dictionary_chunks (
    id            INTEGER PRIMARY KEY,
    dictionary_id INTEGER NOT NULL REFERENCES dictionaries,
    data          BLOB NOT NULL
) STRICT;
INSERT INTO "dictionary_chunks" VALUES(1,1,X'28B52FFD2418C10000000209000000006D61696E00060000000066000200000001A5D2E8AD');
INSERT INTO "dictionary_chunks" VALUES(2,2,X'28B52FFD2418C10000000209000000006D61696E00060000000066000200000001A5D2E8AD');
CREATE TABLE label_sets (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    -- "key=value\n" for each label, sorted by key.
    labels     TEXT NOT NULL, until_ms INTEGER NOT NULL DEFAULT 0,
    UNIQUE (service_id, labels)
) STRICT;
INSERT INTO "label_sets" VALUES(1,1,'host=a
',1700002800000);
INSERT INTO "label_sets" VALUES(2,2,'host=a
',1700002800000);
CREATE TABLE metrics (
    id          INTEGER PRIMARY KEY,
    service_id  INTEGER NOT NULL REFERENCES services,
    name        TEXT NOT NULL,
    unit        TEXT NOT NULL,
    -- How values combine over time. Format 1 has only 'sum'.
    aggregation TEXT NOT NULL,
    -- The most decimal places that any of its vectors has.
    decimals    INTEGER NOT NULL, longest_span_ms INTEGER NOT NULL DEFAULT 0, until_ms INTEGER NOT NULL DEFAULT 0,
    UNIQUE (service_id, name)
) STRICT;
INSERT INTO "metrics" VALUES(1,1,'samples','count','sum',0,0,1700002800000);
CREATE TABLE series (
    upload_id    INTEGER NOT NULL REFERENCES uploads,
    position     INTEGER NOT NULL,
    label_set_id INTEGER NOT NULL REFERENCES label_sets,
    PRIMARY KEY (upload_id, position)
) STRICT, WITHOUT ROWID;
INSERT INTO "series" VALUES(1,0,1);
INSERT INTO "series" VALUES(2,0,2);
CREATE TABLE services (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
, dropped INTEGER NOT NULL DEFAULT 0) STRICT;
INSERT INTO "services" VALUES(1,'old',0);
INSERT INTO "services" VALUES(2,'
2',1);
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
INSERT INTO "uploads" VALUES(1,1,X'B28526C254A13AF222A77D533A6BB9C0',1,1700000000000,0,X'000000000000');
INSERT INTO "uploads" VALUES(2,2,X'DEB17F5AD15DEB382DD78A52BE5D713F',2,1700000000000,0,X'000000000000');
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
INSERT INTO "vectors" VALUES(1,1,0,1,X'0004',X'28B52FFD2403190000010404D48874B5');
INSERT INTO "vectors" VALUES(2,2,0,2,X'0004',X'28B52FFD2403190000010404D48874B5');
CREATE INDEX dictionaries_by_time ON dictionaries (service_id, until_ms);
CREATE INDEX chunks_by_dictionary ON dictionary_chunks (dictionary_id);
CREATE INDEX uploads_by_time ON uploads (dictionary_id, start_ms);
CREATE INDEX dictionaries_by_age ON dictionaries (dropped, until_ms);
CREATE INDEX label_sets_by_age ON label_sets (service_id, until_ms);
COMMIT;
