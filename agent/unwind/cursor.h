/* Reads DWARF's numbers from a range of memory. A read that fails gives 0 and sets `has_failed`,
 * as do all later ones, so a parser need check only once. */
#pragma once

#include "base/memory_reader.h"

struct cursor {
    struct memory_reader *reader;
    uintptr_t at, end;
    bool has_failed;
};

static inline bool cursor_has_more(const struct cursor *cursor)
{
    return !cursor->has_failed && cursor->at < cursor->end;
}

/* Little-endian, of 1, 2, 4 or 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t bytes)
{
    bool fits = cursor_has_more(cursor) && cursor->end - cursor->at >= bytes;
    const uint8_t *from = fits ? reader_at(cursor->reader, cursor->at, bytes) : NULL;
    cursor->has_failed = !from;
    cursor->at += bytes;
    uint64_t value = 0;
    for (size_t i = 0; from && i < bytes; i++)
        value |= (uint64_t)from[i] << 8 * i;
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t bytes)
{
    uint64_t value = cursor_unsigned(cursor, bytes);
    return bytes == 1   ? (int8_t)value
           : bytes == 2 ? (int16_t)value
           : bytes == 4 ? (int32_t)value
                        : (int64_t)value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = cursor_unsigned(cursor, 1);
        value |= (byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7) : value;
    }
    cursor->has_failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

/* In two's complement, so that arithmetic on a wrong value wraps. */
static inline uint64_t cursor_sleb(struct cursor *cursor)
{
    return cursor_leb128(cursor, true);
}

/* Steps over the next `bytes`, and returns a cursor for them alone. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t bytes)
{
    cursor->has_failed |= cursor->at > cursor->end || bytes > cursor->end - cursor->at;
    struct cursor part = {cursor->reader, cursor->at, cursor->at + bytes, cursor->has_failed};
    cursor->at += bytes;
    return part;
}
