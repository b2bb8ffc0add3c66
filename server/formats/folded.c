#include "formats/folded.h"

#include <string.h>

#include "base/intern.h"
#include "base/text.h"
#include "profile/limits.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct slice {
    const char *start, *end;
};

struct reader {
    struct arena *arena;
    struct intern_table *names;
    struct path_table *paths;
    GArray *row_paths, *row_values; /* The values have AMOUNT_MAX_DECIMALS until the end. */
    size_t line;
    size_t stack_lines, two_weight_lines, first_rounded_line;
    GError **error;
};

static size_t length(struct slice slice)
{
    return slice.end - slice.start;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static struct slice trim(struct slice slice)
{
    while (slice.start < slice.end && is_blank(*slice.start))
        slice.start++;
    while (slice.start < slice.end && is_blank(slice.end[-1]))
        slice.end--;
    return slice;
}

static struct slice last_word(struct slice slice)
{
    const char *start = slice.end;
    while (start > slice.start && !is_blank(start[-1]))
        start--;
    return (struct slice){start, slice.end};
}

static bool is_number(struct slice word)
{
    amount value;
    bool rounded;
    return amount_parse(word.start, length(word), &value, &rounded);
}

/* Lines end in LF, CRLF or CR. Any of them may open with a byte-order mark, since files get concatenated. */
static struct slice take_line(struct slice *rest)
{
    struct slice line = {rest->start, rest->start};
    while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
        line.end++;
    bool crlf = rest->end - line.end >= 2 && memcmp(line.end, "\r\n", 2) == 0;
    rest->start = line.end + (line.end < rest->end) + crlf;
    if (length(line) >= 3 && memcmp(line.start, BYTE_ORDER_MARK, 3) == 0)
        line.start += 3;
    return line;
}

/* A frame's name may start with "#", but not with "# ". */
static bool is_comment(struct slice line)
{
    return *line.start == '#' &&
           (length(line) == 1 || is_blank(line.start[1]) || !is_number(last_word(line)));
}

static bool bad_weight(struct reader *reader, struct slice line, const char *reason)
{
    return FAIL(reader->error, FAILURE_PROFILE, "\"%s\" %s",
                text_excerpt(reader->arena, line.start, length(line)), reason);
}

static bool read_weight(struct reader *reader, struct slice line, amount *value)
{
    struct slice word = last_word(line);
    bool rounded;
    if (!amount_parse(word.start, length(word), value, &rounded)) {
        if (*word.start == '-' && is_number((struct slice){word.start + 1, word.end}))
            return bad_weight(reader, line, "has a negative weight");
        if (g_ascii_isdigit(*word.start) && memchr(word.start, ',', length(word)))
            return bad_weight(reader, line, "has a comma in its weight; write 1234.5, with no separators");
        return bad_weight(reader, line, "does not end in a weight; folded lines look like \"main;parse 12\"");
    }
    if (*value / amount_power_of_ten(AMOUNT_MAX_DECIMALS) > UINT64_MAX)
        return bad_weight(reader, line, "has a weight of 2^64 or more");
    if (rounded && *value == 0)
        return bad_weight(reader, line,
                          "has a weight that 9 decimal places would round to 0; scale the weights up");
    if (rounded && !reader->first_rounded_line)
        reader->first_rounded_line = reader->line;
    return true;
}

static bool read_stack(struct reader *reader, struct slice stack, uint32_t *path)
{
    *path = 0;
    for (size_t depth = 0; stack.start < stack.end;) {
        const char *semicolon = memchr(stack.start, ';', length(stack));
        struct slice name = trim((struct slice){stack.start, semicolon ? semicolon : stack.end});
        stack.start = semicolon ? semicolon + 1 : stack.end;
        if (length(name) == 0)
            continue;
        if (++depth > MAX_DEPTH)
            return FAIL(reader->error, FAILURE_TOO_LARGE, "the stack is deeper than the limit of %d frames",
                        MAX_DEPTH);
        if (length(name) > MAX_SYMBOL_BYTES)
            return FAIL(reader->error, FAILURE_TOO_LARGE, "a name is longer than the limit of %zu MiB",
                        MAX_SYMBOL_BYTES / MIB);
        *path = path_table_intern(reader->paths, *path, intern(reader->names, name.start, length(name)));
    }
    /* Some profilers write a sample with no frames as a space and a weight. */
    if (*path == 0)
        *path = path_table_intern(reader->paths, 0, intern_text(reader->names, "[unknown]"));
    return reader->paths->count <= MAX_PATHS ||
           FAIL(reader->error, FAILURE_TOO_LARGE, "there are more call paths than the limit of %d",
                MAX_PATHS);
}

static bool read_line(struct reader *reader, struct slice untrimmed)
{
    struct slice line = trim(untrimmed);
    if (length(line) == 0 || is_comment(line))
        return true;
    struct slice stack = trim((struct slice){line.start, last_word(line).start});
    amount value;
    uint32_t path;
    if (!read_weight(reader, line, &value) || !read_stack(reader, stack, &path))
        return false;
    if (length(stack) == 0 && line.start == untrimmed.start)
        return bad_weight(reader, line, "is a weight with no stack before it");

    struct slice before_weight = last_word(stack);
    reader->stack_lines += length(stack) > 0;
    reader->two_weight_lines += before_weight.start > stack.start && is_number(before_weight);
    g_array_append_val(reader->row_paths, path);
    g_array_append_val(reader->row_values, value);
    return true;
}

/* "curl -d @FILE" drops line breaks, and "a;b 1a;c 2" would pass for one stack. */
static bool has_lost_its_line_breaks(struct slice text)
{
    if (memchr(text.start, '\n', length(text)) || memchr(text.start, '\r', length(text)))
        return false;
    const char *weight = last_word(trim(text)).start;
    bool in_number = false;
    for (const char *at = text.start + 1; at < weight; at++) {
        if (in_number && (g_ascii_isalpha(*at) || *at == '_' || *at == '['))
            return true;
        in_number = in_number ? g_ascii_isdigit(*at) || *at == '.' : g_ascii_isdigit(*at) && is_blank(at[-1]);
    }
    return false;
}

static const struct stacks *build_stacks(const struct reader *reader)
{
    size_t count = intern_count(reader->names);
    struct frame *frames = ARENA_NEW(reader->arena, struct frame, count);
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct frame){.kind = FRAME_CODE, .symbol = intern_get(reader->names, i).bytes};
    struct stacks *stacks = ARENA_NEW(reader->arena, struct stacks, 1);
    *stacks = (struct stacks){.frame_count = count,
                              .frames = frames,
                              .path_count = reader->paths->count,
                              .paths = reader->paths->paths};
    return stacks;
}

/* Keeps as many decimal places as the weights use, which is usually none. */
static const struct metric *build_metric(const struct reader *reader)
{
    struct metric *metric = ARENA_NEW(reader->arena, struct metric, 1);
    amount *values = &g_array_index(reader->row_values, amount, 0);
    *metric = (struct metric){.name = "samples",
                              .unit = "count",
                              .count = reader->row_values->len,
                              .path = &g_array_index(reader->row_paths, uint32_t, 0),
                              .value = values};
    amount divisor = amount_power_of_ten(AMOUNT_MAX_DECIMALS);
    for (size_t i = 0; i < metric->count; i++)
        for (; values[i] % divisor != 0; divisor /= 10)
            metric->decimals++;
    for (size_t i = 0; i < metric->count; i++)
        metric->total += values[i] /= divisor;
    return metric;
}

bool folded_recognise(struct cursor file)
{
    return !memchr(file.at, '\0', cursor_size(file));
}

bool folded_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *import,
                 GError **error)
{
    (void)hints;
    const char *text = (const char *)file.at;
    size_t size = cursor_size(file);
    struct profile *out = &import->profile;
    struct reader reader = {.arena = arena,
                            .names = intern_table_create(arena),
                            .paths = path_table_create(arena),
                            .row_paths = arena_array(arena, sizeof(uint32_t)),
                            .row_values = arena_array(arena, sizeof(amount)),
                            .error = error};
    if (has_lost_its_line_breaks((struct slice){text, text + size}))
        return FAIL(error, FAILURE_PROFILE,
                    "the text looks like several lines run together; with curl use --data-binary, not -d "
                    "(if it is one line, end it with a line break)");
    for (struct slice rest = {text, text + size}; rest.start < rest.end;) {
        reader.line++;
        if (!read_line(&reader, take_line(&rest)))
            return FAIL_IN(error, "folded text, line %zu: ", reader.line);
    }
    if (reader.stack_lines == 0)
        return FAIL(error, FAILURE_PROFILE,
                    "the file holds no stacks; folded lines look like \"main;parse 12\"");
    if (reader.two_weight_lines == reader.stack_lines)
        return FAIL(
            error, FAILURE_PROFILE,
            "every line ends in two numbers, so this is a two-column diff, not a profile; upload each side "
            "by itself (if the first number is part of a name, join it to the name with \"_\")");
    if (reader.first_rounded_line)
        import_warn(import,
                    arena_printf(arena, "weights were rounded to %d decimal places, first on line %zu",
                                 AMOUNT_MAX_DECIMALS, reader.first_rounded_line));

    out->stacks = build_stacks(&reader);
    out->series_count = 1;
    out->series = ARENA_NEW(arena, struct series, 1);
    *out->series = (struct series){.metric_count = 1, .metrics = build_metric(&reader)};
    return true;
}
