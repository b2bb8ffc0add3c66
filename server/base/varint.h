/* LEB128, as in protobuf but up to 128 bits wide, and a cursor that reads it safely. */
#pragma once

#include <stdint.h>

#include "base/amount.h"

#define VARINT_MAX_BYTES 10
#define AMOUNT_MAX_BYTES 19

/* Returns the end of the number. It may also write two bytes after that, so leave the full maximum of room.
 */
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 1 << 21; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    /* Whether a number takes one, two or three bytes is close to random, so that is done without a branch. */
    unsigned second = value >= 1 << 7, third = value >= 1 << 14;
    at[0] = (uint8_t)(value | second << 7);
    at[1] = (uint8_t)(value >> 7 | third << 7);
    at[2] = (uint8_t)(value >> 14);
    return at + 1 + second + third;
}

/* 0, -1, 1, -2 become 0, 1, 2, 3. */
static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

/* Zigzagged in the same way. */
static inline uint8_t *put_signed(uint8_t *at, amount value)
{
    unsigned __int128 rest = (unsigned __int128)value << 1 ^ (unsigned __int128)(value >> 127);
    for (; rest > UINT64_MAX; rest >>= 7)
        *at++ = (uint8_t)(rest | 0x80);
    return put_varint(at, (uint64_t)rest);
}

/* Reading never leaves the bytes. What is missing or out of range reads as 0 or "", and sets `damaged`. */
struct cursor {
    const uint8_t *at, *end;
    bool damaged;
};

struct cursor cursor_over(const void *bytes, size_t size);

static inline unsigned __int128 cursor_any_varint(struct cursor *cursor)
{
    const uint8_t *at = cursor->at;
    if (at < cursor->end && at[0] < 0x80) {
        cursor->at += 1;
        return at[0];
    }
    if (cursor->end - at >= 2 && at[1] < 0x80) {
        cursor->at += 2;
        return (at[0] & 0x7f) | at[1] << 7;
    }
    uint64_t low = 0;
    unsigned shift = 0;
    for (; cursor->at < cursor->end && shift < 63; shift += 7) {
        uint8_t byte = *cursor->at++;
        low |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return low;
    }
    for (unsigned __int128 value = low; cursor->at < cursor->end && shift < 128; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (unsigned __int128)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->damaged = true;
    return 0;
}

static inline amount cursor_signed(struct cursor *cursor)
{
    unsigned __int128 number = cursor_any_varint(cursor);
    return (amount)(number >> 1) ^ -(amount)(number & 1);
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

static inline size_t cursor_size(struct cursor cursor)
{
    return cursor.end - cursor.at;
}

/* Reads numbers until the cursor's end, or until it has `room` of them, and returns how many it has. */
size_t cursor_varints(struct cursor *cursor, uint64_t *out, size_t room);

/* A little-endian number of up to 8 bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size_bytes)
{
    uint64_t value = 0;
    if (cursor_size(*cursor) < size_bytes) {
        cursor->damaged = true;
        return 0;
    }
    for (size_t i = 0; i < size_bytes; i++)
        value |= (uint64_t)cursor->at[i] << 8 * i;
    cursor->at += size_bytes;
    return value;
}

bool cursor_starts_with(struct cursor cursor, const char *text);

/* Whether the bytes are exactly `count` numbers of at most 64 bits. Several times faster than reading them.
 */
bool cursor_holds_varints(struct cursor cursor, size_t count);
