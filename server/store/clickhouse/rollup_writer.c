/* Writes a rollup: its blobs, then their manifest, and last the row that makes it visible. */
#include "store/clickhouse/backend.h"

static struct blob_owner owner_of(struct rollup_writer *writer)
{
    writer->id = writer->id ? writer->id : random_id();
    return (struct blob_owner){writer->stale.service_id, writer->stale.span.from_ms, writer->id};
}

static GString *take_rows(struct rollup_writer *writer, struct arena *arena)
{
    GString *rows = arena_string(arena);
    for (size_t i = 0; i < writer->blobs->len; i++)
        manifest_add(writer->written, rows, owner_of(writer),
                     g_array_index(writer->blobs, struct pending_blob, i));
    return rows;
}

bool clickhouse_write_rollup_blobs(struct database *database, struct rollup_writer *writer, GError **error)
{
    SCOPED_ARENA(arena);
    struct connection *conn = pool_take((struct clickhouse_store *)database);
    connection_insert(conn, "blobs", take_rows(writer, &arena));
    return pool_return((struct clickhouse_store *)database, conn, error);
}

static void put_rollup(GString *rows, struct rollup_writer *writer, const char *hidden)
{
    const struct stale_rollup *stale = &writer->stale;
    /* `series` is 1, because SummingMergeTree deletes a row whose summed columns are all 0. */
    ROW_PUT(rows, stale->level, stale->service_id, stale->span.from_ms, owner_of(writer).origin, 0, 1,
            stale->stamp, hidden != NULL, time_now_ms(), rollup_writer_cost_ms(writer));
    row_put_text(rows, hidden ? hidden : "");
    uint32_t count = hidden && writer->builds ? intern_count(writer->builds) : 0;
    blob_put_varint(rows, count);
    for (uint32_t i = 0; i < count; i++)
        ROW_PUT(rows, catalog_key(intern_get(writer->builds, i).bytes));
}

bool clickhouse_publish_rollup(struct database *database, struct rollup_writer *writer, const char *hidden,
                               GError **error)
{
    SCOPED_ARENA(arena);
    struct clickhouse_store *store = (struct clickhouse_store *)database;
    struct connection *conn = pool_take(store);
    GString *rows = take_rows(writer, &arena);
    blob_put_row(rows, owner_of(writer),
                 (struct pending_blob){.content = CONTENT_MANIFEST,
                                       .data = cursor_over(writer->written->str, writer->written->len)});
    if (hidden)
        connection_insert(conn, "blobs", rows);
    put_rollup(g_string_truncate(rows, 0), writer, hidden);
    connection_insert(conn, "rollups", rows);

    /* A debug file that came meanwhile found no rollup to mark. */
    if (hidden && writer->builds && debug_files_stamp(conn) != store->debug_stamp) {
        struct stale_marks marks = stale_marks_create(&arena, true);
        stale_marks_add(&marks, (struct rollup_key){writer->stale.level, writer->stale.service_id,
                                                    writer->stale.span.from_ms});
        clickhouse_insert_marks(conn, &marks);
    }
    if (!conn->error)
        stale_queue_pop(store->stale_queue);
    return pool_return(store, conn, error);
}
