/* A trace is a summary in text, a binary header, and records of one size. A streamed one has the header
 * first, the names of methods and threads among the records, and the summary last. */
#include "import/art_file.h"

#include <inttypes.h>

#include "base/limits.h"
#include "base/text.h"
#include "import/formats.h"

#define MAGIC "SLOW"
#define STREAMED 0xf0
#define ACTION_MASK 3u

/* In a stream, a thread id of 0 is followed by one of these. */
enum opcode {
    OP_METHOD = 1,
    OP_THREAD,
    OP_SUMMARY,
};

struct note {
    uint64_t opcode, thread;
    struct slice text;
};

struct opener {
    struct arena *arena;
    struct art_file *file;
    uint64_t stated_events;
    GError **error;
};

bool art_recognise(struct cursor bytes)
{
    return cursor_starts_with(bytes, "*version\n") || cursor_starts_with(bytes, "*version\r") ||
           (cursor_starts_with(bytes, MAGIC) && cursor_size(bytes) >= 6 && bytes.at[5] == 0);
}

static bool cut_short(const struct opener *opener, const void *end, const char *where)
{
    return FAIL(opener->error, FAILURE_PROFILE, "the file is cut short at offset %td, %s",
                (const uint8_t *)end - opener->file->start, where);
}

static bool bad_line(const struct opener *opener, struct slice line, const char *what)
{
    return FAIL(opener->error, FAILURE_PROFILE, "\"%s\", at offset %td, is not %s",
                text_excerpt(opener->arena, line.start, slice_size(line)),
                line.start - (const char *)opener->file->start, what);
}

static bool check_version(uint64_t version, GError **error)
{
    return (version >= 1 && version <= 3) ||
           FAIL(error, FAILURE_PROFILE, "this is version %" PRIu64 ", and only versions 1 to 3 can be read",
                version);
}

static void name_thread(struct art_file *file, uint16_t thread, struct slice name)
{
    if (thread >= file->thread_names->len)
        g_array_set_size(file->thread_names, thread + 1);
    g_array_index(file->thread_names, struct slice, thread) = name;
}

/* Records have only the low 16 bits of an id. */
static bool read_thread(struct opener *opener, struct slice line)
{
    struct slice name = line;
    uint64_t id;
    if (!slice_to_number(slice_take_field(&name, '\t'), 10, &id))
        return bad_line(opener, line, "a thread's id and name");
    name_thread(opener->file, (uint16_t)id, name);
    return true;
}

static bool read_method(struct opener *opener, struct slice line)
{
    if (slice_size(line) > MAX_SYMBOL_BYTES)
        return FAIL(opener->error, FAILURE_TOO_LARGE, "a name is longer than the limit of %zu MiB",
                    MAX_SYMBOL_BYTES / MIB);
    struct slice rest = line, number = slice_take_field(&rest, '\t');
    number.start += slice_starts_with(number, "0x") ? 2 : 0;
    uint64_t id;
    struct art_method method;
    method.class = slice_take_field(&rest, '\t');
    method.name = slice_take_field(&rest, '\t');
    method.signature = slice_take_field(&rest, '\t');
    if (!slice_to_number(number, 16, &id) || id > UINT32_MAX || slice_size(method.name) == 0)
        return bad_line(opener, line, "a method's id, class and name");
    struct art_file *file = opener->file;
    if (intern(file->method_ids, &(uint32_t){id}, sizeof(uint32_t)) == file->methods->len)
        g_array_append_val(file->methods, method);
    return file->methods->len <= MAX_TRACED_FUNCTIONS ||
           FAIL(opener->error, FAILURE_TOO_LARGE, "there are more methods than the limit of %d",
                MAX_TRACED_FUNCTIONS);
}

static bool read_setting(struct opener *opener, struct slice line)
{
    struct art_file *file = opener->file;
    struct slice value = line, key = slice_take_field(&value, '=');
    uint64_t version;
    if (slice_to_number(line, 10, &version))
        return check_version(version, opener->error);
    if (slice_is(key, "clock")) {
        file->has_clock[ART_CPU] = slice_is(value, "dual") || slice_is(value, "thread-cpu");
        file->has_clock[ART_WALL] =
            slice_is(value, "dual") || slice_is(value, "wall") || slice_is(value, "global");
        return file->has_clock[ART_CPU] || file->has_clock[ART_WALL] ||
               bad_line(opener, line, "a known clock");
    }
    file->overflowed |= slice_is(line, "data-file-overflow=true");
    uint64_t *number = slice_is(key, "elapsed-time-usec")  ? &file->elapsed_us
                       : slice_is(key, "num-method-calls") ? &opener->stated_events
                                                           : NULL;
    return !number || slice_to_number(value, 10, number) || bad_line(opener, line, "a number");
}

/* Leaves what follows the "*end" line. */
static bool read_summary(struct opener *opener, struct slice *text)
{
    bool (*read_line)(struct opener *, struct slice) = read_setting;
    while (slice_has(*text, '\n')) {
        struct slice line = slice_take_field(text, '\n');
        if (slice_is(line, "*end"))
            return true;
        if (slice_is(line, "*threads"))
            read_line = read_thread;
        else if (slice_is(line, "*methods"))
            read_line = read_method;
        else if (!read_line(opener, line))
            return false;
    }
    return cut_short(opener, text->end, "before its *end line");
}

static bool read_header(struct opener *opener, struct cursor bytes)
{
    struct art_file *file = opener->file;
    struct cursor header = bytes;
    bool has_magic = slice_is(slice_take_bytes(&header, strlen(MAGIC)), MAGIC);
    uint64_t version = cursor_fixed(&header, 2), size = cursor_fixed(&header, 2);
    if (!header.damaged && !has_magic)
        return FAIL(opener->error, FAILURE_PROFILE, "there is no \"" MAGIC "\" at offset %td",
                    bytes.at - file->start);
    file->is_streamed = (version & STREAMED) == STREAMED;
    version &= file->is_streamed ? ~(uint64_t)STREAMED : UINT64_MAX;
    if (!header.damaged && !check_version(version, opener->error))
        return false;
    file->start_us = cursor_fixed(&header, 8);
    file->thread_bytes = version == 1 ? 1 : 2;
    file->record_bytes = version == 3 ? cursor_fixed(&header, 2) : file->thread_bytes + 8;
    if (header.damaged || size > cursor_size(bytes))
        return cut_short(opener, bytes.end, "in its binary header");
    file->events = (struct cursor){bytes.at + size, bytes.end, false};
    return (file->events.at >= header.at && file->record_bytes >= file->thread_bytes + 8) ||
           FAIL(opener->error, FAILURE_PROFILE, "the header at offset %td is damaged",
                bytes.at - file->start);
}

/* Takes nothing if a record comes next. */
static bool take_note(const struct art_file *file, struct cursor *stream, struct note *out)
{
    struct cursor rest = *stream;
    if (!file->is_streamed || cursor_fixed(&rest, 2) != 0)
        return false;
    out->opcode = cursor_fixed(&rest, 1);
    out->thread = out->opcode == OP_THREAD ? cursor_fixed(&rest, 2) : 0;
    out->text = slice_take_bytes(&rest, cursor_fixed(&rest, out->opcode == OP_SUMMARY ? 4 : 2));
    *stream = rest;
    return true;
}

static bool read_stream(struct opener *opener)
{
    struct art_file *file = opener->file;
    for (struct cursor stream = file->events;;) {
        const uint8_t *start = stream.at;
        struct note note;
        bool is_note = take_note(file, &stream, &note);
        if (!is_note)
            slice_take_bytes(&stream, file->record_bytes);
        if (stream.damaged)
            return cut_short(opener, stream.end,
                             "before its summary; stop the tracing before copying the file");
        if (!is_note)
            continue;
        if (note.opcode == OP_THREAD) {
            name_thread(file, note.thread, note.text);
        } else if (note.opcode == OP_METHOD) {
            if (!read_method(opener, slice_take_field(&note.text, '\n')))
                return false;
        } else if (note.opcode == OP_SUMMARY && stream.at == stream.end) {
            file->events.end = start;
            return read_summary(opener, &note.text);
        } else {
            return FAIL(opener->error, FAILURE_PROFILE, "the stream is damaged at offset %td",
                        start - file->start);
        }
    }
}

static bool check_record_count(const struct opener *opener)
{
    const struct art_file *file = opener->file;
    size_t size = cursor_size(file->events);
    return (size % file->record_bytes == 0 && size / file->record_bytes >= opener->stated_events) ||
           cut_short(opener, file->events.end, "among its records");
}

static bool check_clocks(const struct art_file *file, GError **error)
{
    size_t count = file->has_clock[ART_CPU] + file->has_clock[ART_WALL];
    if (count == 0)
        return FAIL(error, FAILURE_PROFILE, "its summary has no clock= line");
    return file->record_bytes >= file->thread_bytes + 4 + 4 * count ||
           FAIL(error, FAILURE_PROFILE, "its records have no room for the two clocks that its summary names");
}

bool art_file_open(struct arena *arena, struct cursor bytes, struct art_file *out, GError **error)
{
    *out = (struct art_file){.thread_names = arena_array(arena, sizeof(struct slice)),
                             .method_ids = intern_table_create(arena),
                             .methods = arena_array(arena, sizeof(struct art_method)),
                             .start = bytes.at};
    struct opener opener = {arena, out, 0, error};
    if (cursor_starts_with(bytes, "*version\r"))
        return FAIL(error, FAILURE_PROFILE,
                    "it was copied as text, which damaged it; fetch it with adb pull");
    struct slice rest = {(const char *)bytes.at, (const char *)bytes.end};
    bool has_summary = !cursor_starts_with(bytes, MAGIC);
    if ((has_summary && !read_summary(&opener, &rest)) ||
        !read_header(&opener, (struct cursor){(const uint8_t *)rest.start, bytes.end, false}))
        return false;
    if (!has_summary && !out->is_streamed)
        return FAIL(error, FAILURE_PROFILE, "this is only its .data half; put the .key file before it");
    return (out->is_streamed ? read_stream(&opener) : check_record_count(&opener)) &&
           check_clocks(out, error);
}

bool art_file_next(const struct art_file *file, struct cursor *events, struct art_event *out)
{
    while (events->at < events->end && take_note(file, events, &(struct note){0}))
        continue;
    if (events->at == events->end)
        return false;
    struct cursor record = *events;
    events->at += file->record_bytes;
    out->offset = record.at - file->start;
    out->thread = cursor_fixed(&record, file->thread_bytes);
    uint32_t word = cursor_fixed(&record, 4);
    out->method = word & ~ACTION_MASK;
    out->action = word & ACTION_MASK;
    for (int clock = 0; clock < ART_CLOCKS; clock++)
        out->time_us[clock] = file->has_clock[clock] ? cursor_fixed(&record, 4) : 0;
    return true;
}
