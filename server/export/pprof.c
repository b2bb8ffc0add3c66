/* profile.proto. Every location has its names and lines and no address, so pprof looks for no binary. */
#include "export/export.h"

#include "base/gzip.h"
#include "base/intern.h"
#include "base/query_budget.h"
#include "export/pprof_scale.h"
#include "profile/pprof_fields.h"

/* The most that a line adds to a location. */
#define LINE_BYTES 14
/* About what is kept for each path while the file is written. */
#define PATH_BYTES 64
#define UNCOMPRESSED_BYTES (256 * 1024)

/* What a merged path is in pprof's terms, where a location is a frame and all that is inlined into it. */
struct stack {
    uint32_t caller;   /* The path without its last location. */
    uint32_t location; /* The id of that, or 0 if no sample holds it. */
    size_t size_bytes; /* Of the ids of all its locations. */
};

struct function_key {
    uint32_t function, file;
};

/* An entry's id is its number in one of the tables, plus 1. */
struct writer {
    const struct merge *merge;
    const int64_t *values;
    struct stack *stacks;
    struct path_table *chains; /* Runs of function lines, each inlined into the one before. */
    struct intern_table *strings, *mappings, *functions, *locations;
    struct source_line *lines; /* By number; filled in as they are used. */
    GString *out, *entry, *part;
    struct isal_zstream *gzip; /* Takes what is in `out`. */
    struct output *output;
};

static size_t varint_size(uint64_t value)
{
    return (g_bit_storage(value) + 6) / 7;
}

static void append_varint(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}

static void put_number(GString *out, unsigned field, uint64_t value)
{
    if (value == 0)
        return;
    append_varint(out, field << 3);
    append_varint(out, value);
}

static void put_bytes(GString *out, unsigned field, const char *bytes, size_t size)
{
    append_varint(out, field << 3 | 2);
    append_varint(out, size);
    g_string_append_len(out, bytes, (gssize)size);
}

/* Empties `message`. */
static void put_message(GString *out, unsigned field, GString *message)
{
    put_bytes(out, field, message->str, message->len);
    g_string_truncate(message, 0);
}

/* Gives ids to the locations that samples hold, and returns how many bytes the two will take, or a few more.
 */
static size_t plan_stacks(struct writer *writer)
{
    SCOPED_ARENA(scratch);
    const struct path *paths = writer->merge->paths->paths;
    uint32_t count = writer->merge->paths->count;
    uint32_t *chain = ARENA_NEW(&scratch, uint32_t, count), *length = ARENA_NEW(&scratch, uint32_t, count);
    for (uint32_t path = 1; path < count; path++) {
        uint32_t parent = paths[path].parent;
        uint32_t outer = merge_function_line(writer->merge, paths[path].frame).inlined ? parent : 0;
        chain[path] = path_table_intern(writer->chains, chain[outer], paths[path].frame);
        length[path] = length[outer] + 1;
        writer->stacks[path].caller = outer ? writer->stacks[outer].caller : parent;
    }
    bool *is_called = ARENA_NEW(&scratch, bool, count);
    for (uint32_t path = count - 1; path > 0; path--)
        is_called[writer->stacks[path].caller] |= is_called[path] || writer->values[path] != 0;

    size_t size_bytes = 0;
    for (uint32_t path = 1; path < count; path++) {
        struct stack *stack = &writer->stacks[path];
        if (!is_called[path] && writer->values[path] == 0)
            continue;
        uint32_t known = intern_count(writer->locations);
        stack->location = intern(writer->locations, &chain[path], sizeof *chain) + 1;
        stack->size_bytes = writer->stacks[stack->caller].size_bytes + varint_size(stack->location);
        size_bytes += stack->location > known ? (size_t)length[path] * LINE_BYTES : 0;
        size_bytes += writer->values[path] != 0 ? stack->size_bytes : 0;
    }
    return size_bytes;
}

/* Before each entry. False once the query has run out of its budget. */
static bool make_room(struct writer *writer)
{
    if (writer->out->len < UNCOMPRESSED_BYTES)
        return true;
    gzip_compress(writer->gzip, writer->out, false, writer->output->text);
    return output_flush(writer->output, NULL) && query_budget_has_room(0);
}

static void write_sample(struct writer *writer, uint32_t path)
{
    for (uint32_t at = path; at != 0; at = writer->stacks[at].caller)
        append_varint(writer->part, writer->stacks[at].location);
    put_message(writer->entry, 1, writer->part);
    put_number(writer->entry, 2, writer->values[path]);
    put_message(writer->out, SAMPLE, writer->entry);
}

static void write_line(struct writer *writer, struct function_line function_line)
{
    struct source_line *at = &writer->lines[function_line.line];
    if (!at->file)
        *at = frames_line(writer->merge->frames, function_line.line);
    struct function_key key = {function_line.function, intern_text(writer->strings, at->file)};
    put_number(writer->part, 1, intern(writer->functions, &key, sizeof key) + 1);
    put_number(writer->part, 2, at->line);
    put_message(writer->entry, 4, writer->part);
}

static void write_location(struct writer *writer, uint32_t index)
{
    struct function_line function_line = {0};
    put_number(writer->entry, 1, index + 1);
    for (uint32_t chain = INTERN_AS(writer->locations, uint32_t, index); chain != 0;) {
        struct path link = writer->chains->paths[chain];
        function_line = merge_function_line(writer->merge, link.frame);
        write_line(writer, function_line);
        chain = link.parent;
    }
    const char *module = function_module(writer->merge->functions, function_line.function);
    put_number(writer->entry, 2, intern_text(writer->mappings, module) + 1);
    put_message(writer->out, LOCATION, writer->entry);
}

/* With no system name, pprof leaves the name as it is. It would otherwise merge overloads. */
static void write_function(struct writer *writer, uint32_t index)
{
    struct function_key key = INTERN_AS(writer->functions, struct function_key, index);
    const char *name = function_name(writer->merge->functions, key.function);
    put_number(writer->entry, 1, index + 1);
    put_number(writer->entry, 2, intern_text(writer->strings, name));
    put_number(writer->entry, 4, key.file);
    put_message(writer->out, FUNCTION, writer->entry);
}

static void write_mapping(struct writer *writer, uint32_t index)
{
    enum {
        HAS_FUNCTIONS = 7,
        HAS_INLINE_FRAMES = 10
    };
    put_number(writer->entry, 1, index + 1);
    put_number(writer->entry, 5, intern_text(writer->strings, intern_get(writer->mappings, index).bytes));
    for (unsigned flag = HAS_FUNCTIONS; flag <= HAS_INLINE_FRAMES; flag++)
        put_number(writer->entry, flag, true);
    put_message(writer->out, MAPPING, writer->entry);
}

static void write_header(struct writer *writer, const struct subject *subject, struct pprof_values values)
{
    put_number(writer->entry, 1, intern_text(writer->strings, subject->metric));
    put_number(writer->entry, 2, intern_text(writer->strings, values.unit));
    put_message(writer->out, SAMPLE_TYPE, writer->entry);
    put_number(writer->out, COMMENT, intern_text(writer->strings, subject->title));
    if (subject->is_partial)
        put_number(writer->out, COMMENT, intern_text(writer->strings, subject->summary));
    if (values.note)
        put_number(writer->out, COMMENT, intern_text(writer->strings, values.note));

    /* Nanoseconds in 64 bits end in 2262. */
    if (subject->period.from_ns >= 0 && subject->period.until_ns <= INT64_MAX) {
        put_number(writer->out, TIME_NS, subject->period.from_ns);
        put_number(writer->out, DURATION_NS, subject->period.until_ns - subject->period.from_ns);
    }
}

/* Each kind of entry adds to the tables of those after it. */
static void write_entries(struct writer *writer)
{
    for (uint32_t path = 1; path < writer->merge->paths->count && make_room(writer); path++)
        if (writer->values[path] != 0)
            write_sample(writer, path);
    for (uint32_t i = 0; i < intern_count(writer->locations) && make_room(writer); i++)
        write_location(writer, i);
    for (uint32_t i = 0; i < intern_count(writer->functions) && make_room(writer); i++)
        write_function(writer, i);
    for (uint32_t i = 0; i < intern_count(writer->mappings) && make_room(writer); i++)
        write_mapping(writer, i);
    for (uint32_t i = 0; i < intern_count(writer->strings) && make_room(writer); i++)
        put_bytes(writer->out, STRING, intern_get(writer->strings, i).bytes,
                  intern_get(writer->strings, i).size);
}

bool pprof_write(const struct subject *subject, const struct merge *merge, struct output *output,
                 GError **error)
{
    SCOPED_ARENA(arena);
    struct pprof_values values;
    if (!query_budget_check(merge->paths->count * PATH_BYTES, error) ||
        !pprof_scale(&arena, subject, merge, &values, error))
        return false;
    struct writer writer = {.merge = merge,
                            .values = values.by_path,
                            .stacks = ARENA_NEW(&arena, struct stack, merge->paths->count),
                            .chains = path_table_create(&arena),
                            .strings = intern_table_create(&arena),
                            .mappings = intern_table_create(&arena),
                            .functions = intern_table_create(&arena),
                            .locations = intern_table_create(&arena),
                            .lines = ARENA_NEW(&arena, struct source_line, frames_line_count(merge->frames)),
                            .out = arena_string(&arena),
                            .entry = arena_string(&arena),
                            .part = arena_string(&arena),
                            .gzip = gzip_begin(&arena),
                            .output = output};
    if (!export_check_size(plan_stacks(&writer), error))
        return false;
    intern_text(writer.strings, "");
    /* pprof takes the first mapping for the program, and a selection may have many. */
    intern_text(writer.mappings, "");
    writer.lines[0].file = "";
    write_header(&writer, subject, values);
    write_entries(&writer);
    gzip_compress(writer.gzip, writer.out, true, output->text);
    return query_budget_check(0, error);
}
