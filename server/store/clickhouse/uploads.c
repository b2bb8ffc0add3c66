/* The rows of `uploads` that a snapshot has read. It reads no time twice, so all its scans see the same. */

#include "store/clickhouse/backend.h"

/* An upload of one series takes about this much of a snapshot's memory, and less as a row. */
#define UPLOAD_BYTES 400
#define SPANS_IN_A_QUERY 200

struct cached_upload {
    struct stored_upload upload;
    struct manifest manifest;
};

struct upload_cache {
    int64_t service_id;
    GArray *covered;    /* struct span, in order and apart. */
    GPtrArray *uploads; /* struct cached_upload, in order of start. */
    struct intern_table *ids;
};

static struct upload_cache *uploads_of(struct clickhouse_snapshot *snapshot, int64_t service_id)
{
    struct upload_cache *cache = g_hash_table_lookup(snapshot->uploads, &service_id);
    if (!cache) {
        struct arena *arena = &snapshot->arena;
        cache = ARENA_NEW(arena, struct upload_cache, 1);
        *cache = (struct upload_cache){service_id, arena_array(arena, sizeof(struct span)),
                                       arena_own(arena, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref),
                                       intern_table_create(arena)};
        g_hash_table_add(snapshot->uploads, cache);
    }
    return cache;
}

/* Adds the span to `covered`, and appends to `missing` the parts of it that were not there. */
static void cover(struct upload_cache *cache, struct span span, GArray *missing)
{
    for (guint i = 0; span.from_ms < span.until_ms; i++) {
        struct span next = i < cache->covered->len ? g_array_index(cache->covered, struct span, i)
                                                   : (struct span){TIME_MAX_MS, TIME_MAX_MS};
        if (span.from_ms < next.from_ms) {
            next = (struct span){span.from_ms, MIN(span.until_ms, next.from_ms)};
            g_array_insert_val(cache->covered, i, next);
            g_array_append_val(missing, next);
        }
        span.from_ms = MAX(span.from_ms, next.until_ms);
    }
}

static void read_row(struct clickhouse_snapshot *snapshot, struct upload_cache *cache, struct cursor *rows)
{
    struct arena *arena = &snapshot->arena;
    int64_t row[4];
    row_ints(rows, row, G_N_ELEMENTS(row));
    struct cursor id = cursor_over(rows->at, MIN(cursor_size(*rows), PROFILE_ID_BYTES));
    rows->at = id.end;
    struct cursor health = cursor_bytes(rows);
    size_t series_count = cursor_count(rows);
    int64_t *label_sets = ARENA_NEW(arena, int64_t, series_count);
    for (size_t i = 0; i < series_count; i++) {
        struct cursor labels = cursor_bytes(rows);
        label_sets[i] = intern(snapshot->label_sets, labels.at, cursor_size(labels));
    }
    struct cursor manifest = cursor_bytes(rows);
    if (intern(cache->ids, id.at, cursor_size(id)) != cache->uploads->len)
        return;

    struct cached_upload *cached = ARENA_NEW(arena, struct cached_upload, 1);
    id = cursor_over(intern_get(cache->ids, cache->uploads->len).bytes, cursor_size(id));
    *cached = (struct cached_upload){
        {row[0], row[1], row[2], row[3], id, blob_copy(arena, health), series_count, label_sets},
        {row[0], .owner = {cache->service_id, row[2], row[0]}}};
    rows->damaged |= !manifest_decode(manifest, arena, &cached->manifest);
    g_ptr_array_add(cache->uploads, cached);
    g_hash_table_add(snapshot->manifests, &cached->manifest);
}

static void read_spans(struct clickhouse_snapshot *snapshot, struct upload_cache *cache,
                       const struct span *spans, size_t count)
{
    g_autoptr(GString) times = g_string_new("");
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(times, "%stime_ms >= " SQL_INT " AND time_ms < " SQL_INT, i ? " OR " : "",
                               spans[i].from_ms, spans[i].until_ms);
    size_t most_bytes = snapshot->store->snapshot_bytes, most_rows = most_bytes / UPLOAD_BYTES + 1;
    struct cursor rows =
        connection_select(snapshot->conn,
                          "SELECT origin, dictionary, time_ms, duration_ns, id_low, id_high, "
                          "health, labels, manifest FROM uploads"
                          " WHERE service = " SQL_INT " AND (%s) LIMIT %zu",
                          cache->service_id, times->str, most_rows);
    for (size_t read = 1; connection_next(snapshot->conn, &rows); read++) {
        read_row(snapshot, cache, &rows);
        if (read == most_rows || snapshot->arena.size_bytes > most_bytes)
            connection_fail(
                snapshot->conn, FAILURE_TOO_COSTLY,
                "the uploads that no rollup stands for take more memory than --query-memory; choose a "
                "shorter range");
    }
}

static const struct stored_upload *upload_at(const struct upload_cache *cache, size_t index)
{
    return cache->uploads->pdata[index];
}

static int compare_uploads(const void *left, const void *right)
{
    const struct stored_upload *a = *(struct stored_upload *const *)left,
                               *b = *(struct stored_upload *const *)right;
    int order = amount_descending(b->start_ms, a->start_ms);
    return order ? order : amount_descending(b->origin, a->origin);
}

void uploads_prepare(struct clickhouse_snapshot *snapshot, const struct selection *selection)
{
    struct upload_cache *cache = uploads_of(snapshot, selection->service->id);
    g_autoptr(GArray) missing = g_array_new(false, false, sizeof(struct span));
    for (size_t i = 0; i <= selection->rollup_count; i++) {
        struct span starts = selection_starts(selection, i);
        cover(cache, (struct span){MAX(starts.from_ms, snapshot->horizon_ms), starts.until_ms}, missing);
    }
    size_t before = cache->uploads->len;
    for (size_t i = 0; i < missing->len; i += SPANS_IN_A_QUERY)
        read_spans(snapshot, cache, &g_array_index(missing, struct span, i),
                   MIN(SPANS_IN_A_QUERY, missing->len - i));
    if (cache->uploads->len > before) {
        g_ptr_array_sort(cache->uploads, compare_uploads);
        blob_cache_clear_chunks(snapshot->cache);
    }
}

static size_t first_from(const struct upload_cache *cache, int64_t from_ms)
{
    size_t low = 0, high = cache->uploads->len;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (upload_at(cache, middle)->start_ms < from_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void clickhouse_list_dictionaries(struct snapshot *base, int64_t service_id, struct span starts, GArray *out)
{
    const struct upload_cache *cache = uploads_of(snapshot_of(base), service_id);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (size_t i = first_from(cache, starts.from_ms), end = first_from(cache, starts.until_ms); i < end; i++)
        if (g_hash_table_add(listed, (void *)&upload_at(cache, i)->dictionary_id))
            g_array_append_val(out, upload_at(cache, i)->dictionary_id);
}

void clickhouse_read_uploads(struct snapshot *base, int64_t dictionary_id, struct span starts,
                             upload_reader *read, void *context)
{
    const struct upload_cache *cache = uploads_of(snapshot_of(base), snapshot_of(base)->service_id);
    int64_t from_ms = dictionary_from_ms(dictionary_id);
    size_t end = first_from(cache, MIN(starts.until_ms, from_ms + DICTIONARY_SPAN_MS));
    for (size_t i = first_from(cache, MAX(starts.from_ms, from_ms)); i < end && !*base->error; i++)
        if (upload_at(cache, i)->dictionary_id == dictionary_id)
            read(context, upload_at(cache, i));
}

const char *clickhouse_find_labels(struct snapshot *base, int64_t id)
{
    return intern_get(snapshot_of(base)->label_sets, (uint32_t)id).bytes;
}
