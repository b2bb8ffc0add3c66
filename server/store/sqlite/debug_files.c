/* The rows of debug files. */
#include "store/damage.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/drop.h"
#include "store/sqlite/stale.h"
#include "symbols/block.h"

#define COLUMNS "build_id, name, level, function_count, size_bytes, stored_ms, id, code_bias"

static void list_files(struct db *db, struct arena *arena, const char *build_id, GArray *files)
{
    sqlite3_stmt *row =
        build_id ? db_query(db, "SELECT " COLUMNS " FROM debug_files WHERE build_id = ?",
                            DB_VALUES(DB_TEXT(build_id)))
                 : db_query(db, "SELECT " COLUMNS " FROM debug_files ORDER BY name, build_id", NULL);
    while (db_next(db, row)) {
        int level = sqlite3_column_int(row, 2);
        if (level < DEBUG_SYMBOLS || level > DEBUG_DWARF)
            damage_fail(&db->error, "a debug file does not decode");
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
}

void sqlite_list_debug_files(struct snapshot *snapshot, struct arena *arena, const char *build_id,
                             GArray *out)
{
    list_files(sqlite_reader(snapshot), arena, build_id, out);
}

struct cursor sqlite_find_debug_directory(struct snapshot *snapshot, int64_t file_id)
{
    return db_find_blob(sqlite_reader(snapshot), "SELECT directory FROM debug_files WHERE id = ?",
                        DB_VALUES(DB_INT(file_id)));
}

struct cursor sqlite_find_debug_block(struct snapshot *snapshot, int64_t file_id, size_t number)
{
    return db_find_blob(sqlite_reader(snapshot),
                        "SELECT data FROM debug_blocks WHERE file_id = ? AND number = ?",
                        DB_VALUES(DB_INT(file_id), DB_INT(number)));
}

static void insert_file(struct db *db, const struct debug_file *file, struct cursor directory,
                        const GArray *blocks)
{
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

bool sqlite_put_debug_file(struct database *database, struct arena *arena, struct debug_file *file,
                           struct cursor directory, const GArray *blocks, bool *stored, GError **error)
{
    struct db *db = sqlite_begin(database, true);
    GArray *found = arena_array(arena, sizeof(struct debug_file));
    list_files(db, arena, file->build_id, found);
    const struct debug_file *old = found->len > 0 ? &g_array_index(found, struct debug_file, 0) : NULL;
    *stored = !old || !debug_file_is_better(old, file);
    if (*stored && old)
        drop_sweep_debug_file(db, old->id);
    if (*stored && (!old || old->id != file->id))
        stale_mark_build(db, file->build_id);
    if (*stored)
        insert_file(db, file, directory, blocks);
    else
        *file = *old;
    drop_postpone_debug_file(db, file->build_id, span_around(time_now_ms(), DICTIONARY_SPAN_MS).until_ms);
    return sqlite_commit(database, error);
}
