/* The rows of debug files. */
#include <string.h>

#include "store/clickhouse/backend.h"
#include "symbols/block.h"

GArray *debug_files_read(struct connection *conn, struct arena *arena)
{
    GArray *files = arena_array(arena, sizeof(struct debug_file));
    struct cursor rows = connection_select(
        conn,
        "SELECT * FROM debug_files ORDER BY build_id, level DESC, function_count DESC, stored_ms DESC, id");
    while (connection_next(conn, &rows)) {
        const char *build_id = row_text(&rows, arena), *name = row_text(&rows, arena);
        int64_t row[6];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        rows.damaged |= row[0] < DEBUG_SYMBOLS || row[0] > DEBUG_DWARF;
        g_array_append_vals(files,
                            &(struct debug_file){build_id, name, (enum debug_level)row[0], row[1], row[2],
                                                 row[3], row[4], row[5]},
                            1);
    }
    return files;
}

int64_t debug_files_stamp(struct connection *conn)
{
    return connection_number(conn, "SELECT sum(id) FROM debug_files");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct debug_file *)left)->name, ((const struct debug_file *)right)->name);
}

static void choose(const GArray *all, struct arena *arena, const char *build_id, GArray *out)
{
    const char *previous = "";
    for (size_t i = 0; i < all->len; i++) {
        struct debug_file file = g_array_index(all, struct debug_file, i);
        if ((build_id && strcmp(file.build_id, build_id) != 0) || strcmp(file.build_id, previous) == 0)
            continue;
        previous = file.build_id = arena_text(arena, file.build_id);
        file.name = arena_text(arena, file.name);
        g_array_append_val(out, file);
    }
    g_array_sort(out, compare_names);
}

/* A query asks about every module of its profiles, and most have no file. So the whole list is read once. */
void clickhouse_list_debug_files(struct snapshot *base, struct arena *arena, const char *build_id,
                                 GArray *out)
{
    struct clickhouse_snapshot *snapshot = snapshot_of(base);
    if (!snapshot->debug_files)
        snapshot->debug_files = debug_files_read(snapshot->conn, &snapshot->catalog_arena);
    choose(snapshot->debug_files, arena, build_id, out);
}

static struct cursor find_blob(struct snapshot *base, int64_t file_id, int content, size_t position)
{
    struct cursor rows = connection_select(snapshot_of(base)->conn,
                                           "SELECT data FROM blobs WHERE service = 0 AND origin = " SQL_INT
                                           " AND content = %d AND stacks = 0 AND position = %zu LIMIT 1",
                                           file_id, content, position);
    return cursor_bytes(&rows);
}

struct cursor clickhouse_find_debug_directory(struct snapshot *base, int64_t file_id)
{
    return find_blob(base, file_id, CONTENT_DEBUG_DIRECTORY, 0);
}

struct cursor clickhouse_find_debug_block(struct snapshot *base, int64_t file_id, size_t number)
{
    return find_blob(base, file_id, CONTENT_DEBUG_BLOCK, number);
}

static void insert_file(struct connection *conn, const struct debug_file *file, struct cursor directory,
                        const GArray *blocks)
{
    g_autoptr(GString) rows = g_string_new("");
    struct blob_owner owner = {0, file->stored_ms, file->id};
    blob_put_row(rows, owner, (struct pending_blob){.content = CONTENT_DEBUG_DIRECTORY, .data = directory});
    for (guint i = 0; i < blocks->len; i++)
        blob_put_row(rows, owner,
                     (struct pending_blob){0, i, CONTENT_DEBUG_BLOCK,
                                           .data = g_array_index(blocks, struct block, i).data});
    connection_insert(conn, "blobs", rows);
    row_put_text(rows, file->build_id);
    row_put_text(rows, file->name);
    ROW_PUT(rows, file->level, file->function_count, file->size_bytes, file->stored_ms, file->code_bias,
            file->id);
    connection_insert(conn, "debug_files", rows);
}

/* Marks the rollups that have named frames of the build, and all above them. If the same file was sent
 * before, the rollups made well after that have used it, and are left alone. */
static void mark_rollups(struct connection *conn, struct arena *arena, const GArray *files,
                         const struct debug_file *file)
{
    int64_t first_ms = file->stored_ms;
    for (size_t i = 0; i < files->len; i++)
        if (g_array_index(files, struct debug_file, i).id == file->id)
            first_ms = MIN(first_ms, g_array_index(files, struct debug_file, i).stored_ms);
    struct stale_marks marks = stale_marks_create(arena, true);
    struct cursor rows =
        connection_select(conn,
                          "SELECT level, service, time_ms FROM rollups WHERE level >= %d "
                          "AND has(builds, toInt64(" SQL_INT
                          ")) GROUP BY level, service, time_ms HAVING max(made_ms) < " SQL_INT,
                          FIRST_NAMED_LEVEL, catalog_key(file->build_id), first_ms + GRACE_MS);
    while (connection_next(conn, &rows)) {
        int64_t row[3];
        row_ints(&rows, row, G_N_ELEMENTS(row));
        stale_marks_add(&marks, (struct rollup_key){row[0], row[1], row[2]});
    }
    clickhouse_insert_marks(conn, &marks);
}

bool clickhouse_put_debug_file(struct database *database, struct arena *arena, struct debug_file *file,
                               struct cursor directory, const GArray *blocks, bool *stored, GError **error)
{
    struct connection *conn = pool_take((struct clickhouse_store *)database);
    GArray *found = arena_array(arena, sizeof(struct debug_file));
    const GArray *files = debug_files_read(conn, arena);
    choose(files, arena, file->build_id, found);
    const struct debug_file *old = found->len > 0 ? &g_array_index(found, struct debug_file, 0) : NULL;
    GString *rows = arena_string(arena);
    catalog_put_event(rows, "build", catalog_key(file->build_id), 0,
                      span_around(time_now_ms(), DICTIONARY_SPAN_MS).until_ms);
    connection_insert(conn, "catalog", rows);
    *stored = !old || !debug_file_is_better(old, file);
    if (*stored) {
        insert_file(conn, file, directory, blocks);
        mark_rollups(conn, arena, files, file);
    } else {
        *file = *old;
    }
    return pool_return((struct clickhouse_store *)database, conn, error);
}
