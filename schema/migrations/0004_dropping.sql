-- Format 4. Data is dropped in two steps: it is marked, which hides it at once, and then swept away in pieces.

ALTER TABLE dictionaries ADD COLUMN dropped INTEGER NOT NULL DEFAULT 0;
CREATE INDEX dictionaries_by_age ON dictionaries (dropped, until_ms);

-- A dropped service gives up its name for a line break and its id, which no upload can be named.
ALTER TABLE services ADD COLUMN dropped INTEGER NOT NULL DEFAULT 0;

-- No dictionary that ends later than this has an upload that uses the row.
ALTER TABLE metrics ADD COLUMN until_ms INTEGER NOT NULL DEFAULT 0;
ALTER TABLE label_sets ADD COLUMN until_ms INTEGER NOT NULL DEFAULT 0;
UPDATE metrics SET until_ms = (SELECT max(until_ms) FROM dictionaries WHERE service_id = metrics.service_id);
UPDATE label_sets SET until_ms = (SELECT max(until_ms) FROM dictionaries WHERE service_id = label_sets.service_id);
CREATE INDEX label_sets_by_age ON label_sets (service_id, until_ms);
