/* Lines and words of text formats, read in place. */
#pragma once

#include <string.h>

#include "base/varint.h"

struct slice {
    const char *start, *end;
};

static inline size_t slice_size(struct slice slice)
{
    return slice.end - slice.start;
}

static inline bool slice_starts_with(struct slice slice, const char *text)
{
    return slice_size(slice) >= strlen(text) && memcmp(slice.start, text, strlen(text)) == 0;
}

static inline bool slice_ends_with(struct slice slice, const char *text)
{
    return slice_size(slice) >= strlen(text) && memcmp(slice.end - strlen(text), text, strlen(text)) == 0;
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_size(slice) == strlen(text) && slice_starts_with(slice, text);
}

static inline bool slice_equals(struct slice left, struct slice right)
{
    return slice_size(left) == slice_size(right) &&
           (left.start == left.end || memcmp(left.start, right.start, slice_size(left)) == 0);
}

static inline bool slice_has(struct slice slice, char c)
{
    return slice.start < slice.end && memchr(slice.start, c, slice_size(slice));
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline struct slice slice_trim(struct slice slice)
{
    while (slice.start < slice.end && is_blank(*slice.start))
        slice.start++;
    while (slice.start < slice.end && is_blank(slice.end[-1]))
        slice.end--;
    return slice;
}

/* Blanks separate words. With none left, the word is empty. */
struct slice slice_take_word(struct slice *rest);
struct slice slice_last_word(struct slice slice);

/* What comes before the next separator, or else all that is left. */
struct slice slice_take_field(struct slice *rest, char separator);

/* All of it must be digits of that base, which is 10 or 16, and fit. */
bool slice_to_number(struct slice slice, unsigned base, uint64_t *out);

/* Such as "12", "0.5" or "1e-3". */
bool is_number(struct slice word);

/* For text inside binary data. If there is less, it is empty and the cursor is damaged. */
struct slice slice_take_bytes(struct cursor *cursor, size_t size);

struct lines {
    struct slice rest;
    size_t number;       /* Of the line last taken, from 1. */
    bool unterminated;   /* That line has no line break after it. */
    const char *next_lf; /* Or the end. Kept so that text with only CRs is not searched over and over. */
};

struct lines lines_over(struct cursor text);

/* Lines end in LF, CRLF or CR. Any of them may open with a byte-order mark, since files get concatenated. */
bool lines_next(struct lines *lines, struct slice *line);
