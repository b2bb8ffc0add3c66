#include "import/formats.h"

#include "base/limits.h"
#include "base/text.h"
#include "import/lines.h"
#include "import/scale.h"
#include "profile/builder.h"

#define MANY_LINES 20

struct reader {
    struct arena *arena;
    struct builder *builder;
    struct lines lines;
    GArray *weights; /* amount, by path. They have AMOUNT_MAX_DECIMALS until the end, as do the next two. */
    amount total, weight_limit;
    GArray *last_stack; /* struct level. Lines are often sorted, and so start as the one before did. */
    size_t stack_lines, two_weight_lines, prose_lines, first_rounded_line;
    bool has_semicolon;
    GError **error;
};

struct level {
    struct slice name;
    uint32_t path;
};

/* A frame's name may start with "#", but not with "# ". */
static bool is_comment(struct slice line)
{
    return *line.start == '#' &&
           (slice_size(line) == 1 || is_blank(line.start[1]) || !is_number(slice_last_word(line)));
}

static bool bad_weight(struct reader *reader, struct slice line, const char *reason)
{
    return FAIL(reader->error, FAILURE_PROFILE, "\"%s\" %s",
                text_excerpt(reader->arena, line.start, slice_size(line)), reason);
}

static bool read_weight(struct reader *reader, struct slice line, amount *value)
{
    struct slice word = slice_last_word(line);
    bool rounded;
    if (!amount_parse(word.start, slice_size(word), value, &rounded)) {
        if (*word.start == '-' && is_number((struct slice){word.start + 1, word.end}))
            return bad_weight(reader, line, "has a negative weight");
        if (g_ascii_isdigit(*word.start) && slice_has(word, ','))
            return bad_weight(reader, line, "has a comma in its weight; write 1234.5, with no separators");
        return bad_weight(reader, line, "does not end in a weight; folded lines look like \"main;parse 12\"");
    }
    if (*value >= reader->weight_limit)
        return bad_weight(reader, line, "has a weight of 2^64 or more");
    if (rounded && *value == 0)
        return bad_weight(reader, line,
                          "has a weight that 9 decimal places would round to 0; scale the weights up");
    if (rounded && !reader->first_rounded_line)
        reader->first_rounded_line = reader->lines.number;
    return true;
}

static uint32_t descend(struct reader *reader, size_t depth, uint32_t parent, struct slice name)
{
    GArray *stack = reader->last_stack;
    if (depth < stack->len) {
        struct level last = g_array_index(stack, struct level, depth);
        if (slice_equals(last.name, name))
            return last.path;
        g_array_set_size(stack, depth);
    }
    uint32_t frame = builder_named_frame(reader->builder, name.start, slice_size(name));
    struct level level = {name, builder_path(reader->builder, parent, frame)};
    g_array_append_val(stack, level);
    return level.path;
}

/* Rust's "[u8; 32]" and Go's "struct { a int; b int }" have a ";" that separates no frames. */
static bool may_be_within_name(const char *semicolon, const char *end)
{
    return semicolon + 1 < end && (semicolon[1] == ' ' || g_ascii_isdigit(semicolon[1]));
}

/* Takes a name up to its first ";", or past those in brackets that do close. Once brackets have been found
 * not to, nothing before *plain_until is searched again. */
static struct slice take_name(struct slice *stack, const char **plain_until)
{
    struct slice name = slice_take_field(stack, ';');
    if (name.end < *plain_until || !may_be_within_name(name.end, stack->end))
        return name;
    const char *at = name.start;
    size_t open = 0;
    for (; at < stack->end && (*at != ';' || (open > 0 && may_be_within_name(at, stack->end))); at++)
        open += (*at == '[' || *at == '{') - (open > 0 && (*at == ']' || *at == '}'));
    *plain_until = at;
    if (open > 0)
        return name;
    stack->start = at + (at < stack->end);
    return (struct slice){name.start, at};
}

/* Some profilers write a sample with no frames as a space and a weight, which gives the empty path. */
static bool read_stack(struct reader *reader, struct slice stack, uint32_t *path)
{
    const char *plain_until = stack.start;
    *path = 0;
    for (size_t depth = 0; stack.start < stack.end;) {
        struct slice name = slice_trim(take_name(&stack, &plain_until));
        if (slice_size(name) == 0)
            continue;
        if (depth == MAX_DEPTH)
            return FAIL(reader->error, FAILURE_TOO_LARGE, "the stack is deeper than the limit of %d frames",
                        MAX_DEPTH);
        *path = descend(reader, depth++, *path, name);
    }
    return builder_check(reader->builder, reader->error);
}

/* Several words, and nothing of the way that a function with blanks in its name is written. */
static bool is_prose(struct slice stack)
{
    return slice_last_word(stack).start > stack.start && !slice_has(stack, '(') && !slice_has(stack, '<');
}

static void note_shape(struct reader *reader, struct slice stack)
{
    struct slice before_weight = slice_last_word(stack);
    reader->stack_lines += slice_size(stack) > 0;
    reader->two_weight_lines += before_weight.start > stack.start && is_number(before_weight);
    reader->has_semicolon = reader->has_semicolon || slice_has(stack, ';');
    reader->prose_lines += !reader->has_semicolon && is_prose(stack);
}

static bool read_line(struct reader *reader, struct slice untrimmed)
{
    struct slice line = slice_trim(untrimmed);
    if (slice_size(line) == 0 || is_comment(line))
        return true;
    struct slice stack = slice_trim((struct slice){line.start, slice_last_word(line).start});
    amount value;
    uint32_t path;
    if (!read_weight(reader, line, &value) || !read_stack(reader, stack, &path))
        return false;
    if (slice_size(stack) == 0 && line.start == untrimmed.start)
        return bad_weight(reader, line, "is a weight with no stack before it");

    note_shape(reader, stack);
    if (path >= reader->weights->len)
        g_array_set_size(reader->weights, path + 1);
    g_array_index(reader->weights, amount, path) += value;
    reader->total += value;
    return true;
}

/* "curl -d @FILE" drops line breaks, and "a;b 1a;c 2" would pass for one stack. */
static bool has_lost_its_line_breaks(struct slice text)
{
    if (slice_has(text, '\n') || slice_has(text, '\r'))
        return false;
    const char *weight = slice_last_word(text).start;
    bool in_number = false;
    for (const char *at = text.start + 1; at < weight; at++) {
        if (in_number && (g_ascii_isalpha(*at) || *at == '_' || *at == '['))
            return true;
        in_number = in_number ? g_ascii_isdigit(*at) || *at == '.' : g_ascii_isdigit(*at) && is_blank(at[-1]);
    }
    return false;
}

/* Other text can have a number at the end of every line too. */
static bool check_shape(const struct reader *reader)
{
    if (reader->stack_lines == 0)
        return FAIL(reader->error, FAILURE_PROFILE,
                    "the file holds no stacks; folded lines look like \"main;parse 12\"");
    if (reader->two_weight_lines == reader->stack_lines)
        return FAIL(
            reader->error, FAILURE_PROFILE,
            "every line ends in two numbers, so this is a two-column diff, not a profile; upload each side "
            "by itself (if the first number is part of a name, join it to the name with \"_\")");
    if (!reader->has_semicolon && 2 * reader->prose_lines > reader->stack_lines)
        return FAIL(reader->error, FAILURE_PROFILE,
                    "the text is not a profile: it has words and numbers but no \";\", and folded "
                    "lines look like \"main;parse 12\" (if the words are one name, put a \";\" after it)");
    return true;
}

/* Drops the decimal places that no weight uses, which is usually all of them. Returns how many are left. */
static unsigned trim_decimals(GArray *weights, unsigned decimals)
{
    amount *values = &g_array_index(weights, amount, 0), divisor = amount_power_of_ten(decimals);
    unsigned used = 0;
    for (size_t i = 0; i < weights->len; i++)
        for (; values[i] && values[i] % divisor != 0; divisor /= 10)
            used++;
    for (size_t i = 0; i < weights->len && divisor > 1; i++)
        values[i] = values[i] ? values[i] / divisor : 0;
    return used;
}

/* Each path is scaled and rounded once, and to as many places as the weights had. */
static void add_weights(const struct reader *reader, struct scale *scale)
{
    unsigned decimals = trim_decimals(reader->weights, AMOUNT_MAX_DECIMALS);
    amount *values = &g_array_index(reader->weights, amount, 0);
    for (size_t path = 0; path < reader->weights->len; path++)
        values[path] = values[path] ? scale_apply(scale, values[path]) : 0;
    scale->metric.decimals = trim_decimals(reader->weights, decimals);
    uint32_t metric = builder_metric(reader->builder, &scale->metric);
    for (uint32_t path = 0; path < reader->weights->len; path++)
        builder_add(reader->builder, 0, metric, path, values[path]);
}

static void add_warnings(const struct reader *reader, const struct metric *metric, struct import *out)
{
    if (reader->first_rounded_line)
        import_warn(out, arena_printf(reader->arena,
                                      "weights were rounded to %d decimal places, first on line %zu",
                                      AMOUNT_MAX_DECIMALS, reader->first_rounded_line));
    if (!reader->has_semicolon && reader->stack_lines >= MANY_LINES)
        import_warn(out, "no line has a \";\", so each stack is one frame; is the file a profile?");
    if ((strcmp(metric->name, "cpu") == 0 || strcmp(metric->name, "wall") == 0) &&
        strcmp(metric->unit, "count") == 0)
        import_warn(out, "the weights were stored as a count; for time, give rate= or unit=");
}

bool folded_recognise(struct cursor file)
{
    return !memchr(file.at, '\0', cursor_size(file));
}

bool folded_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
                 GError **error)
{
    SCOPED_ARENA(scratch);
    struct reader reader = {.arena = arena,
                            .builder = builder_create(arena),
                            .lines = lines_over(file),
                            .weights = arena_array(&scratch, sizeof(amount)),
                            .weight_limit = amount_power_of_ten(AMOUNT_MAX_DECIMALS) << 64,
                            .last_stack = arena_array(&scratch, sizeof(struct level)),
                            .error = error};
    struct scale scale;
    if (!scale_from_hints(hints, &scale, error))
        return false;
    if (has_lost_its_line_breaks(reader.lines.rest))
        return FAIL(error, FAILURE_PROFILE,
                    "the text looks like several lines run together; with curl use --data-binary, not -d "
                    "(if it is one line, end it with a line break)");
    for (struct slice line; lines_next(&reader.lines, &line);)
        if (!read_line(&reader, line))
            return FAIL_IN(error, "folded text, line %zu: ", reader.lines.number);
    if (!check_shape(&reader) || !scale_check(&scale, reader.total, AMOUNT_MAX_DECIMALS, error))
        return false;
    add_weights(&reader, &scale);
    add_warnings(&reader, &scale.metric, out);
    return builder_finish(reader.builder, &out->profile, error);
}
