PRAGMA application_id = 1164796530;
PRAGMA user_version = 3;
BEGIN TRANSACTION;
CREATE TABLE debug_blocks (
    id      INTEGER PRIMARY KEY,
    file_id INTEGER NOT NULL REFERENCES debug_files,
    number  INTEGER NOT NULL,
    data    BLOB NOT NULL,
    UNIQUE (file_id, number)
) STRICT;
INSERT INTO "debug_blocks" VALUES(1,6917346329432380442,0,X'28B52FFD244B05020052C40D16B025E90C65A7938388109BE4516A872260B00DB9650A13CFABEC42595BEB0F36560AA4EF4359FC8DD7A5B823A31C340618731B74C835010002C38402A53FA5DA');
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
INSERT INTO "debug_files" VALUES(6917346329432380442,'0102030405060708','app',3,1,104,1798742064169,X'28B52FFD240109000000682705DB',4194304);
CREATE TABLE dictionaries (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    from_ms    INTEGER NOT NULL,
    until_ms   INTEGER NOT NULL
) STRICT;
INSERT INTO "dictionaries" VALUES(1,1,1699999200000,1700002800000);
CREATE TABLE dictionary_chunks (
    id            INTEGER PRIMARY KEY,
    dictionary_id INTEGER NOT NULL REFERENCES dictionaries,
    data          BLOB NOT NULL
) STRICT;
INSERT INTO "dictionary_chunks" VALUES(1,1,X'28B52FFD244CED0100F402000611000000006D61696E2E676F00030567726F77006865617002181200000000616C6C6F6304510300000001030504003A4D02E3E4CC82B678019D9C82E8');
INSERT INTO "dictionary_chunks" VALUES(2,1,X'28B52FFD242841010001172F7573722F62696E2F6170700008010203040506070801020600018120000003040600010307B4BAECDE');
CREATE TABLE label_sets (
    id         INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES services,
    -- "key=value\n" for each label, sorted by key.
    labels     TEXT NOT NULL,
    UNIQUE (service_id, labels)
) STRICT;
INSERT INTO "label_sets" VALUES(1,1,'');
CREATE TABLE metrics (
    id          INTEGER PRIMARY KEY,
    service_id  INTEGER NOT NULL REFERENCES services,
    name        TEXT NOT NULL,
    unit        TEXT NOT NULL,
    -- How values combine over time. Format 1 has only 'sum'.
    aggregation TEXT NOT NULL,
    -- The most decimal places that any of its vectors has.
    decimals    INTEGER NOT NULL, longest_span_ms INTEGER NOT NULL DEFAULT 0,
    UNIQUE (service_id, name)
) STRICT;
INSERT INTO "metrics" VALUES(1,1,'inuse_space','bytes','average',0,20000);
INSERT INTO "metrics" VALUES(2,1,'cpu','ns','sum',0,0);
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
) STRICT;
INSERT INTO "services" VALUES(1,'old');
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
INSERT INTO "uploads" VALUES(1,1,X'AF6B891A2159E4016280EB4EFA7559FB',1,1700000000000,20000000000,X'000000000000');
INSERT INTO "uploads" VALUES(2,1,X'088208B2B9DDD6D63DF7DBB21A1DD1D6',1,1700000020000,10000000000,X'000000000000');
INSERT INTO "uploads" VALUES(3,1,X'C16766598A6CA50A57A84427C8C05415',1,1700000000000,10000000000,X'000000000000');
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
INSERT INTO "vectors" VALUES(1,1,0,1,X'00C801',X'28B52FFD24042100000106C801295928B8');
INSERT INTO "vectors" VALUES(2,2,0,1,X'00A006',X'28B52FFD24042100000106A006C3B9BC7C');
INSERT INTO "vectors" VALUES(3,3,0,2,X'000A',X'28B52FFD240319000001080A175DF1C1');
CREATE INDEX dictionaries_by_time ON dictionaries (service_id, until_ms);
CREATE INDEX chunks_by_dictionary ON dictionary_chunks (dictionary_id);
CREATE INDEX uploads_by_time ON uploads (dictionary_id, start_ms);
COMMIT;
