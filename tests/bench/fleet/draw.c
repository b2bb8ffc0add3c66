/* Draws samples from a real profile and writes them as a gzipped pprof file, as an SDK would: with only the
 * locations, functions and strings that they use, numbered as they are met. draw.py loads this, mirrors its
 * structs and owns their memory. Python would take longer to make an upload than a server does to store it.
 */
#include <glib.h>
#include <isa-l/igzip_lib.h>
#include <stdint.h>
#include <string.h>

/* Columns. Row i of a table owns the items from X_start[i] up to X_start[i + 1]. */
struct program {
    uint32_t tickets, stacks, locations, functions, strings;
    const uint32_t *ticket_stack;                 /* A ticket is one sample of the real profile. */
    const uint32_t *stack_start, *stack_location; /* Leaf first. */
    const uint32_t *location_address, *location_start, *line_function, *line_number;
    const uint32_t *function_name, *function_file, *function_line;
    const uint32_t *string_start;
    const char *text;
};

struct recipe {
    uint64_t seed, build, period_ns;
    uint32_t samples;
    /* The tickets are cut into equal groups, and these are the running sums of the groups' weights. */
    uint32_t groups;
    const double *weight_sums;
    /* The file's other fields, among which are one mapping and its first strings. */
    const char *head;
    uint32_t head_size, head_strings;
};

/* Numbers rows from 1, in the order in which they are asked for. */
struct numbering {
    uint32_t count;
    uint32_t *number, *row;
};

struct buffer {
    uint8_t *start, *at;
};

enum {
    MAX_FILE = 16 << 20,
    MAX_PART = 1 << 16
};

static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

static struct numbering numbering_create(uint32_t rows)
{
    return (struct numbering){0, g_new0(uint32_t, rows), g_new(uint32_t, rows)};
}

static void numbering_destroy(struct numbering numbering)
{
    g_free(numbering.number);
    g_free(numbering.row);
}

static uint32_t number_of(struct numbering *numbering, uint32_t row)
{
    if (!numbering->number[row]) {
        numbering->row[numbering->count++] = row;
        numbering->number[row] = numbering->count;
    }
    return numbering->number[row];
}

static void put_varint(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out->at++ = (uint8_t)(value | 0x80);
    *out->at++ = (uint8_t)value;
}

static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
    put_varint(out, field << 3);
    put_varint(out, value);
}

static void put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t size)
{
    g_assert((size_t)(out->at - out->start) + size + 32 < MAX_FILE);
    put_varint(out, field << 3 | 2);
    put_varint(out, size);
    memcpy(out->at, bytes, size);
    out->at += size;
}

/* Leaves `part` empty. */
static void put_part(struct buffer *out, unsigned field, struct buffer *part)
{
    put_bytes(out, field, part->start, (size_t)(part->at - part->start));
    part->at = part->start;
}

struct writer {
    const struct program *program;
    const struct recipe *recipe;
    struct numbering stacks, locations, functions, strings;
    struct buffer file, entry, inner;
};

static uint32_t draw_stack(const struct program *program, const struct recipe *recipe, uint32_t sample)
{
    uint64_t bits = mix(mix(recipe->seed) + sample * 0x9e3779b97f4a7c15);
    double point = (double)(bits >> 32) / 0x1p32 * recipe->weight_sums[recipe->groups - 1];
    uint32_t group = 0;
    while (recipe->weight_sums[group] <= point)
        group++;
    double place = (group + (uint32_t)bits / 0x1p32) / recipe->groups;
    return program->ticket_stack[(uint32_t)(place * program->tickets)];
}

static void write_sample(struct writer *writer, uint32_t stack, uint32_t count)
{
    const struct program *program = writer->program;
    for (uint32_t i = program->stack_start[stack]; i < program->stack_start[stack + 1]; i++)
        put_varint(&writer->inner, number_of(&writer->locations, program->stack_location[i]));
    put_part(&writer->entry, 1, &writer->inner);
    put_number(&writer->entry, 2, count * writer->recipe->period_ns);
    put_part(&writer->file, 2, &writer->entry);
}

/* In each build, the lines of one file in twenty have moved. */
static uint32_t line_shift(const struct writer *writer, uint32_t function)
{
    uint64_t bits = mix(writer->recipe->build + writer->program->function_file[function]);
    return bits % 20 ? 0 : 1 + (bits >> 32) % 30;
}

static void write_location(struct writer *writer, uint32_t location)
{
    const struct program *program = writer->program;
    put_number(&writer->entry, 1, writer->locations.number[location]);
    put_number(&writer->entry, 2, 1);
    put_number(&writer->entry, 3, program->location_address[location] + writer->recipe->build % 4096 * 32);
    for (uint32_t i = program->location_start[location]; i < program->location_start[location + 1]; i++) {
        uint32_t function = program->line_function[i];
        put_number(&writer->inner, 1, number_of(&writer->functions, function));
        put_number(&writer->inner, 2, program->line_number[i] + line_shift(writer, function));
        put_part(&writer->entry, 4, &writer->inner);
    }
    put_part(&writer->file, 4, &writer->entry);
}

static uint32_t string_index(struct writer *writer, uint32_t string)
{
    return writer->recipe->head_strings + number_of(&writer->strings, string) - 1;
}

static void write_function(struct writer *writer, uint32_t function)
{
    const struct program *program = writer->program;
    put_number(&writer->entry, 1, writer->functions.number[function]);
    put_number(&writer->entry, 2, string_index(writer, program->function_name[function]));
    put_number(&writer->entry, 3, string_index(writer, program->function_name[function]));
    put_number(&writer->entry, 4, string_index(writer, program->function_file[function]));
    put_number(&writer->entry, 5, program->function_line[function] + line_shift(writer, function));
    put_part(&writer->file, 5, &writer->entry);
}

static void write_file(struct writer *writer, uint32_t *tally)
{
    const struct program *program = writer->program;
    uint32_t *counts = g_new0(uint32_t, writer->recipe->samples + 1);
    for (uint32_t sample = 0; sample < writer->recipe->samples; sample++) {
        uint32_t stack = draw_stack(program, writer->recipe, sample);
        counts[number_of(&writer->stacks, stack)]++;
        tally[stack]++;
    }
    memcpy(writer->file.at, writer->recipe->head, writer->recipe->head_size);
    writer->file.at += writer->recipe->head_size;
    for (uint32_t i = 0; i < writer->stacks.count; i++)
        write_sample(writer, writer->stacks.row[i], counts[i + 1]);
    g_free(counts);
    for (uint32_t i = 0; i < writer->locations.count; i++)
        write_location(writer, writer->locations.row[i]);
    for (uint32_t i = 0; i < writer->functions.count; i++)
        write_function(writer, writer->functions.row[i]);
    for (uint32_t i = 0; i < writer->strings.count; i++) {
        const uint32_t *start = &program->string_start[writer->strings.row[i]];
        put_bytes(&writer->file, 6, program->text + start[0], start[1] - start[0]);
    }
}

static uint32_t gzip(struct buffer file, uint8_t *out, uint32_t capacity)
{
    static uint8_t scratch[ISAL_DEF_LVL1_DEFAULT];
    static struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.level = 1;
    stream.level_buf = scratch;
    stream.level_buf_size = sizeof scratch;
    stream.gzip_flag = IGZIP_GZIP;
    stream.end_of_stream = 1;
    stream.next_in = file.start;
    stream.avail_in = (uint32_t)(file.at - file.start);
    stream.next_out = out;
    stream.avail_out = capacity;
    return isal_deflate_stateless(&stream) == COMP_OK ? stream.total_out : 0;
}

/* Adds each sample to its stack's element of `tally`. Returns the file's size, or 0 if it does not fit.
 * One thread only. */
uint32_t fleet_draw(const struct program *program, const struct recipe *recipe, uint32_t *tally, uint8_t *out,
                    uint32_t capacity);

uint32_t fleet_draw(const struct program *program, const struct recipe *recipe, uint32_t *tally, uint8_t *out,
                    uint32_t capacity)
{
    static uint8_t file[MAX_FILE], entry[MAX_PART], inner[MAX_PART];
    struct writer writer = {
        .program = program,
        .recipe = recipe,
        .stacks = numbering_create(program->stacks),
        .locations = numbering_create(program->locations),
        .functions = numbering_create(program->functions),
        .strings = numbering_create(program->strings),
        .file = {file, file},
        .entry = {entry, entry},
        .inner = {inner, inner},
    };
    write_file(&writer, tally);
    numbering_destroy(writer.stacks);
    numbering_destroy(writer.locations);
    numbering_destroy(writer.functions);
    numbering_destroy(writer.strings);
    return gzip(writer.file, out, capacity);
}
