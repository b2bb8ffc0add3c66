-- Format 3. From here on a metric's aggregation may also be 'average' or 'latest', and a dictionary may hold
-- frames with source lines, and modules whose frames have file offsets.

-- For a gauge, the longest that any upload of it can hold, and so how far before a range a query must look.
ALTER TABLE metrics ADD COLUMN longest_span_ms INTEGER NOT NULL DEFAULT 0;

-- What to add to an offset in the file's code to get its address as linked. -1 if that is unknown.
ALTER TABLE debug_files ADD COLUMN code_bias INTEGER NOT NULL DEFAULT -1;
