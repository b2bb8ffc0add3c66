-- Format 7. From here on each page ends in a checksum, which an older server would not keep up. No table changes.

-- Rollups now list their uploads' metrics, and keep modules apart. The stamp 1 has each made again while it still serves.
-- The latest come first, at a pace that leaves half the time for those of new uploads.
INSERT OR IGNORE INTO stale_rollups (service_id, from_ms, level, until_ms, due_ms, stamp)
SELECT service_id, from_ms, level, until_ms,
       1000 * strftime('%s') + 2 * sum(cost_ms) OVER (ORDER BY from_ms / 2764800000 DESC, level, from_ms DESC, id), 1
FROM rollups WHERE state = 1;
