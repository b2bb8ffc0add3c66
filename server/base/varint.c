#include "base/varint.h"

#include <string.h>

struct cursor cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = size > 0 ? bytes : "";
    return (struct cursor){start, start + size, false};
}

/* The lengths of ids are close to random, so up to four bytes are read without a branch. */
size_t cursor_varints(struct cursor *cursor, uint64_t *out, size_t room)
{
    struct cursor rest = *cursor;
    size_t count = 0;
    for (; count < room && rest.at < rest.end; count++) {
        uint32_t word = UINT32_MAX;
        if (cursor_size(rest) >= sizeof word)
            memcpy(&word, rest.at, sizeof word);
        word = GUINT32_FROM_LE(word);
        uint32_t ends = ~word & 0x80808080;
        if (ends == 0) {
            out[count] = cursor_varint(&rest);
            continue;
        }
        word &= ends ^ (ends - 1);
        out[count] = (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000) | (word >> 3 & 0xfe00000);
        rest.at += __builtin_ctz(ends) / 8 + 1;
    }
    *cursor = rest;
    return count;
}

static bool holds_by_reading(struct cursor cursor, size_t count)
{
    for (; count > 0 && !cursor.damaged; count--)
        cursor_varint(&cursor);
    return !cursor.damaged && cursor.at == cursor.end;
}

bool cursor_starts_with(struct cursor cursor, const char *text)
{
    return cursor_size(cursor) >= strlen(text) && memcmp(cursor.at, text, strlen(text)) == 0;
}

/* A number ends at each byte whose top bit is clear, so these are counted eight at a time. One that is too
 * wide has at least nine other bytes in a row, and so fills an aligned group of four, as few good ones do. */
bool cursor_holds_varints(struct cursor cursor, size_t count)
{
    const uint64_t ones = 0x0101010101010101;
    size_t size = cursor_size(cursor), continued = 0;
    bool suspect = size > 0 && cursor.end[-1] >= 0x80;
    for (size_t i = 0; i < size; i += 8) {
        uint64_t word = 0;
        if (size - i >= 8)
            memcpy(&word, cursor.at + i, 8);
        else
            memcpy(&word, cursor.at + i, size - i);
        uint64_t goes_on = word >> 7 & ones;
        continued += goes_on * ones >> 56;
        suspect |= ((uint32_t)goes_on == (uint32_t)ones) | (goes_on >> 32 == (uint32_t)ones);
    }
    return suspect ? holds_by_reading(cursor, count) : size - continued == count;
}
