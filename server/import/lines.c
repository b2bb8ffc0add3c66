#include "import/lines.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The end, if it is not there. */
static const char *find(struct slice slice, char c)
{
    const char *found = memchr(slice.start, c, slice_size(slice));
    return found ? found : slice.end;
}

struct slice slice_take_word(struct slice *rest)
{
    const char *start = rest->start;
    while (start < rest->end && is_blank(*start))
        start++;
    const char *end = start;
    while (end < rest->end && !is_blank(*end))
        end++;
    rest->start = end;
    return (struct slice){start, end};
}

struct slice slice_last_word(struct slice slice)
{
    slice = slice_trim(slice);
    const char *start = slice.end;
    while (start > slice.start && !is_blank(start[-1]))
        start--;
    return (struct slice){start, slice.end};
}

struct slice slice_take_field(struct slice *rest, char separator)
{
    struct slice field = {rest->start, find(*rest, separator)};
    rest->start = field.end + (field.end < rest->end);
    return field;
}

bool slice_to_number(struct slice slice, unsigned base, uint64_t *out)
{
    uint64_t number = 0;
    for (const char *at = slice.start; at < slice.end; at++) {
        unsigned digit = g_ascii_isdigit(*at)    ? *at - '0'
                         : g_ascii_isxdigit(*at) ? (*at | 0x20) - 'a' + 10
                                                 : 16;
        if (digit >= base || __builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    }
    *out = number;
    return slice.start < slice.end;
}

bool is_number(struct slice word)
{
    amount value;
    bool rounded;
    return amount_parse(word.start, slice_size(word), &value, &rounded);
}

struct slice slice_take_bytes(struct cursor *cursor, size_t size)
{
    const char *start = (const char *)cursor->at;
    size = cursor_check(cursor, size, cursor_size(*cursor) + 1);
    cursor->at += size;
    return (struct slice){start, start + size};
}

struct lines lines_over(struct cursor text)
{
    struct slice all = {(const char *)text.at, (const char *)text.end};
    return (struct lines){.rest = all, .next_lf = find(all, '\n')};
}

bool lines_next(struct lines *lines, struct slice *line)
{
    struct slice *rest = &lines->rest;
    if (rest->start == rest->end)
        return false;
    if (lines->next_lf < rest->start)
        lines->next_lf = find(*rest, '\n');
    *line = (struct slice){rest->start, find((struct slice){rest->start, lines->next_lf}, '\r')};
    lines->number++;
    lines->unterminated = line->end == rest->end;
    rest->start = line->end;
    rest->start += slice_starts_with(*rest, "\r\n") ? 2 : !lines->unterminated;
    if (slice_starts_with(*line, BYTE_ORDER_MARK))
        line->start += strlen(BYTE_ORDER_MARK);
    return true;
}
