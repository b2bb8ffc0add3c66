#include "symbols/index.h"

#include <string.h>

#include "base/blob.h"
#include "base/limits.h"
#include "base/text.h"

bool is_build_id(const char *text)
{
    size_t size = strspn(text, "0123456789abcdef");
    return text[size] == '\0' && size > 0 && size % 2 == 0 && size / 2 <= MAX_NAME_BYTES;
}

void debug_index_write(const struct debug_index *index, GString *out)
{
    blob_put_text(out, index->build_id);
    blob_put_varint(out, index->level);
    blob_put_varint(out, index->function_count);
    blob_put_signed(out, index->code_bias);
    blob_put_text(out, index->warning);
    blob_put_varint(out, index->blocks->len);
    for (size_t i = 0; i < index->blocks->len; i++) {
        struct block block = g_array_index(index->blocks, struct block, i);
        blob_put_varint(out, block.address);
        blob_put_bytes(out, block.data.at, cursor_size(block.data));
    }
}

static bool read_block(struct cursor *in, GArray *blocks)
{
    SCOPED_ARENA(arena);
    struct block block;
    block.address = cursor_varint(in);
    block.data = cursor_bytes(in);
    bool in_order = blocks->len ? block.address > g_array_index(blocks, struct block, blocks->len - 1).address
                                : block.address == 0;
    g_array_append_val(blocks, block);
    return in_order && block_decode(&arena, block.data);
}

bool debug_index_read(struct arena *arena, struct cursor in, struct debug_index *out)
{
    out->build_id = cursor_text(&in);
    out->level = (enum debug_level)cursor_index(&in, DEBUG_DWARF + 1);
    out->function_count = cursor_index(&in, UINT32_MAX);
    out->code_bias = (int64_t)cursor_signed(&in);
    out->warning = text_printable(arena, cursor_text(&in));
    out->blocks = arena_array(arena, sizeof(struct block));
    for (size_t count = cursor_count(&in); count > 0; count--)
        if (!read_block(&in, out->blocks))
            return false;
    return !in.damaged && cursor_size(in) == 0 && is_build_id(out->build_id) && out->level != DEBUG_NONE &&
           out->blocks->len > 0;
}
