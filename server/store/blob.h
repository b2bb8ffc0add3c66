/* The bytes of what is stored: LEB128 numbers and NUL-terminated text, in zstd frames. */
#pragma once

#include <stdint.h>
#include <zstd.h>

#include "base/amount.h"
#include "base/arena.h"

#define VARINT_MAX_BYTES 10
#define AMOUNT_MAX_BYTES 19

/* Writing goes through a bare pointer, with one capacity check for a whole column:
 *
 *     uint8_t *at = blob_reserve(out, count * VARINT_MAX_BYTES);
 *     for (...) at = put_varint(at, value);
 *     blob_commit(out, at);
 */
static inline uint8_t *blob_reserve(GString *out, size_t size)
{
    size_t used = out->len;
    return (uint8_t *)g_string_set_size(out, used + size)->str + used;
}

static inline void blob_commit(GString *out, const uint8_t *end)
{
    g_string_truncate(out, end - (const uint8_t *)out->str);
}

static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Zigzag: 0, -1, 1, -2 are written as 0, 1, 2, 3. */
static inline uint8_t *put_signed(uint8_t *at, amount value)
{
    unsigned __int128 rest = ((unsigned __int128)value << 1) ^ (unsigned __int128)(value >> 127);
    for (; rest > UINT64_MAX; rest >>= 7)
        *at++ = (uint8_t)(rest | 0x80);
    return put_varint(at, (uint64_t)rest);
}

void blob_put_varint(GString *out, uint64_t value);
void blob_put_signed(GString *out, amount value);
void blob_put_text(GString *out, const char *text);
/* Its size, then its bytes. */
void blob_put_bytes(GString *out, const void *bytes, size_t size);

/* Reading never leaves the blob. What is missing or out of range reads as 0 or "", and sets `damaged`. */
struct cursor {
    const uint8_t *at, *end;
    bool damaged;
};

struct cursor cursor_over(const void *bytes, size_t size);

unsigned __int128 cursor_wide_varint(struct cursor *cursor);

static inline unsigned __int128 cursor_any_varint(struct cursor *cursor)
{
    return cursor->at < cursor->end && *cursor->at < 0x80 ? *cursor->at++ : cursor_wide_varint(cursor);
}

static inline amount cursor_signed(struct cursor *cursor)
{
    unsigned __int128 zigzag = cursor_any_varint(cursor);
    return (amount)(zigzag >> 1) ^ -(amount)(zigzag & 1);
}

/* Passes on a number that is in [0, end). */
static inline uint64_t cursor_check(struct cursor *cursor, unsigned __int128 number, unsigned __int128 end)
{
    cursor->damaged |= number >= end;
    return number < end ? (uint64_t)number : 0;
}

static inline uint64_t cursor_index(struct cursor *cursor, size_t end)
{
    return cursor_check(cursor, cursor_any_varint(cursor), end);
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    return cursor_check(cursor, cursor_any_varint(cursor), (unsigned __int128)1 << 64);
}

/* The number of things that follow, each of which takes at least a byte. So it is safe to allocate by. */
size_t cursor_count(struct cursor *cursor);
const char *cursor_text(struct cursor *cursor);
struct cursor cursor_bytes(struct cursor *cursor);

/* Both contexts live as long as the arena. */
ZSTD_CCtx *blob_compressor_create(struct arena *arena);
ZSTD_DCtx *blob_expander_create(struct arena *arena);

/* Replaces the contents of `out`. */
void blob_compress(ZSTD_CCtx *compressor, const GString *plain, GString *out);
/* Into the arena. The cursor is damaged if the frame is. */
struct cursor blob_expand(ZSTD_DCtx *expander, struct arena *arena, struct cursor frame);
