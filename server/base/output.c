#include "base/output.h"

#include <string.h>

#include "base/query_budget.h"
#include "base/zstd_frame.h"

#define PIECE_BYTES ((size_t)1 << 20)
/* A text that has not been flushed, and is shorter than this, is not worth compressing. */
#define PLAIN_BYTES (4 * PIECE_BYTES)

/* GLib never gives a string's room back. */
static void shrink(GString *text)
{
    text->allocated_len = text->len + 1;
    text->str = g_realloc(text->str, text->allocated_len);
}

void output_discard(struct output *output)
{
    g_queue_clear_full(&output->pieces, (GDestroyNotify)g_bytes_unref);
    shrink(g_string_truncate(output->text, 0));
    *output = (struct output){output->text, .expanded = output->expanded};
}

struct output *output_create(struct arena *arena)
{
    struct output *output = ARENA_NEW(arena, struct output, 1);
    *output = (struct output){arena_string(arena), .expanded = arena_string(arena)};
    return arena_own(arena, output, (GDestroyNotify)output_discard);
}

static void pack(struct output *output)
{
    GString *text = output->text;
    size_t done = 0;
    for (; text->len - done > PIECE_BYTES; done += PIECE_BYTES) {
        size_t room = ZSTD_compressBound(PIECE_BYTES);
        void *piece = g_malloc(room);
        size_t size =
            ZSTD_compressCCtx(zstd_thread_compressor(), piece, room, text->str + done, PIECE_BYTES, 1);
        if (ZSTD_isError(size))
            g_error("cannot compress: %s", ZSTD_getErrorName(size));
        g_queue_push_tail(&output->pieces, g_bytes_new_take(g_realloc(piece, size), size));
        output->packed_bytes += size;
    }
    output->piece_bytes += done;
    g_string_erase(text, 0, (gssize)done);
}

bool output_flush(struct output *output, GError **error)
{
    if (output->text->len <= PIECE_BYTES)
        return true;
    pack(output);
    return query_budget_check(0, error);
}

void output_finish(struct output *output)
{
    if (output->text->len > PLAIN_BYTES)
        pack(output);
    shrink(output->text);
}

size_t output_length(const struct output *output)
{
    return output->piece_bytes + output->text->len;
}

size_t output_held_bytes(const struct output *output)
{
    return output->packed_bytes + MIN(output->piece_bytes, PIECE_BYTES) + output->text->len;
}

size_t output_read(struct output *output, char *bytes, size_t most)
{
    GString *expanded = output->expanded;
    if (expanded->len == 0 && output->pieces.length > 0) {
        g_autoptr(GBytes) piece = g_queue_pop_head(&output->pieces);
        size_t size =
            ZSTD_decompressDCtx(zstd_thread_expander(), g_string_set_size(expanded, PIECE_BYTES)->str,
                                PIECE_BYTES, g_bytes_get_data(piece, NULL), g_bytes_get_size(piece));
        if (size != PIECE_BYTES)
            g_error("cannot expand: %s", ZSTD_getErrorName(size));
    }
    const GString *from = expanded->len > 0 ? expanded : output->text;
    size_t size = MIN(most, from->len - output->offset);
    memcpy(bytes, from->str + output->offset, size);
    output->offset += size;
    if (from == expanded && output->offset == from->len) {
        g_string_truncate(expanded, 0);
        output->offset = 0;
    }
    return size;
}
