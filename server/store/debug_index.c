/* The indexes of debug files. */
#include "store/backend.h"
#include "symbols/block.h"

bool snapshot_list_debug_files(struct snapshot *snapshot, struct arena *arena, const char *build_id,
                               GArray **out, GError **error)
{
    *out = arena_array(arena, sizeof(struct debug_file));
    snapshot->backend->list_debug_files(snapshot, arena, build_id, *out);
    return snapshot_check(snapshot, error);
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
    *out = arena_array(arena, sizeof(uint64_t));
    struct cursor plain = blob_expand(arena, snapshot->backend->find_debug_directory(snapshot, file->id));
    for (uint64_t address = 0; cursor_size(plain) > 0;) {
        address += cursor_varint(&plain);
        g_array_append_val(*out, address);
    }
    if (plain.damaged || (*out)->len == 0 || g_array_index(*out, uint64_t, 0) != 0)
        snapshot_damaged(snapshot, "a debug file");
    return snapshot_check(snapshot, error);
}

bool snapshot_read_debug_block(struct snapshot *snapshot, struct arena *arena, const struct debug_file *file,
                               size_t number, struct cursor *out, GError **error)
{
    *out = blob_copy(arena, snapshot->backend->find_debug_block(snapshot, file->id, number));
    return snapshot_check(snapshot, error);
}

bool debug_file_is_better(const struct debug_file *file, const struct debug_file *other)
{
    return file->level != other->level ? file->level > other->level
                                       : file->function_count > other->function_count;
}

bool store_put_debug_file(struct store *store, struct arena *arena, struct debug_file *file,
                          const GArray *blocks, bool *stored, GError **error)
{
    struct database *database = store_database(store);
    return database->backend->put_debug_file(database, arena, file, encode_directory(arena, blocks), blocks,
                                             stored, error);
}
