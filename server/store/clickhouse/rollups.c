/* The rollups that a snapshot has found to be up to date, and their manifests. */
#include "store/clickhouse/backend.h"

/* A listing of up to a day has every level. A longer one has those under an hour only near its ends. */
#define FIRST_HOURLY_LEVEL 2
#define END_MS (4 * HOUR_MS)
#define MANIFESTS_IN_A_QUERY 1000

struct listed_rollup {
    int64_t id;
    struct span span;
    const char *hidden; /* Serialized. */
    bool is_old_version;
};

/* For each key the marks come first, and then the rollups in the order in which a sweep would keep them. */
static void read_listing(struct clickhouse_snapshot *snapshot, struct rollup_listing *listing)
{
    struct cursor rows = connection_select(
        snapshot->conn,
        "SELECT level, time_ms, id, token, stamp, is_whole, hidden FROM rollups"
        " WHERE level IN (%s) AND service = " SQL_INT " AND time_ms >= " SQL_INT " AND time_ms < " SQL_INT
        " AND (level >= %d OR time_ms < " SQL_INT " OR time_ms >= " SQL_INT ")"
        " ORDER BY level, time_ms, id != 0, made_ms DESC, id",
        levels_from(&snapshot->arena, 0, LEVEL_COUNT), listing->service_id, listing->span.from_ms,
        listing->span.until_ms, FIRST_HOURLY_LEVEL, listing->middle.from_ms, listing->middle.until_ms);
    struct rollup_key key = {.level = -1};
    uint64_t sum = 0;
    bool is_found = false;
    while (connection_next(snapshot->conn, &rows)) {
        enum {
            LEVEL,
            FROM_MS,
            ID,
            TOKEN,
            STAMP,
            IS_WHOLE,
            COLUMNS
        };
        int64_t row[COLUMNS];
        row_ints(&rows, row, COLUMNS);
        struct cursor hidden = cursor_bytes(&rows);
        if (row[LEVEL] != key.level || row[FROM_MS] != key.from_ms) {
            key = (struct rollup_key){row[LEVEL], listing->service_id, row[FROM_MS]};
            sum = is_found = false;
        }
        sum += (uint64_t)row[TOKEN];
        uint64_t version = (uint64_t)row[STAMP] - sum;
        if (is_found || !row[IS_WHOLE] || version > ROLLUP_VERSION)
            continue;
        struct listed_rollup rollup = {row[ID], rollup_key_span(key),
                                       (const char *)blob_copy(&snapshot->arena, hidden).at,
                                       version < ROLLUP_VERSION};
        g_array_append_val(listing->by_level[key.level], rollup);
        is_found = true;
    }
}

static bool covers(const struct rollup_listing *listing, unsigned level, struct span span)
{
    return listing->span.from_ms <= span.from_ms && listing->span.until_ms >= span.until_ms &&
           (level >= FIRST_HOURLY_LEVEL || span.until_ms <= listing->middle.from_ms ||
            span.from_ms >= listing->middle.until_ms);
}

static const GArray *list_level(struct clickhouse_snapshot *snapshot, int64_t service_id, unsigned level,
                                struct span span)
{
    for (size_t i = 0; i < snapshot->listings->len; i++) {
        const struct rollup_listing *known = &g_array_index(snapshot->listings, struct rollup_listing, i);
        if (known->service_id == service_id && covers(known, level, span))
            return known->by_level[level];
    }
    struct rollup_listing listing = {service_id, .span = span};
    int64_t end_ms = MIN(span.until_ms, time_now_ms());
    if (end_ms - span.from_ms > DAY_MS && level >= FIRST_HOURLY_LEVEL)
        listing.middle = (struct span){span.from_ms + END_MS, end_ms - END_MS};
    for (size_t i = 0; i < LEVEL_COUNT; i++)
        listing.by_level[i] = arena_array(&snapshot->arena, sizeof(struct listed_rollup));
    read_listing(snapshot, &listing);
    g_array_append_val(snapshot->listings, listing);
    return listing.by_level[level];
}

/* Gauges that have been dropped reach past the horizon. */
static int64_t first_usable_ms(const struct clickhouse_snapshot *snapshot, const struct service *service)
{
    for (size_t i = 0; i < service->metric_count && snapshot->horizon_ms > 0; i++)
        if (service->metrics[i].longest_span_ms > 0)
            return snapshot->horizon_ms + MAX_ROLLED_GAUGE_MS;
    return snapshot->horizon_ms;
}

void clickhouse_list_rollups(struct snapshot *base, struct arena *arena, const struct service *service,
                             unsigned level, struct span span, GArray *out)
{
    span.from_ms = MAX(span.from_ms, first_usable_ms(snapshot_of(base), service));
    if (span.from_ms >= span.until_ms)
        return;
    const GArray *all = list_level(snapshot_of(base), service->id, level, span);
    for (size_t i = 0; i < all->len; i++) {
        const struct listed_rollup *listed = &g_array_index(all, struct listed_rollup, i);
        if (listed->span.from_ms < span.from_ms || listed->span.until_ms > span.until_ms)
            continue;
        struct rollup rollup = {listed->id, listed->span, labels_deserialize(arena, listed->hidden),
                                listed->is_old_version};
        g_array_append_val(out, rollup);
    }
}

static bool has_manifest(const struct clickhouse_snapshot *snapshot, int64_t rollup_id)
{
    return g_hash_table_contains(snapshot->manifests, &(int64_t){-rollup_id});
}

static void read_manifests(struct clickhouse_snapshot *snapshot, const struct rollup *rollups, size_t count)
{
    SCOPED_ARENA(scratch);
    struct sql_set times = sql_set_create(&scratch), ids = sql_set_create(&scratch);
    for (size_t i = 0; i < count; i++) {
        if (has_manifest(snapshot, rollups[i].id))
            continue;
        sql_set_add(times, rollups[i].span.from_ms);
        sql_set_add(ids, rollups[i].id);
    }
    if (ids.text->len == 0)
        return;
    struct cursor rows =
        connection_select(snapshot->conn,
                          "SELECT time_ms, origin, data FROM blobs PREWHERE service = " SQL_INT
                          " AND time_ms IN (%s) AND origin IN (%s) AND content = %d",
                          snapshot->service_id, times.text->str, ids.text->str, CONTENT_MANIFEST);
    while (connection_next(snapshot->conn, &rows)) {
        int64_t time_ms = row_int(&rows), id = row_int(&rows);
        struct manifest *manifest = ARENA_NEW(&snapshot->arena, struct manifest, 1);
        *manifest = (struct manifest){-id, .owner = {snapshot->service_id, time_ms, id}};
        bool is_whole = manifest_decode(cursor_bytes(&rows), &snapshot->arena, manifest);
        rows.damaged |= !is_whole;
        g_hash_table_add(snapshot->manifests, manifest);
    }
    blob_cache_clear_chunks(snapshot->cache);
}

void rollups_prepare(struct clickhouse_snapshot *snapshot, const struct selection *selection)
{
    for (size_t i = 0; i < selection->rollup_count; i += MANIFESTS_IN_A_QUERY)
        read_manifests(snapshot, selection->rollups + i,
                       MIN(MANIFESTS_IN_A_QUERY, selection->rollup_count - i));
}
