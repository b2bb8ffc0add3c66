#include "store/blob.h"

#include <string.h>

#include "profile/limits.h"

#define COMPRESSION_LEVEL 1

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

struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = size > 0 ? bytes : "";
    return (struct cursor){start, start + size, false};
}

unsigned __int128 cursor_wide_varint(struct cursor *cursor)
{
    unsigned __int128 value = 0;
    for (unsigned shift = 0; cursor->at < cursor->end && shift < 128; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (unsigned __int128)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->damaged = true;
    return 0;
}

size_t cursor_count(struct cursor *cursor)
{
    uint64_t count = cursor_varint(cursor);
    return cursor_check(cursor, count, cursor->end - cursor->at + 1);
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

static void free_compressor(void *compressor)
{
    ZSTD_freeCCtx(compressor);
}

static void free_expander(void *expander)
{
    ZSTD_freeDCtx(expander);
}

ZSTD_CCtx *blob_compressor_create(struct arena *arena)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    /* SQLite has no checksums of its own, and a flipped bit must not become a wrong number. */
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    return arena_own(arena, compressor, free_compressor);
}

ZSTD_DCtx *blob_expander_create(struct arena *arena)
{
    return arena_own(arena, ZSTD_createDCtx(), free_expander);
}

void blob_compress(ZSTD_CCtx *compressor, const GString *plain, GString *out)
{
    g_string_set_size(out, ZSTD_compressBound(plain->len));
    size_t size = ZSTD_compress2(compressor, out->str, out->len, plain->str, plain->len);
    if (ZSTD_isError(size)) /* With room for the worst case, that leaves only running out of memory. */
        g_error("cannot compress: %s", ZSTD_getErrorName(size));
    g_string_truncate(out, size);
}

struct cursor blob_expand(ZSTD_DCtx *expander, struct arena *arena, struct cursor frame)
{
    size_t frame_size = frame.end - frame.at;
    unsigned long long size = ZSTD_getFrameContentSize(frame.at, frame_size);
    if (size <= 2 * MAX_DECODED_BYTES) {
        void *plain = arena_alloc(arena, size);
        if (ZSTD_decompressDCtx(expander, plain, size, frame.at, frame_size) == size)
            return cursor_over(plain, size);
    }
    return (struct cursor){frame.end, frame.end, true};
}
