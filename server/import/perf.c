#include "import/formats.h"

#include <xxhash.h>

#include "base/limits.h"
#include "base/text.h"
#include "import/perf_line.h"
#include "import/scale.h"
#include "profile/builder.h"

#define LINES_TO_TRY 8
#define MAX_CACHE_SLOTS 8192
#define BYTES_PER_CACHE_SLOT 32

struct event {
    struct slice spelling;
    bool has_period;
    amount factor; /* What a period, or else a sample, is worth. */
};

struct frame_text {
    struct slice frame, source;
};

/* The same few lines make up most of a file, so each is looked up before it is taken apart. */
struct cache_slot {
    struct frame_text text;
    uint32_t frame;
};

struct reader {
    struct arena *scratch;
    struct builder *builder;
    const struct hints *hints;
    struct lines lines;
    struct cache_slot *cache;
    size_t cache_slots;
    struct event *events; /* By metric. */
    size_t event_count;

    /* The sample that is being read. It ends where the next starts, since blank lines come and go. */
    struct perf_header header;
    GArray *stack; /* struct frame_text, from the innermost. */
    uint32_t metric;
    bool has_own_frame; /* The stack is only the frame in the header, which a real one replaces. */

    bool has_modules, has_lost_samples;
    uint64_t first_ns, last_ns;
    GError **error;
};

static bool is_comment(struct slice line)
{
    return slice_size(line) == 0 ||
           (*line.start == '#' && (slice_size(line) == 1 || is_blank(line.start[1]) ||
                                   !perf_line_header(line, &(struct perf_header){0})));
}

bool perf_recognise(struct cursor file)
{
    struct lines lines = lines_over(file);
    struct slice untrimmed;
    for (int tried = 0; tried < LINES_TO_TRY && lines_next(&lines, &untrimmed);) {
        struct slice line = slice_trim(untrimmed);
        if (is_comment(line))
            continue;
        tried++;
        /* A folded line ends in a number, and its names can look like anything. */
        struct perf_header header;
        bool may_be_folded = g_ascii_isdigit(line.end[-1]) && is_number(slice_last_word(line));
        if (perf_line_header(line, &header) ? !may_be_folded || (header.has_time && !slice_has(line, ';'))
                                            : !may_be_folded && perf_line_is_aligned_frame(untrimmed))
            return true;
    }
    return false;
}

static const char *keep(struct reader *reader, struct slice text)
{
    return builder_text(reader->builder, text.start, slice_size(text));
}

/* Code with no symbol is named after its module, as in "[libc.so.6]". */
static uint32_t unknown_frame(struct reader *reader, struct slice module)
{
    const char *slash = memrchr(module.start, '/', slice_size(module));
    const char *name = keep(reader, (struct slice){slash ? slash + 1 : module.start, module.end});
    g_autofree char *bracketed = g_strdup_printf("[%s]", *name ? name : "unknown");
    return builder_marker(reader->builder, *name == '[' ? name : bracketed);
}

static uint32_t read_frame(struct reader *reader, struct frame_text text)
{
    struct perf_frame line = {0};
    struct perf_source source = {0};
    perf_line_frame(text.frame, &line);
    if (slice_size(text.source) > 0)
        perf_line_source(text.source, &source);
    if (slice_is(line.symbol, "[unknown]"))
        return unknown_frame(reader, line.module);

    struct frame frame = {.kind = FRAME_CODE,
                          .symbol = keep(reader, line.symbol),
                          .offset = slice_size(line.symbol) > 0 ? 0 : line.address,
                          .file = source.line ? keep(reader, source.file) : NULL,
                          .line = source.line,
                          .inlined = line.inlined || source.inlined};
    if (slice_size(line.module) > 0 && !slice_is(line.module, "[unknown]"))
        frame.module = builder_module(reader->builder, &(struct module){.path = keep(reader, line.module)});
    return builder_frame(reader->builder, &frame);
}

static uint32_t find_frame(struct reader *reader, struct frame_text text)
{
    struct cache_slot *slot =
        &reader->cache[XXH3_64bits(text.frame.start, slice_size(text.frame)) % reader->cache_slots];
    if (!slice_equals(slot->text.frame, text.frame) || !slice_equals(slot->text.source, text.source))
        *slot = (struct cache_slot){text, read_frame(reader, text)};
    return slot->frame;
}

static bool finish_sample(struct reader *reader)
{
    if (reader->event_count == 0)
        return true;
    struct builder *builder = reader->builder;
    uint32_t path = 0;
    if (slice_size(reader->header.command) > 0)
        path = builder_path(builder, 0, builder_marker(builder, keep(reader, reader->header.command)));
    for (size_t i = reader->stack->len; i-- > 0;)
        path = builder_path(builder, path,
                            find_frame(reader, g_array_index(reader->stack, struct frame_text, i)));
    amount weight = reader->header.has_period ? reader->header.period : 1;
    builder_add(builder, 0, reader->metric, path, weight * reader->events[reader->metric].factor);
    g_array_set_size(reader->stack, 0);
    return builder_check(builder, reader->error);
}

static const char *shown(struct reader *reader, struct slice text)
{
    return text_excerpt(reader->scratch, text.start, slice_size(text));
}

/* Samples of unknown period have a unit of their own, so that they are never added to counts of events. */
static bool add_event(struct reader *reader, const struct perf_header *header)
{
    const struct hints *hints = reader->hints;
    if (reader->event_count > 0 && (hints->metric || hints->rate))
        return FAIL(reader->error, FAILURE_PARAMETER,
                    "metric= and rate= are for a file with one event, and %s is a second",
                    shown(reader, header->event));
    if (hints->rate && header->has_period)
        return FAIL(reader->error, FAILURE_PARAMETER, "the samples have periods, so leave rate= out");
    for (const char *at = header->event.start; at < header->event.end; at++)
        if (!g_ascii_isgraph(*at))
            return FAIL(reader->error, FAILURE_PROFILE, "\"%s\" is not the name of an event",
                        shown(reader, header->event));
    struct scale scale;
    if (!scale_from_hints(hints, &scale, reader->error))
        return false;
    if (!hints->rate)
        scale.metric.unit = header->has_period && perf_event_is_clock(header->event)        ? "ns"
                            : header->has_period || perf_event_is_tracepoint(header->event) ? "count"
                                                                                            : "samples";
    if (!hints->rate && !hints->metric)
        scale.metric.name = keep(reader, header->event);
    reader->metric = builder_metric(reader->builder, &scale.metric);
    if (!builder_check(reader->builder, reader->error))
        return false;
    reader->events[reader->metric] =
        (struct event){header->event, header->has_period, scale_apply(&scale, 1)};
    reader->event_count++;
    return true;
}

static bool choose_event(struct reader *reader, const struct perf_header *header)
{
    for (reader->metric = 0; reader->metric < reader->event_count; reader->metric++) {
        const struct event *event = &reader->events[reader->metric];
        if (slice_equals(event->spelling, header->event))
            return event->has_period == header->has_period ||
                   FAIL(reader->error, FAILURE_PROFILE,
                        "some samples of %s have a period and some do not; upload each run by itself",
                        shown(reader, header->event));
    }
    return add_event(reader, header);
}

static bool not_understood(struct reader *reader, struct slice line)
{
    if (reader->lines.unterminated)
        return FAIL(reader->error, FAILURE_PROFILE, "the file is cut short at \"%s\"", shown(reader, line));
    return FAIL(reader->error, FAILURE_PROFILE,
                "\"%s\" is neither the start of a sample nor a frame of one; if perf script was given -F, "
                "include comm, tid and event",
                shown(reader, line));
}

static bool has_module(struct slice text)
{
    struct perf_frame frame;
    return perf_line_frame(text, &frame) && (slice_size(frame.module) > 0 || frame.inlined);
}

/* A last line may have lost only its line break. Then its frame has a module, like the others. */
static bool is_cut_short(struct reader *reader, struct slice frame)
{
    reader->has_modules = reader->has_modules || has_module(frame);
    return reader->lines.unterminated && reader->has_modules && !has_module(frame);
}

static bool start_sample(struct reader *reader, struct slice line, const struct perf_header *header)
{
    struct frame_text own = {.frame = perf_line_own_frame(header)};
    if (is_cut_short(reader, own.frame) && !perf_event_is_tracepoint(header->event))
        return not_understood(reader, line);
    if (!finish_sample(reader) || !choose_event(reader, header))
        return false;
    reader->header = *header;
    if (header->time_ns > 0) {
        reader->first_ns = reader->first_ns ? MIN(reader->first_ns, header->time_ns) : header->time_ns;
        reader->last_ns = MAX(reader->last_ns, header->time_ns);
    }
    if ((reader->has_own_frame = slice_size(own.frame) > 0))
        g_array_append_val(reader->stack, own);
    return true;
}

static bool add_frame(struct reader *reader, struct slice line)
{
    if (reader->event_count == 0 || is_cut_short(reader, line))
        return not_understood(reader, line);
    if (reader->has_own_frame)
        g_array_set_size(reader->stack, 0);
    reader->has_own_frame = false;
    g_array_append_vals(reader->stack, &(struct frame_text){.frame = line}, 1);
    return reader->stack->len < MAX_DEPTH ||
           FAIL(reader->error, FAILURE_TOO_LARGE, "the stack is deeper than the limit of %d frames",
                MAX_DEPTH);
}

static bool add_source(struct reader *reader, struct slice line)
{
    if (reader->stack->len == 0 || !perf_line_source(line, &(struct perf_source){0}))
        return not_understood(reader, line);
    g_array_index(reader->stack, struct frame_text, reader->stack->len - 1).source = line;
    return true;
}

/* A thread's name may start as a comment or a line of source code does. */
static bool heads_a_stack(const struct reader *reader, struct slice line)
{
    struct lines rest = reader->lines;
    struct slice next;
    struct perf_header header;
    return slice_size(line) > 0 && perf_line_header(line, &header) && header.has_time &&
           (*line.start != '#' || (lines_next(&rest, &next) && perf_line_is_aligned_frame(next)));
}

/* Without its indent, as after a paste, it takes more to tell a frame from other text that starts with a
 * number, or with a word such as "add". */
static bool is_surely_of_stack(const struct reader *reader, struct slice line)
{
    struct perf_source source;
    if (!perf_line_frame(line, &(struct perf_frame){0}))
        return perf_line_source(line, &source) &&
               (source.inlined || slice_last_word(line).start == line.start);
    return has_module(line) || !reader->has_modules;
}

/* A frame's symbol can look like the fields of a header, but not like its time. */
static bool is_header(const struct reader *reader, struct slice line, struct perf_header *out)
{
    return perf_line_header(line, out) && (out->has_time || !reader->header.has_time || !has_module(line));
}

static bool read_line(struct reader *reader, struct slice untrimmed)
{
    struct slice line = slice_trim(untrimmed);
    if (perf_line_is_aligned_frame(untrimmed))
        return add_frame(reader, line);
    if ((is_comment(line) || perf_line_is_extra(line)) && !heads_a_stack(reader, line))
        return true;
    struct slice record = perf_line_record(line);
    if (slice_size(record) > 0) {
        reader->has_lost_samples |= slice_starts_with(record, "PERF_RECORD_LOST");
        return true;
    }
    struct perf_header header;
    if (is_header(reader, line, &header))
        return start_sample(reader, line, &header);
    if (line.start == untrimmed.start && !is_surely_of_stack(reader, line))
        return not_understood(reader, line);
    return perf_line_frame(line, &(struct perf_frame){0}) ? add_frame(reader, line)
                                                          : add_source(reader, line);
}

/* Modifiers vary with the machine and with privileges, so they stay only where they tell two events apart. */
static void name_metrics(struct reader *reader)
{
    for (uint32_t i = 0; i < reader->event_count && !reader->hints->metric && !reader->hints->rate; i++) {
        struct slice name = perf_event_name(reader->events[i].spelling);
        size_t namesakes = 0;
        for (size_t k = 0; k < reader->event_count; k++)
            namesakes += slice_equals(name, reader->events[k].spelling) ||
                         slice_equals(name, perf_event_name(reader->events[k].spelling));
        if (namesakes == 1)
            builder_rename_metric(reader->builder, i, keep(reader, name));
    }
}

bool perf_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
               GError **error)
{
    SCOPED_ARENA(scratch);
    size_t cache_slots = MIN(cursor_size(file) / BYTES_PER_CACHE_SLOT + 1, MAX_CACHE_SLOTS);
    struct reader reader = {.scratch = &scratch,
                            .builder = builder_create(arena),
                            .hints = hints,
                            .lines = lines_over(file),
                            .cache = ARENA_NEW(&scratch, struct cache_slot, cache_slots),
                            .cache_slots = cache_slots,
                            .events = ARENA_NEW(&scratch, struct event, MAX_METRICS),
                            .stack = arena_array(&scratch, sizeof(struct frame_text)),
                            .error = error};
    bool ok = true;
    for (struct slice line; ok && lines_next(&reader.lines, &line);)
        ok = read_line(&reader, line);
    if (!ok || !finish_sample(&reader))
        return FAIL_IN(error, "perf script output, line %zu: ", reader.lines.number);
    if (reader.event_count == 0)
        return FAIL(error, FAILURE_PROFILE, "the perf script output holds no samples");
    name_metrics(&reader);
    if (reader.has_lost_samples)
        import_warn(out, "perf lost samples while recording; give perf record a larger -m or a lower -F");
    out->profile.duration_ns = (int64_t)(reader.last_ns - reader.first_ns);
    return builder_finish(reader.builder, &out->profile, error);
}
