PRAGMA application_id = 1164796530;
PRAGMA user_version = 6;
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
, code_bias INTEGER NOT NULL DEFAULT -1, until_ms INTEGER NOT NULL DEFAULT 0) STRICT;
CREATE TABLE dictionaries (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    from_ms    INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL
, dropped INTEGER NOT NULL DEFAULT 0) STRICT;
INSERT INTO "dictionaries" VALUES(1,1,1697587200000,1697590800000,0);
INSERT INTO "dictionaries" VALUES(2,1,1697590800000,1697594400000,0);
INSERT INTO "dictionaries" VALUES(3,1,1697594400000,1697598000000,0);
CREATE TABLE dictionary_chunks (
    id            INTEGER PRIMARY KEY,
    dictionary_id INTEGER NOT NULL REFERENCES dictionaries,
    data          BLOB NOT NULL
) STRICT;
INSERT INTO "dictionary_chunks" VALUES(1,1,X'28B52FFD244949020001222F7573722F62696E2F6170700014000102030405060708090A0B0C0D0E0F101112130407060180020066000304002009010100006D61696E000601010000660003000002020303296DEA6A');
INSERT INTO "dictionary_chunks" VALUES(2,2,X'28B52FFD244949020001222F7573722F62696E2F6170700014000102030405060708090A0B0C0D0E0F101112130407060180020066000304002009010100006D61696E000601010000660003000002020303296DEA6A');
INSERT INTO "dictionary_chunks" VALUES(3,3,X'28B52FFD244949020001222F7573722F62696E2F6170700014000102030405060708090A0B0C0D0E0F101112130407060180020066000304002009010100006D61696E000601010000660003000002020303296DEA6A');
CREATE TABLE label_sets (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    -- "key=value\n" for each label, sorted by key.
    labels     TEXT NOT NULL, until_ms INTEGER NOT NULL DEFAULT 0,
    UNIQUE (service_id, labels)
) STRICT;
INSERT INTO "label_sets" VALUES(1,1,'',1697598000000);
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
INSERT INTO "metrics" VALUES(1,1,'cpu','ns','sum',0,0,1697598000000);
INSERT INTO "metrics" VALUES(2,1,'calls','count','sum',0,0,1697598000000);
INSERT INTO "metrics" VALUES(3,1,'uncounted','ns','sum',0,0,1697598000000);
CREATE TABLE rollup_blobs (
    id            INTEGER PRIMARY KEY,
    rollup_id     INTEGER NOT NULL REFERENCES rollups,
    -- The dictionary that a vector is over; 0 for the rollup's own.
    dictionary_id INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    -- As in `vectors`; or -3 for the rollup's series, -4 for its cohorts, -5 for its own dictionary.
    content       INTEGER NOT NULL,
    summary       BLOB NOT NULL,
    data          BLOB NOT NULL,
    UNIQUE (rollup_id, dictionary_id, position, content)
) STRICT;
INSERT INTO "rollup_blobs" VALUES(1,1,0,0,-5,X'',X'28B52FFD243CAD010094020105617070000006060601000066000304002009000100006D61696E00060009010103000002040505030040089A85C76B3A01DE3F8DCF');
INSERT INTO "rollup_blobs" VALUES(2,1,0,0,-2,X'',X'28B52FFD2414A10000016D656D637079000401021B0001101B00010A1B9F311104');
INSERT INTO "rollup_blobs" VALUES(3,1,0,0,1,X'001E0F808080F48DA4858F2F8090E9D7D6A30300',X'28B52FFD24031900000104024266903A');
INSERT INTO "rollup_blobs" VALUES(4,1,0,0,2,X'00361B808080F48DA4858F2F8090E9D7D6A30300',X'28B52FFD24031900000104024266903A');
INSERT INTO "rollup_blobs" VALUES(5,1,0,0,3,X'002A15808080F48DA4858F2F8090E9D7D6A30300',X'28B52FFD24031900000106028AD6FC30');
INSERT INTO "rollup_blobs" VALUES(6,1,0,0,-3,X'',X'28B52FFD2422110100010001008080D480B4319088B8030380B09DC2DF0180C8AFA0250306000000000000C146FAE3');
INSERT INTO "rollup_blobs" VALUES(7,1,0,0,-4,X'',X'28B52FFD24210901000101008080D480B4319088B8030380B09DC2DF0180C8AFA0250306000000000000DCBE0242');
CREATE TABLE rollup_builds (
    rollup_id INTEGER NOT NULL REFERENCES rollups,
    build_id  TEXT NOT NULL,
    PRIMARY KEY (rollup_id, build_id)
) STRICT, WITHOUT ROWID;
INSERT INTO "rollup_builds" VALUES(1,'000102030405060708090a0b0c0d0e0f10111213');
CREATE TABLE rollups (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL,
    -- Its place in server/rollup/levels.c.
    level      INTEGER NOT NULL,
    from_ms    INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL,
    -- 0 while it is being written, 1 once it is whole, 2 when it is to be swept away. 3 if it was not made, and the
    -- row only says what finding that out cost.
    state      INTEGER NOT NULL,
    -- "key=*\n" for each label that its series leave out; "key=?\n" if no upload that starts in its time has it.
    hidden     TEXT NOT NULL DEFAULT '',
    -- How long it took to make.
    cost_ms    INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO "rollups" VALUES(1,1,4,1697587200000,1697598000000,1,'',0);
CREATE TABLE series (
    upload_id    INTEGER NOT NULL REFERENCES uploads,
    position     INTEGER NOT NULL,
    label_set_id INTEGER NOT NULL REFERENCES label_sets,
    PRIMARY KEY (upload_id, position)
) STRICT, WITHOUT ROWID;
INSERT INTO "series" VALUES(1,0,1);
INSERT INTO "series" VALUES(2,0,1);
INSERT INTO "series" VALUES(3,0,1);
CREATE TABLE services (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
, dropped INTEGER NOT NULL DEFAULT 0) STRICT;
INSERT INTO "services" VALUES(1,'old',0);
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
INSERT INTO "uploads" VALUES(1,1,X'B2B57AC9BEDC64C84408576823848B05',1,1697587200000,10000000000,X'000000000000');
INSERT INTO "uploads" VALUES(2,1,X'5C40BFD559BF473CE1C2BF507900D5DF',2,1697590800000,10000000000,X'000000000000');
INSERT INTO "uploads" VALUES(3,1,X'E8AFE3CFE4F8024EA2B3250171DDCD42',3,1697594400000,10000000000,X'000000000000');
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
INSERT INTO "vectors" VALUES(1,1,0,1,X'000A05',X'28B52FFD24031900000104024266903A');
INSERT INTO "vectors" VALUES(2,1,0,2,X'001209',X'28B52FFD24031900000104024266903A');
INSERT INTO "vectors" VALUES(3,1,0,3,X'000E07',X'28B52FFD24031900000106028AD6FC30');
INSERT INTO "vectors" VALUES(4,1,0,-2,X'',X'28B52FFD2414A10000016D656D63707900040102090001100900010A09F1CCF4BE');
INSERT INTO "vectors" VALUES(5,2,0,1,X'000A05',X'28B52FFD24031900000104024266903A');
INSERT INTO "vectors" VALUES(6,2,0,2,X'001209',X'28B52FFD24031900000104024266903A');
INSERT INTO "vectors" VALUES(7,2,0,3,X'000E07',X'28B52FFD24031900000106028AD6FC30');
INSERT INTO "vectors" VALUES(8,2,0,-2,X'',X'28B52FFD2414A10000016D656D63707900040102090001100900010A09F1CCF4BE');
INSERT INTO "vectors" VALUES(9,3,0,1,X'000A05',X'28B52FFD24031900000104024266903A');
INSERT INTO "vectors" VALUES(10,3,0,2,X'001209',X'28B52FFD24031900000104024266903A');
INSERT INTO "vectors" VALUES(11,3,0,3,X'000E07',X'28B52FFD24031900000106028AD6FC30');
INSERT INTO "vectors" VALUES(12,3,0,-2,X'',X'28B52FFD2414A10000016D656D63707900040102090001100900010A09F1CCF4BE');
CREATE INDEX dictionaries_by_time ON dictionaries (service_id, until_ms);
CREATE INDEX chunks_by_dictionary ON dictionary_chunks (dictionary_id);
CREATE INDEX uploads_by_time ON uploads (dictionary_id, start_ms);
CREATE INDEX dictionaries_by_age ON dictionaries (dropped, until_ms);
CREATE INDEX label_sets_by_age ON label_sets (service_id, until_ms);
CREATE INDEX debug_files_by_age ON debug_files (until_ms);
CREATE INDEX rollups_by_time ON rollups (state, service_id, level, from_ms);
CREATE INDEX rollups_by_build ON rollup_builds (build_id);
CREATE INDEX stale_by_due ON stale_rollups (due_ms);
COMMIT;
