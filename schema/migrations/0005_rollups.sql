-- Format 5. From here on a metric's summary may give a factor by which its rows are to be multiplied.

-- The end of the last hour in which the file was stored or its build was in an upload. 0 once it is to be swept away.
ALTER TABLE debug_files ADD COLUMN until_ms INTEGER NOT NULL DEFAULT 0;
UPDATE debug_files SET until_ms = max(stored_ms, coalesce((SELECT max(until_ms) FROM dictionaries), 1));
CREATE INDEX debug_files_by_age ON debug_files (until_ms);

-- The sum of a service's uploads in [from_ms, until_ms). All of it can be made again from them.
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
CREATE INDEX rollups_by_time ON rollups (state, service_id, level, from_ms);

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

INSERT INTO stale_rollups
SELECT service_id, from_ms, 0, from_ms + 60000, from_ms + 150000, 0
FROM (SELECT DISTINCT d.service_id, u.start_ms - u.start_ms % 60000 AS from_ms
      FROM dictionaries d JOIN uploads u ON u.dictionary_id = d.id
      WHERE NOT d.dropped);
