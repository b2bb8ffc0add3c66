/* The rows of debug files. */
#include "debug/block.h"
#include "store/blob.h"
#include "store/drop.h"
#include "store/shelf.h"
#include "store/snapshot.h"
#include "store/stale.h"

#define COLUMNS "build_id, name, level, function_count, size_bytes, stored_ms, id, code_bias"

static GArray *list_files(struct db *db, struct arena *arena, const char *build_id)
{
    GArray *files = arena_array(arena, sizeof(struct debug_file));
    sqlite3_stmt *row =
        build_id ? db_query(db, "SELECT " COLUMNS " FROM debug_files WHERE build_id = ?",
                            DB_VALUES(DB_TEXT(build_id)))
                 : db_query(db, "SELECT " COLUMNS " FROM debug_files ORDER BY name, build_id", NULL);
    while (db_next(db, row)) {
        int level = sqlite3_column_int(row, 2);
        if (level < DEBUG_SYMBOLS || level > DEBUG_DWARF)
            db_damaged(db, "a debug file");
        struct debug_file file = {.build_id = arena_text(arena, db_text(row, 0)),
                                  .name = arena_text(arena, db_text(row, 1)),
                                  .level = (enum debug_level)level,
                                  .function_count = sqlite3_column_int64(row, 3),
                                  .size_bytes = sqlite3_column_int64(row, 4),
                                  .stored_ms = sqlite3_column_int64(row, 5),
                                  .id = sqlite3_column_int64(row, 6),
                                  .code_bias = sqlite3_column_int64(row, 7)};
        g_array_append_val(files, file);
    }
    return files;
}

bool snapshot_list_debug_files(struct snapshot *snapshot, struct arena *arena, const char *build_id,
                               GArray **out, GError **error)
{
    *out = list_files(&snapshot->db, arena, build_id);
    return db_check(&snapshot->db, error);
}

static struct cursor encode_directory(struct arena *arena, const GArray *blocks)
{
    GString *plain = arena_string(arena);
    uint64_t previous = 0;
    for (size_t i = 0; i < blocks->len; i++) {
        uint64_t address = g_array_index(blocks, struct block, i).address;
        blob_put_varint(plain, address - previous);
        previous = address;
    }
    return blob_compress(arena, plain, BLOB_NUMBERS);
}

bool snapshot_list_debug_blocks(struct snapshot *snapshot, struct arena *arena, const struct debug_file *file,
                                GArray **out, GError **error)
{
    struct db *db = &snapshot->db;
    *out = arena_array(arena, sizeof(uint64_t));
    sqlite3_stmt *row =
        db_query(db, "SELECT directory FROM debug_files WHERE id = ?", DB_VALUES(DB_INT(file->id)));
    struct cursor plain = db_next(db, row) ? blob_expand(arena, db_blob(row, 0)) : cursor_over(NULL, 0);
    for (uint64_t address = 0; cursor_size(plain) > 0;) {
        address += cursor_varint(&plain);
        g_array_append_val(*out, address);
    }
    if (plain.damaged || (*out)->len == 0 || g_array_index(*out, uint64_t, 0) != 0)
        db_damaged(db, "a debug file");
    return db_check(db, error);
}

bool snapshot_read_debug_block(struct snapshot *snapshot, struct arena *arena, const struct debug_file *file,
                               size_t number, struct cursor *out, GError **error)
{
    struct db *db = &snapshot->db;
    sqlite3_stmt *row = db_query(db, "SELECT data FROM debug_blocks WHERE file_id = ? AND number = ?",
                                 DB_VALUES(DB_INT(file->id), DB_INT(number)));
    struct cursor data = db_next(db, row) ? db_blob(row, 0) : cursor_over(NULL, 0);
    *out = cursor_over(arena_copy(arena, data.at, cursor_size(data)), cursor_size(data));
    return db_check(db, error);
}

static bool tells_more(const struct debug_file *file, const struct debug_file *other)
{
    return file->level != other->level ? file->level > other->level
                                       : file->function_count > other->function_count;
}

static void insert_file(struct db *db, struct arena *arena, const struct debug_file *file,
                        const GArray *blocks)
{
    struct cursor directory = encode_directory(arena, blocks);
    db_run(db,
           "INSERT INTO debug_files (" COLUMNS ", directory, until_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
           DB_VALUES(DB_TEXT(file->build_id), DB_TEXT(file->name), DB_INT(file->level),
                     DB_INT(file->function_count), DB_INT(file->size_bytes), DB_INT(file->stored_ms),
                     DB_INT(file->id), DB_INT(file->code_bias), db_bytes(directory)));
    for (size_t i = 0; i < blocks->len; i++) {
        struct cursor data = g_array_index(blocks, struct block, i).data;
        db_run(db, "INSERT INTO debug_blocks (file_id, number, data) VALUES (?, ?, ?)",
               DB_VALUES(DB_INT(file->id), DB_INT(i), db_bytes(data)));
    }
}

bool store_put_debug_file(struct store *store, struct arena *arena, struct debug_file *file,
                          const GArray *blocks, bool *stored, GError **error)
{
    struct db *db = store_begin(store, true);
    const GArray *found = list_files(db, arena, file->build_id);
    const struct debug_file *old = found->len > 0 ? &g_array_index(found, struct debug_file, 0) : NULL;
    *stored = !old || !tells_more(old, file);
    if (*stored && old)
        drop_sweep_debug_file(db, old->id);
    if (*stored && (!old || old->id != file->id))
        stale_mark_build(db, file->build_id);
    if (*stored)
        insert_file(db, arena, file, blocks);
    else
        *file = *old;
    drop_spare_debug_file(db, file->build_id, span_around(time_now_ms(), STRETCH_MS).until_ms);
    return store_commit(store, error);
}
