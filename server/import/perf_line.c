#include "import/perf_line.h"

#include "base/times.h"

/* perf pads an address and a period to these. */
#define ADDRESS_WIDTH 16
#define PERIOD_WIDTH 10
/* No command is so long that the fields after it start later. */
#define MAX_COMMAND_BYTES 256

#define DIGITS "0123456789"
#define EVENT_MODIFIERS "ukhIGHpPSDWebR"
#define MISC_FLAGS "KUHGgMESp"

static const char *const extra_fields[] = {"insn: ", "ilen: ", "ABI:"};

static bool is_made_of(struct slice word, const char *characters)
{
    for (const char *at = word.start; at < word.end; at++)
        if (!*at || !strchr(characters, *at))
            return false;
    return word.start < word.end;
}

/* What follows the last `c`, which is all of it if there is none. */
static struct slice after_last(struct slice slice, char c)
{
    const char *found = memrchr(slice.start, c, slice_size(slice));
    return (struct slice){found ? found + 1 : slice.start, slice.end};
}

static struct slice inside(struct slice bracketed)
{
    return (struct slice){bracketed.start + 1, bracketed.end - 1};
}

static bool is_thread_id(struct slice word)
{
    return is_made_of(word, DIGITS "/-") && g_ascii_isdigit(word.end[-1]);
}

static bool is_cpu(struct slice word)
{
    return slice_starts_with(word, "[") && slice_ends_with(word, "]") && is_made_of(inside(word), DIGITS "-");
}

static bool is_misc(struct slice word)
{
    return is_made_of(word, MISC_FLAGS);
}

static bool is_time_of_day(struct slice word)
{
    return is_made_of(word, DIGITS ":.") && slice_has(word, ':') && slice_has(word, '.');
}

static struct slice before_last_word(struct slice slice)
{
    return slice_trim((struct slice){slice.start, slice_last_word(slice).start});
}

static bool drop_last_if(struct slice *slice, bool (*fits)(struct slice word))
{
    if (!fits(slice_last_word(*slice)))
        return false;
    *slice = before_last_word(*slice);
    return true;
}

/* Leaves the command, which can be any text, so the fields are taken from the end. */
static bool drop_thread_fields(struct slice *fields)
{
    struct slice rest = *fields;
    if (drop_last_if(&rest, is_time_of_day))
        rest = before_last_word(rest);
    drop_last_if(&rest, is_misc);
    bool has_cpu = drop_last_if(&rest, is_cpu);
    if (!drop_last_if(&rest, is_thread_id) && !has_cpu)
        return false;
    *fields = rest;
    return true;
}

static bool read_time(struct slice word, uint64_t *time_ns)
{
    uint64_t seconds, fraction;
    if (!slice_to_number(slice_take_field(&word, '.'), 10, &seconds) || seconds > UINT32_MAX ||
        !slice_to_number(word, 10, &fraction) || slice_size(word) > 9)
        return false;
    *time_ns = seconds * NS_PER_S + fraction * (uint64_t)amount_power_of_ten(9 - slice_size(word));
    return true;
}

static bool take_event(struct slice *rest, struct perf_header *out)
{
    struct slice word = slice_take_word(rest);
    if ((out->has_period = slice_to_number(word, 10, &out->period)))
        word = slice_take_word(rest);
    out->event = (struct slice){word.start, word.end - 1};
    return slice_size(word) > 1 && word.end[-1] == ':';
}

/* With no time between them, only its width tells a period from the id of a thread called "worker 2". */
static void drop_period(struct slice *fields, struct perf_header *out)
{
    struct slice before = before_last_word(*fields), neighbour = slice_last_word(before);
    bool is_wide = fields->end - before.end > PERIOD_WIDTH;
    out->has_period = (is_cpu(neighbour) || (is_thread_id(neighbour) && is_wide)) &&
                      neighbour.start > before.start &&
                      slice_to_number(slice_last_word(*fields), 10, &out->period);
    if (out->has_period)
        *fields = before;
}

/* `anchor` is a word that had a colon after it, and so may be the time or the event. */
static bool read_around(struct slice line, struct slice anchor, struct perf_header *out)
{
    *out = (struct perf_header){.command = slice_trim((struct slice){line.start, anchor.start}),
                                .event = anchor,
                                .rest = {anchor.end + 1, line.end}};
    if ((out->has_time = read_time(anchor, &out->time_ns))) {
        drop_thread_fields(&out->command);
        return take_event(&out->rest, out);
    }
    drop_period(&out->command, out);
    return drop_thread_fields(&out->command) && slice_size(out->command) > 0;
}

/* A time is the surer sign, since a thread called "pool 2 gc: x" looks like a header with none. */
bool perf_line_header(struct slice line, struct perf_header *out)
{
    bool found = false;
    for (struct slice rest = line; rest.start < rest.end && rest.start - line.start < MAX_COMMAND_BYTES;) {
        struct slice word = slice_take_word(&rest);
        struct perf_header header;
        if (slice_size(word) < 2 || word.end[-1] != ':' ||
            !read_around(line, (struct slice){word.start, word.end - 1}, &header))
            continue;
        if (!found || header.has_time)
            *out = header;
        if (header.has_time)
            return true;
        found = true;
    }
    return found;
}

/* Both a symbol and a module's path may have brackets of their own: f(int) (/bin/a (deleted)). */
static struct slice take_bracketed_end(struct slice *text)
{
    size_t depth = 0;
    for (const char *at = text->end; slice_ends_with(*text, ")") && at-- > text->start;) {
        depth += (*at == ')') - (*at == '(');
        if (depth > 0)
            continue;
        if (at > text->start && !is_blank(at[-1]))
            break;
        struct slice content = inside((struct slice){at, text->end});
        *text = slice_trim((struct slice){text->start, at});
        return content;
    }
    return (struct slice){text->end, text->end};
}

static struct slice without_offset(struct slice symbol)
{
    struct slice offset = after_last(symbol, '+');
    bool has_offset = offset.start > symbol.start + 1 && slice_starts_with(offset, "0x") &&
                      slice_to_number((struct slice){offset.start + 2, offset.end}, 16, &(uint64_t){0});
    return has_offset ? (struct slice){symbol.start, offset.start - 1} : symbol;
}

bool perf_line_frame(struct slice line, struct perf_frame *out)
{
    if (!slice_to_number(slice_take_word(&line), 16, &out->address))
        return false;
    line = slice_trim(line);
    out->module = take_bracketed_end(&line);
    out->symbol = without_offset(line);
    if ((out->inlined = slice_is(out->module, "inlined")))
        out->module.end = out->module.start;
    return true;
}

bool perf_line_is_aligned_frame(struct slice untrimmed)
{
    if (slice_size(untrimmed) <= ADDRESS_WIDTH || *untrimmed.start != '\t')
        return false;
    struct slice rest = untrimmed, address = slice_take_word(&rest);
    return address.end == untrimmed.start + 1 + ADDRESS_WIDTH && slice_to_number(address, 16, &(uint64_t){0});
}

static const char *find_text(struct slice slice, const char *text)
{
    const char *found = memmem(slice.start, slice_size(slice), text, strlen(text));
    return found ? found : slice.end;
}

/* A data address or a tracepoint's arguments may come first, so it starts at the last padded address. */
struct slice perf_line_own_frame(const struct perf_header *header)
{
    struct slice rest = header->rest;
    for (size_t i = 0; i < G_N_ELEMENTS(extra_fields); i++)
        rest.end = find_text(rest, extra_fields[i]);
    struct slice frame = {slice_trim(rest).end, slice_trim(rest).end};
    bool is_tracepoint = perf_event_is_tracepoint(header->event);
    if (is_tracepoint && !slice_ends_with(slice_trim(rest), ")"))
        return frame;
    for (bool is_first = !is_tracepoint; rest.start < rest.end; is_first = false) {
        const char *field = rest.start;
        struct slice word = slice_take_word(&rest);
        if ((is_first || word.end - field > ADDRESS_WIDTH) && slice_to_number(word, 16, &(uint64_t){0}))
            frame.start = word.start;
    }
    return frame;
}

bool perf_line_source(struct slice line, struct perf_source *out)
{
    *out = (struct perf_source){.inlined = slice_is(take_bracketed_end(&line), "inlined")};
    struct slice number = after_last(line, ':');
    uint64_t value = 0;
    if (number.start == line.start || !(slice_is(number, "?") || slice_to_number(number, 10, &value)))
        return slice_ends_with(line, "]");
    out->file = (struct slice){line.start, number.start - 1};
    out->line = value <= UINT32_MAX ? value : 0;
    return true;
}

bool perf_line_is_extra(struct slice line)
{
    for (size_t i = 0; i < G_N_ELEMENTS(extra_fields); i++)
        if (slice_starts_with(line, extra_fields[i]))
            return true;
    return slice_size(line) > 1 && line.start[0] == '|' && g_ascii_isdigit(line.start[1]);
}

struct slice perf_line_record(struct slice line)
{
    struct slice record = {find_text(line, "PERF_RECORD_"), line.end};
    if (record.start > line.start && !is_blank(record.start[-1]))
        record.start = record.end;
    return slice_take_word(&record);
}

struct slice perf_event_name(struct slice event)
{
    struct slice rest = event, base = slice_take_field(&rest, '/');
    if (slice_is(base, "cpu-clock") || slice_is(base, "task-clock"))
        return base;
    struct slice modifiers = after_last(event, slice_has(event, '/') ? '/' : ':');
    if (modifiers.start > event.start + 1 && is_made_of(modifiers, EVENT_MODIFIERS))
        event.end = modifiers.start - (modifiers.start[-1] == ':');
    return event;
}

bool perf_event_is_clock(struct slice event)
{
    return slice_is(perf_event_name(event), "cpu-clock") || slice_is(perf_event_name(event), "task-clock");
}

bool perf_event_is_tracepoint(struct slice event)
{
    return slice_has(perf_event_name(event), ':');
}
