#include "base/blob.h"

#include <string.h>

#include "base/limits.h"
#include "base/query_budget.h"
#include "base/zstd_frame.h"

#define COMPRESSION_LEVEL 1
/* The least search that zstd allows. For both, 0 is the level's own choice. */
#define NUMBERS_HASH_LOG 6
#define NUMBERS_MIN_MATCH 7

void blob_put_varint(GString *out, uint64_t value)
{
    blob_commit(out, put_varint(blob_reserve(out, VARINT_MAX_BYTES), value));
}

void blob_put_signed(GString *out, amount value)
{
    blob_commit(out, put_signed(blob_reserve(out, AMOUNT_MAX_BYTES), value));
}

void blob_put_text(GString *out, const char *text)
{
    g_string_append_len(out, text, (gssize)strlen(text) + 1);
}

void blob_put_bytes(GString *out, const void *bytes, size_t size)
{
    blob_put_varint(out, size);
    g_string_append_len(out, bytes, (gssize)size);
}

size_t cursor_count(struct cursor *cursor)
{
    uint64_t count = cursor_varint(cursor);
    return cursor_check(cursor, count, cursor->end - cursor->at + 1);
}

size_t cursor_count_of(struct cursor *cursor, size_t item_bytes)
{
    size_t count = cursor_count(cursor);
    return cursor_check(cursor, count, query_budget_has_room(count * item_bytes) ? SIZE_MAX : 0);
}

const char *cursor_text(struct cursor *cursor)
{
    const char *text = (const char *)cursor->at;
    const uint8_t *nul = memchr(text, '\0', cursor->end - cursor->at);
    cursor->damaged |= !nul;
    cursor->at = nul ? nul + 1 : cursor->end;
    return nul ? text : "";
}

struct cursor cursor_bytes(struct cursor *cursor)
{
    size_t size = cursor_count(cursor);
    cursor->at += size;
    return cursor_over(cursor->at - size, size);
}

struct cursor blob_take(struct arena *arena, GString *buffer)
{
    struct cursor bytes = cursor_over(arena_copy(arena, buffer->str, buffer->len), buffer->len);
    g_string_truncate(buffer, 0);
    return bytes;
}

struct cursor blob_compress(struct arena *arena, const GString *plain, enum blob_content content)
{
    ZSTD_CCtx *compressor = zstd_thread_compressor();
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, content == BLOB_NUMBERS ? NUMBERS_HASH_LOG : 0);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, content == BLOB_NUMBERS ? NUMBERS_MIN_MATCH : 0);
    /* It also covers the way to the database and back. */
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    size_t capacity = ZSTD_compressBound(plain->len);
    void *frame = arena_alloc(arena, capacity);
    size_t size = ZSTD_compress2(compressor, frame, capacity, plain->str, plain->len);
    if (ZSTD_isError(size)) /* With room for the worst case, that leaves only running out of memory. */
        g_error("cannot compress: %s", ZSTD_getErrorName(size));
    return cursor_over(frame, size);
}

struct cursor blob_expand(struct arena *arena, struct cursor frame)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.at, cursor_size(frame));
    if (size <= 2 * MAX_DECODED_BYTES && query_budget_has_room(size)) {
        void *plain = arena_alloc(arena, size);
        if (ZSTD_decompressDCtx(zstd_thread_expander(), plain, size, frame.at, cursor_size(frame)) == size)
            return cursor_over(plain, size);
    }
    return (struct cursor){frame.end, frame.end, true};
}
