/* Turns a group of records into one insert for each table. What a row refers to goes in before it. */
#include <string.h>

#include "store/clickhouse/backend.h"

/* ClickHouse refuses an insert into over 100 partitions. */
#define MAX_DAYS 50

struct batch {
    struct arena *arena;
    struct clickhouse_store *store;
    GPtrArray *records;
    struct catalog *catalog;
    struct intern_table *stored; /* Of struct upload_key. */
    GArray *times;               /* struct upload_time, by the same numbers. */

    GString *catalog_rows, *chunks, *vectors, *uploads, *manifest;
    struct stale_marks marks;
};

struct upload_key {
    int64_t service_id, id_low, id_high;
};

struct upload_time {
    int64_t start_ms, duration_ns;
};

static struct listed_service *service_of(const struct batch *batch, const struct record *record)
{
    return catalog_find(batch->catalog, catalog_key(record->service));
}

static struct upload_key key_of(int64_t service_id, const struct record *record)
{
    struct cursor id = cursor_over(record->id, sizeof record->id);
    struct upload_key key = {service_id, .id_low = row_int(&id)};
    key.id_high = row_int(&id);
    return key;
}

/* Returns whether it is the first for its key. */
static bool note_stored(struct batch *batch, struct upload_key key, struct upload_time time)
{
    bool is_first = intern(batch->stored, &key, sizeof key) == batch->times->len;
    if (is_first)
        g_array_append_val(batch->times, time);
    return is_first;
}

static void take_records(struct batch *batch, struct connection *conn, struct commit_group *group)
{
    struct sql_set keys = sql_set_create(batch->arena), days = sql_set_create(batch->arena);
    for (struct record *record;
         intern_count(days.members) < MAX_DAYS && (record = commit_group_next(group));) {
        g_ptr_array_add(batch->records, record);
        sql_set_add(keys, catalog_key(record->service));
        sql_set_add(keys, key_of(0, record).id_low);
        sql_set_add(days, record->start_ms / DAY_MS);
    }
    batch->catalog = catalog_read(conn, batch->arena, keys.text->str);
}

/* A row that can be read may have reached only this replica, in a failed insert. So it is inserted again. */
static void read_stored(struct batch *batch, struct cursor *rows)
{
    enum {
        SERVICE,
        START_MS,
        ID_LOW,
        ID_HIGH,
        ORIGIN,
        DICTIONARY,
        DURATION_NS,
        NUMBERS
    };
    const uint8_t *start = rows->at;
    int64_t row[NUMBERS];
    row_ints(rows, row, NUMBERS);
    cursor_bytes(rows);
    for (size_t labels_and_manifest = cursor_count(rows) + 1; labels_and_manifest > 0; labels_and_manifest--)
        cursor_bytes(rows);
    if (note_stored(batch, (struct upload_key){row[SERVICE], row[ID_LOW], row[ID_HIGH]},
                    (struct upload_time){row[START_MS], row[DURATION_NS]}) &&
        batch->store->config.replicas > 1)
        g_string_append_len(batch->uploads, (const char *)start, rows->at - start);
}

/* Looks for duplicates, to save their space and tell the sender. Two servers may still both store an upload;
 * readers then take one. */
static void find_stored(struct batch *batch, struct connection *conn, bool with_loose_start)
{
    struct sql_set services = sql_set_create(batch->arena), starts = sql_set_create(batch->arena),
                   ids = sql_set_create(batch->arena);
    for (size_t i = 0; i < batch->records->len; i++) {
        const struct record *record = batch->records->pdata[i];
        if (record->has_loose_start != with_loose_start)
            continue;
        struct upload_key key = key_of(service_of(batch, record)->id, record);
        sql_set_add(services, key.service_id);
        sql_set_add(starts, record->start_ms);
        sql_set_add(starts, record->start_ms - record->moved_ms);
        sql_set_add(ids, key.id_low);
    }
    if (ids.text->len == 0)
        return;
    for (size_t i = 0; i < batch->catalog->moved_ms->len; i++)
        sql_set_add(starts, g_array_index(batch->catalog->moved_ms, int64_t, i));
    struct cursor rows = connection_select(
        conn,
        "SELECT * FROM uploads PREWHERE service IN (%s) AND id_low IN (%s) AND time_ms >= " SQL_INT " %s",
        services.text->str, ids.text->str, batch->catalog->horizon_ms,
        with_loose_start ? "" : arena_printf(batch->arena, "AND time_ms IN (%s)", starts.text->str));
    while (connection_next(conn, &rows))
        read_stored(batch, &rows);
}

/* Returns its id. After a failure there is no telling how much of it ClickHouse has, so then, as after a
 * drop, it is written afresh under a new one. */
static int64_t add_dictionary(struct batch *batch, int64_t service_id, struct open_dictionary *open)
{
    uint64_t epoch = (uint64_t)service_id ^ batch->store->epoch << 32;
    if (open->epoch != epoch) {
        open->id = dictionary_new_id(open->from_ms);
        open->stored = (struct dictionary_position){0};
        open->chunk_count = 0;
        open->epoch = epoch;
    }
    SCOPED_ARENA(arena);
    const GArray *builds;
    struct cursor chunk = open_dictionary_take_chunk(open, &arena, &builds);
    for (size_t i = 0; i < builds->len; i++)
        catalog_put_event(batch->catalog_rows, "build", catalog_key(g_array_index(builds, const char *, i)),
                          0, open->until_ms);
    if (cursor_size(chunk) > 0)
        blob_put_row(batch->chunks, (struct blob_owner){service_id, open->from_ms, open->id},
                     (struct pending_blob){0, open->chunk_count++, CONTENT_CHUNK, .data = chunk});
    return open->id;
}

static void add_upload(struct batch *batch, struct listed_service *service, const struct record *record)
{
    struct upload_key key = key_of(service->id, record);
    struct inserted_rows *inserted = &batch->store->inserted;
    struct blob_owner owner = {service->id, record->start_ms, random_id()};
    catalog_note(batch->catalog, service, record, NULL, inserted, batch->catalog_rows);
    if (record->has_loose_start || record->moved_ms)
        catalog_put_event(batch->catalog_rows, "moved", key.id_low, record->start_ms, record->start_ms);
    ROW_PUT(batch->uploads, service->id, record->start_ms, key.id_low, key.id_high, owner.origin,
            add_dictionary(batch, service->id, record->dictionary), record->duration_ns);
    blob_put_bytes(batch->uploads, record->health.at, cursor_size(record->health));
    blob_put_varint(batch->uploads, record->series_count);
    g_string_truncate(batch->manifest, 0);
    for (uint32_t position = 0; position < record->series_count; position++) {
        const struct record_series *series = &record->series[position];
        row_put_text(batch->uploads, series->labels);
        for (const struct record_vector *vector = series->vectors;
             vector < series->vectors + series->vector_count; vector++) {
            int64_t content = vector->content ? vector->content
                                              : catalog_note(batch->catalog, service, record, vector,
                                                             inserted, batch->catalog_rows);
            manifest_add(batch->manifest, batch->vectors, owner,
                         (struct pending_blob){0, position, content, vector->summary, vector->data});
        }
    }
    blob_put_bytes(batch->uploads, batch->manifest->str, batch->manifest->len);
    note_stored(batch, key, (struct upload_time){record->start_ms, record->duration_ns});
}

static void mark_rollups(struct batch *batch, const struct listed_service *service,
                         const struct record *record)
{
    int64_t longest_ms = 0;
    for (size_t i = 0; i < service->metrics->len; i++)
        longest_ms =
            MAX(longest_ms, g_array_index(service->metrics, struct listed_metric, i).info.longest_span_ms);
    stale_marks_add_upload(&batch->marks, service->id, record, longest_ms);
}

static void add_record(struct batch *batch, const struct record *record)
{
    struct append *append = record->append;
    struct listed_service *service = service_of(batch, record);
    struct upload_key key = key_of(service->id, record);
    uint32_t number;
    append->duplicate = intern_find(batch->stored, &key, sizeof key, &number);
    struct upload_time time = append->duplicate ? g_array_index(batch->times, struct upload_time, number)
                                                : (struct upload_time){record->start_ms, record->duration_ns};
    append->start_ms = time.start_ms;
    append->duration_ns = time.duration_ns;
    if (!append->duplicate) {
        if (!record_check_age(record, batch->store->retention_ms, &append->error) ||
            !catalog_check_record(batch->catalog, service, record, &append->error))
            return;
        add_upload(batch, service, record);
    }
    /* Also for a retry: the first try may have failed between the upload and its marks. */
    mark_rollups(batch, service, record);
}

bool clickhouse_write(struct database *database, struct commit_group *group, GError **error)
{
    SCOPED_ARENA(arena);
    struct clickhouse_store *store = (struct clickhouse_store *)database;
    struct connection *conn = pool_take(store);
    g_autoptr(GPtrArray) records = g_ptr_array_new();
    struct batch batch = {&arena,
                          store,
                          records,
                          .stored = intern_table_create(&arena),
                          .times = arena_array(&arena, sizeof(struct upload_time)),
                          .catalog_rows = arena_string(&arena),
                          .chunks = arena_string(&arena),
                          .vectors = arena_string(&arena),
                          .uploads = arena_string(&arena),
                          .manifest = arena_string(&arena),
                          .marks = stale_marks_create(&arena, true)};
    take_records(&batch, conn, group);
    find_stored(&batch, conn, false);
    find_stored(&batch, conn, true);
    for (size_t i = 0; i < records->len && !conn->error; i++)
        add_record(&batch, records->pdata[i]);

    bool has_chunks = batch.chunks->len > 0;
    connection_begin_insert(conn, "catalog", batch.catalog_rows);
    if (conn->error)
        inserted_rows_clear(&store->inserted);
    connection_begin_insert(conn, "blobs", batch.chunks);
    store->epoch += has_chunks && conn->error;
    connection_insert(conn, "vectors", batch.vectors);
    /* The search for stale rollups allows for marks that are seen before their uploads. */
    connection_begin_insert(conn, "uploads", batch.uploads);
    clickhouse_insert_marks(conn, &batch.marks);
    return pool_return(store, conn, error);
}
