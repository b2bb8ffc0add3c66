/* Reads vectors and dictionary chunks. One statement costs as much as a thousand small vectors, so each also
 * fetches the next of those that the scan is expected to read. */
#include "base/limits.h"
#include "store/clickhouse/backend.h"

#define AHEAD_BYTES (8 * MIB)
/* Their keys must fit in ClickHouse's max_query_size. */
#define AHEAD_ENTRIES 4096
#define AHEAD_DICTIONARIES 8
/* Past this, the cache starts again. */
#define CACHE_BYTES (32 * MIB)

struct blob_ref {
    const struct manifest *manifest;
    struct manifest_entry *entry;
};

struct chunks {
    int64_t dictionary_id;
    GArray *items; /* struct cursor. */
};

struct blob_cache {
    GArray *expected;     /* struct blob_ref. */
    GArray *dictionaries; /* int64_t: the dictionaries that they refer to, in order. */
    bool is_by_content;
    struct arena arena;
    uint32_t generation;
    GHashTable *chunks; /* By dictionary. */
};

struct blob_cache *blob_cache_create(struct arena *arena)
{
    struct blob_cache *cache = ARENA_NEW(arena, struct blob_cache, 1);
    *cache =
        (struct blob_cache){arena_array(arena, sizeof(struct blob_ref)), arena_array(arena, sizeof(int64_t)),
                            .generation = 1, .chunks = id_table_create(arena)};
    arena_own(arena, &cache->arena, (GDestroyNotify)arena_clear);
    return cache;
}

void blob_cache_clear_chunks(struct blob_cache *cache)
{
    g_hash_table_remove_all(cache->chunks);
}

static void make_room(struct blob_cache *cache)
{
    if (cache->arena.size_bytes < CACHE_BYTES)
        return;
    blob_cache_clear_chunks(cache);
    arena_clear(&cache->arena);
    cache->generation++;
}

static void fail_missing_rows(struct clickhouse_snapshot *snapshot)
{
    connection_fail(
        snapshot->conn, FAILURE_INTERNAL,
        "ClickHouse lacks rows that others refer to: they have just been dropped, or a replica has "
        "lost data");
}

/* NULL, with the error raised, if ClickHouse had none. */
static const struct manifest *manifest_of(struct clickhouse_snapshot *snapshot, int64_t key)
{
    const struct manifest *manifest = g_hash_table_lookup(snapshot->manifests, &key);
    if (!manifest)
        fail_missing_rows(snapshot);
    return snapshot->conn->error ? NULL : manifest;
}

static struct blob_ref *expected_at(const struct blob_cache *cache, size_t place)
{
    return &g_array_index(cache->expected, struct blob_ref, place);
}

static bool is_expected(const struct blob_cache *cache, const struct manifest_entry *entry)
{
    return entry->place < cache->expected->len && expected_at(cache, entry->place)->entry == entry;
}

static void expect(struct blob_cache *cache, const struct manifest *manifest, struct manifest_entry *entry)
{
    if (!entry || entry_is_inline(entry) || is_expected(cache, entry))
        return;
    entry->place = cache->expected->len;
    g_array_append_vals(cache->expected, &(struct blob_ref){manifest, entry}, 1);
}

static bool is_among(const struct scan_parts *parts, int64_t content)
{
    for (size_t i = 0; i < G_N_ELEMENTS(parts->metrics) && parts->rows; i++)
        if (parts->metrics[i] && parts->metrics[i]->id == content)
            return true;
    return (content == CONTENT_LATENCIES && parts->latencies) || (content == CONTENT_VALUES && parts->values);
}

static void expect_stacks(struct blob_cache *cache, const struct manifest *manifest, struct series_key key)
{
    GArray *ids = cache->dictionaries;
    if (key.stacks_id < 0)
        expect(cache, manifest,
               manifest_find(manifest, (struct series_key){.origin = key.origin}, CONTENT_STACKS));
    else if (ids->len == 0 || g_array_index(ids, int64_t, ids->len - 1) != key.stacks_id)
        g_array_append_val(ids, key.stacks_id);
}

void clickhouse_prefetch(struct snapshot *base, const GArray *keys, const struct scan_parts *parts)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    struct blob_cache *cache = snapshot->cache;
    g_array_set_size(cache->expected, 0);
    g_array_set_size(cache->dictionaries, 0);
    cache->is_by_content = !parts;
    for (size_t i = 0; i < keys->len; i++) {
        struct series_key key = g_array_index(keys, struct series_key, i);
        const struct manifest *manifest = manifest_of(snapshot, key.origin);
        if (!manifest)
            return;
        size_t before = cache->expected->len;
        for (struct manifest_entry *end, *entry = manifest_find_series(manifest, key, &end); entry < end;
             entry++)
            if (!parts || is_among(parts, entry->content))
                expect(cache, manifest, entry);
        if (parts && cache->expected->len > before)
            expect_stacks(cache, manifest, key);
    }
}

/* The blobs to fetch from one table. The statement may select more than these. */
struct request {
    struct sql_set times, origins, contents, positions, stacks;
    size_t size_bytes, count;
};

static void request_add(struct request *request, struct blob_ref wanted)
{
    struct blob_owner owner = wanted.manifest->owner;
    sql_set_add(request->times, owner.time_ms);
    sql_set_add(request->origins, owner.origin);
    sql_set_add(request->contents, wanted.entry->content);
    sql_set_add(request->positions, wanted.entry->position);
    sql_set_add(request->stacks, wanted.entry->stacks_id);
    request->size_bytes += wanted.entry->size_bytes;
    request->count++;
}

static struct request request_from(struct arena *arena, const struct blob_cache *cache, struct blob_ref first)
{
    struct request request = {sql_set_create(arena), sql_set_create(arena), sql_set_create(arena),
                              sql_set_create(arena), .stacks = sql_set_create(arena)};
    request_add(&request, first);
    for (size_t place = is_expected(cache, first.entry) ? first.entry->place + 1 : SIZE_MAX;
         place < cache->expected->len && request.size_bytes < AHEAD_BYTES && request.count < AHEAD_ENTRIES;
         place++) {
        struct blob_ref next = *expected_at(cache, place);
        if ((next.manifest->key > 0) == (first.manifest->key > 0) &&
            next.entry->generation != cache->generation &&
            (!cache->is_by_content || next.entry->content == first.entry->content))
            request_add(&request, next);
    }
    return request;
}

static void fetch(struct clickhouse_snapshot *snapshot, struct blob_ref first)
{
    SCOPED_ARENA(scratch);
    struct blob_cache *cache = snapshot->cache;
    make_room(cache);
    struct request request = request_from(&scratch, cache, first);
    bool is_upload = first.manifest->key > 0;
    struct cursor rows = connection_select(
        snapshot->conn,
        "SELECT origin, stacks, position, content, data FROM %s PREWHERE service = " SQL_INT
        " AND time_ms IN (%s) AND origin IN (%s) AND content IN (%s) AND stacks IN (%s) AND position IN (%s)",
        is_upload ? "vectors" : "blobs", first.manifest->owner.service_id, request.times.text->str,
        request.origins.text->str, request.contents.text->str, request.stacks.text->str,
        request.positions.text->str);
    while (connection_next(snapshot->conn, &rows)) {
        int64_t row[4];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        struct cursor data = cursor_bytes(&rows);
        struct series_key key = {is_upload ? row[0] : -row[0], row[1], (uint32_t)row[2]};
        const struct manifest *manifest = manifest_of(snapshot, key.origin);
        struct manifest_entry *entry = manifest ? manifest_find(manifest, key, row[3]) : NULL;
        if (entry && entry->size_bytes == cursor_size(data)) {
            entry->data = blob_copy(&cache->arena, data).at;
            entry->generation = cache->generation;
        }
    }
    if (first.entry->generation != cache->generation)
        fail_missing_rows(snapshot);
}

bool clickhouse_find_vector(struct snapshot *base, struct series_key key, int64_t content, bool with_data,
                            struct stored_vector *out)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    const struct manifest *manifest = manifest_of(snapshot, key.origin);
    struct manifest_entry *entry = manifest ? manifest_find(manifest, key, content) : NULL;
    if (!entry)
        return false;
    *out = (struct stored_vector){entry->summary, entry->summary};
    if (!with_data || entry_is_inline(entry))
        return true;
    if (entry->generation != snapshot->cache->generation)
        fetch(snapshot, (struct blob_ref){manifest, entry});
    if (!snapshot->conn->error)
        out->data = cursor_over(entry->data, entry->size_bytes);
    return !snapshot->conn->error;
}

void clickhouse_list_contents(struct snapshot *base, struct series_key key, GArray *out)
{
    const struct manifest *manifest = manifest_of(snapshot_of(base), key.origin);
    if (!manifest)
        return;
    for (struct manifest_entry *end, *entry = manifest_find_series(manifest, key, &end); entry < end; entry++)
        g_array_append_val(out, entry->content);
}

static bool has_chunks(const struct blob_cache *cache, int64_t dictionary_id)
{
    return g_hash_table_contains(cache->chunks, &dictionary_id);
}

static void add_chunks(struct blob_cache *cache, int64_t dictionary_id, struct sql_set times,
                       struct sql_set ids)
{
    struct chunks *chunks = ARENA_NEW(&cache->arena, struct chunks, 1);
    *chunks = (struct chunks){dictionary_id, arena_array(&cache->arena, sizeof(struct cursor))};
    g_hash_table_add(cache->chunks, chunks);
    sql_set_add(times, dictionary_from_ms(dictionary_id));
    sql_set_add(ids, dictionary_id);
}

/* Keeps each dictionary's chunks up to the first that is missing. A vector that needs more fails to
 * decode. */
static void fetch_chunks(struct clickhouse_snapshot *snapshot, int64_t dictionary_id)
{
    SCOPED_ARENA(scratch);
    struct blob_cache *cache = snapshot->cache;
    make_room(cache);
    struct sql_set times = sql_set_create(&scratch), ids = sql_set_create(&scratch);
    add_chunks(cache, dictionary_id, times, ids);
    bool is_past = false;
    for (size_t i = 0; i < cache->dictionaries->len && intern_count(ids.members) < AHEAD_DICTIONARIES; i++) {
        int64_t next = g_array_index(cache->dictionaries, int64_t, i);
        is_past |= next == dictionary_id;
        if (is_past && !has_chunks(cache, next))
            add_chunks(cache, next, times, ids);
    }
    struct cursor rows =
        connection_select(snapshot->conn,
                          "SELECT origin, position, data FROM blobs PREWHERE service = " SQL_INT
                          " AND time_ms IN (%s) AND origin IN (%s) AND content = %d ORDER BY position",
                          snapshot->service_id, times.text->str, ids.text->str, CONTENT_CHUNK);
    while (connection_next(snapshot->conn, &rows)) {
        const struct chunks *chunks = g_hash_table_lookup(cache->chunks, &(int64_t){row_int(&rows)});
        int64_t position = row_int(&rows);
        struct cursor data = blob_copy(&cache->arena, cursor_bytes(&rows));
        if (chunks && position == chunks->items->len)
            g_array_append_val(chunks->items, data);
    }
}

void clickhouse_read_chunks(struct snapshot *base, int64_t dictionary_id, chunk_reader *read, void *context)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    if (!has_chunks(snapshot->cache, dictionary_id))
        fetch_chunks(snapshot, dictionary_id);
    const struct chunks *chunks = g_hash_table_lookup(snapshot->cache->chunks, &dictionary_id);
    for (size_t i = 0; i < chunks->items->len && !*base->error; i++)
        read(context, g_array_index(chunks->items, struct cursor, i));
}
