/* The bytes of what is stored: LEB128 numbers and NUL-terminated text, in zstd frames. */
#pragma once

#include "base/arena.h"
#include "base/varint.h"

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

void blob_put_varint(GString *out, uint64_t value);
void blob_put_signed(GString *out, amount value);
void blob_put_text(GString *out, const char *text);
/* Its size, then its bytes. */
void blob_put_bytes(GString *out, const void *bytes, size_t size);

/* The number of things that follow, each of which takes at least a byte. So it is safe to allocate by. */
size_t cursor_count(struct cursor *cursor);
/* The same for items that take so much once decoded. It is damaged if the thread's budget lacks the room.
 */
size_t cursor_count_of(struct cursor *cursor, size_t item_bytes);
const char *cursor_text(struct cursor *cursor);
struct cursor cursor_bytes(struct cursor *cursor);

static inline struct cursor blob_copy(struct arena *arena, struct cursor blob)
{
    return cursor_over(arena_copy(arena, blob.at, cursor_size(blob)), cursor_size(blob));
}

/* Empties the buffer into the arena, with a NUL after it. */
struct cursor blob_take(struct arena *arena, GString *buffer);

/* Columns of numbers have few repeats worth searching for: what shrinks them is entropy coding. */
enum blob_content {
    BLOB_NUMBERS,
    BLOB_TEXT,
};

/* A zstd frame of `plain`, in the arena. */
struct cursor blob_compress(struct arena *arena, const GString *plain, enum blob_content content);

/* What a frame holds, in the arena. The cursor is damaged if the frame is. */
struct cursor blob_expand(struct arena *arena, struct cursor frame);
