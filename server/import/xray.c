/* After the header comes a block for each thread: its size, number and thread id, and then records. A record
 * is a path from its innermost function, a 0, the calls that ended, and their ticks, callees included. */
#include "import/formats.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/times.h"
#include "import/lines.h"
#include "import/scale.h"
#include "profile/builder.h"

#define VERSION 0x20180424
#define BLOCK_HEADER_BYTES 16

/* A path of one thread. */
struct node {
    amount ticks, callee_ticks;
    uint32_t path; /* The builder's. */
};

struct reader {
    struct builder *builder;
    const uint8_t *start;    /* Of the file itself, after the names. */
    GArray *names;           /* struct slice, from number 1. */
    GArray *frames;          /* 1 + the frame of each of those, or 0 until it is used. */
    struct path_table *tree; /* Its first level is the blocks, and the rest function numbers. */
    GArray *nodes;           /* By the tree's paths. */
    GArray *stack;           /* uint32_t: the numbers of the record that is being read. */
    uint32_t calls;          /* A metric. */
    amount total_ticks;
    size_t wrapped_count;
    GError **error;
};

bool xray_recognise(struct cursor file)
{
    return cursor_starts_with(file, XRAY_MAGIC) || cursor_starts_with(file, XRAY_NAMES_HEADING);
}

static bool read_names(struct reader *reader, struct cursor *file)
{
    if (!cursor_starts_with(*file, XRAY_NAMES_HEADING))
        return FAIL(reader->error, FAILURE_PROFILE,
                    "its functions have only numbers; send it with emberline upload --binary PROGRAM, where "
                    "PROGRAM is the one built with -fxray-instrument");
    struct slice text = {(const char *)file->at + strlen(XRAY_NAMES_HEADING), (const char *)file->end};
    for (struct slice name; slice_size(name = slice_take_field(&text, '\n')) > 0;)
        if (g_array_append_val(reader->names, name)->len > MAX_TRACED_FUNCTIONS)
            return FAIL(reader->error, FAILURE_TOO_LARGE, "there are more functions than the limit of %d",
                        MAX_TRACED_FUNCTIONS);
    g_array_set_size(reader->frames, reader->names->len);
    reader->start = file->at = (const uint8_t *)text.start;
    return true;
}

static bool cut_short(const struct reader *reader, struct cursor file)
{
    return FAIL(reader->error, FAILURE_PROFILE, "the file is cut short at offset %td",
                file.end - reader->start);
}

static bool read_header(struct reader *reader, struct cursor *file, struct import *out)
{
    bool has_magic = slice_is(slice_take_bytes(file, strlen(XRAY_MAGIC)), XRAY_MAGIC);
    uint64_t version = cursor_fixed(file, 8), written_ns = cursor_fixed(file, 8);
    cursor_fixed(file, 8); /* The process id. */
    if (file->damaged)
        return cut_short(reader, *file);
    if (!has_magic || version != VERSION)
        return FAIL(reader->error, FAILURE_PROFILE, "its header is not that of version %#x", VERSION);
    if ((out->has_time = written_ns > 0))
        out->profile.start_ms = (int64_t)(written_ns / NS_PER_MS);
    return true;
}

static struct node *node_at(const struct reader *reader, uint32_t index)
{
    return &g_array_index(reader->nodes, struct node, index);
}

static uint32_t find_frame(struct reader *reader, uint32_t function)
{
    uint32_t *frame = &g_array_index(reader->frames, uint32_t, function - 1);
    if (*frame == 0) {
        struct slice name = g_array_index(reader->names, struct slice, function - 1);
        const char *symbol = builder_text(reader->builder, name.start, slice_size(name));
        *frame = 1 + builder_frame(reader->builder, &(struct frame){.kind = FRAME_COUNTED, .symbol = symbol});
    }
    return *frame - 1;
}

static uint32_t descend(struct reader *reader, uint32_t parent, uint32_t number)
{
    uint32_t index = path_table_intern(reader->tree, parent, number);
    if (index == reader->nodes->len) {
        uint32_t path =
            parent ? builder_path(reader->builder, node_at(reader, parent)->path, find_frame(reader, number))
                   : 0;
        g_array_append_vals(reader->nodes, &(struct node){.path = path}, 1);
    }
    return index;
}

static bool read_stack(struct reader *reader, struct cursor *block)
{
    g_array_set_size(reader->stack, 0);
    for (uint32_t function; (function = cursor_fixed(block, 4)) != 0;) {
        if (function > reader->names->len)
            return FAIL(reader->error, FAILURE_PROFILE,
                        "it has function number %" PRIu32
                        ", but the program has only %u; give --binary the very "
                        "build that ran",
                        function, reader->names->len);
        if (g_array_append_val(reader->stack, function)->len > MAX_DEPTH)
            return FAIL(reader->error, FAILURE_TOO_LARGE, "the stack is deeper than the limit of %d frames",
                        MAX_DEPTH);
    }
    return true;
}

static bool read_record(struct reader *reader, struct cursor *block, uint32_t block_offset)
{
    if (!read_stack(reader, block))
        return false;
    uint64_t calls = cursor_fixed(block, 8), ticks = cursor_fixed(block, 8);
    if (block->damaged || reader->stack->len == 0)
        return FAIL(reader->error, FAILURE_PROFILE, "it is damaged");
    uint32_t index = descend(reader, 0, block_offset);
    for (size_t i = reader->stack->len; i-- > 0;)
        index = descend(reader, index, g_array_index(reader->stack, uint32_t, i));
    builder_add(reader->builder, 0, reader->calls, node_at(reader, index)->path, calls);

    /* After a longjmp, XRay can subtract more than it added. */
    reader->wrapped_count += ticks > INT64_MAX;
    ticks = ticks > INT64_MAX ? 0 : ticks;
    node_at(reader, index)->ticks += ticks;
    reader->total_ticks += ticks;
    if (reader->tree->count > MAX_PATHS)
        return FAIL(reader->error, FAILURE_TOO_LARGE, "there are more call paths than the limit of %d",
                    MAX_PATHS);
    return builder_check(reader->builder, reader->error);
}

static bool read_blocks(struct reader *reader, struct cursor file)
{
    while (file.at < file.end) {
        struct cursor header = file;
        uint32_t offset = file.at - reader->start, size = cursor_fixed(&header, 4);
        if (header.damaged || size > cursor_size(file))
            return cut_short(reader, file);
        if (size < BLOCK_HEADER_BYTES)
            return FAIL(reader->error, FAILURE_PROFILE, "the block at offset %" PRIu32 " is damaged", offset);
        for (struct cursor block = {file.at + BLOCK_HEADER_BYTES, file.at + size, false};
             block.at < block.end;) {
            const uint8_t *record = block.at;
            if (!read_record(reader, &block, offset))
                return FAIL_IN(reader->error, "the record at offset %td: ", record - reader->start);
        }
        file.at += size;
    }
    return reader->nodes->len > 1 || FAIL(reader->error, FAILURE_PROFILE, "it holds no calls");
}

/* A call that was still open has no ticks, and is taken to have lasted as long as its callees. */
static void add_own_ticks(struct reader *reader, uint32_t metric, const struct scale *scale)
{
    for (uint32_t index = reader->nodes->len - 1; index > 0; index--) {
        const struct node *node = node_at(reader, index);
        amount own = MAX(node->ticks - node->callee_ticks, 0);
        node_at(reader, reader->tree->paths[index].parent)->callee_ticks += own + node->callee_ticks;
        builder_add(reader->builder, 0, metric, node->path, scale_apply(scale, own));
    }
}

bool xray_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
               GError **error)
{
    SCOPED_ARENA(scratch);
    struct reader reader = {.builder = builder_create(arena),
                            .names = arena_array(&scratch, sizeof(struct slice)),
                            .frames = arena_array(&scratch, sizeof(uint32_t)),
                            .tree = path_table_create(&scratch),
                            .nodes = g_array_set_size(arena_array(&scratch, sizeof(struct node)), 1),
                            .stack = arena_array(&scratch, sizeof(uint32_t)),
                            .error = error};
    struct scale scale;
    struct hints clock = {
        .metric = hints->rate ? "wall" : NULL, .unit = hints->rate ? NULL : "ticks", .rate = hints->rate};
    if (!scale_from_hints(&clock, &scale, error))
        return false;
    uint32_t time = builder_metric(reader.builder, &scale.metric);
    reader.calls = builder_metric(reader.builder, &(struct metric){.name = "calls", .unit = "count"});
    if (!read_names(&reader, &file) || !read_header(&reader, &file, out) || !read_blocks(&reader, file) ||
        !scale_check(&scale, reader.total_ticks, 0, error))
        return FAIL_IN(error, "XRay profile: ");
    add_own_ticks(&reader, time, &scale);
    if (reader.wrapped_count > 0)
        import_warn(out, arena_printf(arena,
                                      "XRay lost track of the time on %zu of the paths, as after a longjmp; "
                                      "they have only that of their callees",
                                      reader.wrapped_count));
    return builder_finish(reader.builder, &out->profile, error);
}
