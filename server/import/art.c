#include "import/formats.h"

#include "base/limits.h"
#include "base/times.h"
#include "import/art_file.h"
#include "import/lines.h"
#include "import/timings.h"
#include "profile/builder.h"

/* No device has been up for so long, so a later start is a date. */
#define FIRST_DATE_US UINT64_C(1000000000000000)
#define MAX_TIME_US ((uint64_t)INT64_MAX / NS_PER_US / 2)

struct call {
    uint32_t method, path;
    uint64_t entered_us; /* On the thread's `wall_us`. */
};

struct thread {
    GArray *stack; /* struct call. NULL if the thread has no events. */
    /* How many at the bottom were running before the trace began, and are known only from their exits. */
    size_t early_count;
    size_t surveyed_depth;
    uint32_t series, last_us[ART_CLOCKS];
    uint64_t wall_us; /* Since its first event. It does not wrap. */
};

struct reader {
    struct arena *scratch;
    struct art_file file;
    struct builder *builder;
    struct timings *timings;
    GArray *threads; /* By id. */
    GArray *frames;  /* 1 + the frame of each of the file's method ids, or 0 until it is used. */
    uint32_t clocks[ART_CLOCKS], calls, unwinds; /* Metrics. */
    size_t unnamed_count, backward_count;
    GError **error;
};

static const char *const primitives[UINT8_MAX + 1] = {
    ['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
    ['I'] = "int",  ['J'] = "long", ['S'] = "short",  ['Z'] = "boolean",
};

static void append_class(GString *out, struct slice class)
{
    for (const char *at = class.start; at < class.end; at++)
        g_string_append_c(out, *at == '/' ? '.' : *at);
}

static void append_type(GString *out, struct slice *types)
{
    size_t dimensions = 0;
    for (; slice_size(*types) > 1 && *types->start == '['; types->start++)
        dimensions++;
    uint8_t letter = *types->start++;
    if (letter == 'L')
        append_class(out, slice_take_field(types, ';'));
    else
        g_string_append(out, primitives[letter] ? primitives[letter] : "?");
    while (dimensions-- > 0)
        g_string_append(out, "[]");
}

/* Methods of the JVM and of Android, named as in Java's source.
 *
 * "a/B", "f" and "(I[La/C;)V" give "a.B.f(int, a.C[])". */
static void java_name_append(GString *out, struct slice class, struct slice method, struct slice signature)
{
    append_class(out, class);
    g_string_append_len(g_string_append_c(out, '.'), method.start, (gssize)slice_size(method));
    slice_take_field(&signature, '(');
    g_string_append_c(out, '(');
    for (struct slice types = slice_take_field(&signature, ')'); types.start < types.end;) {
        append_type(out, &types);
        g_string_append(out, types.start < types.end ? ", " : "");
    }
    g_string_append_c(out, ')');
}

static uint32_t add_frame(struct reader *reader, uint32_t id, uint32_t number)
{
    g_autoptr(GString) name = g_string_new(NULL);
    if (number < reader->file.methods->len) {
        struct art_method method = g_array_index(reader->file.methods, struct art_method, number);
        java_name_append(name, method.class, method.name, method.signature);
    } else {
        g_string_printf(name, "[method 0x%x]", id);
        reader->unnamed_count++;
    }
    return builder_frame(reader->builder,
                         &(struct frame){.kind = FRAME_COUNTED,
                                         .symbol = builder_text(reader->builder, name->str, name->len)});
}

static uint32_t find_frame(struct reader *reader, uint32_t id)
{
    uint32_t number = intern(reader->file.method_ids, &id, sizeof id);
    if (number >= reader->frames->len)
        g_array_set_size(reader->frames, number + 1);
    uint32_t *frame = &g_array_index(reader->frames, uint32_t, number);
    if (*frame == 0)
        *frame = 1 + add_frame(reader, id, number);
    return *frame - 1;
}

static struct call *innermost(const struct thread *thread)
{
    return thread->stack->len ? &g_array_index(thread->stack, struct call, thread->stack->len - 1) : NULL;
}

static uint32_t current_path(const struct thread *thread)
{
    return thread->stack->len ? innermost(thread)->path : 0;
}

static bool push(struct reader *reader, struct thread *thread, uint32_t method)
{
    uint32_t path = builder_path(reader->builder, current_path(thread), find_frame(reader, method));
    g_array_append_vals(thread->stack, &(struct call){method, path, thread->wall_us}, 1);
    return builder_check(reader->builder, reader->error);
}

/* Some libraries put a whole URL in the name, so it is cut to what a label holds. */
static bool add_series(struct reader *reader, uint32_t id, uint32_t *series)
{
    const GArray *names = reader->file.thread_names;
    struct slice name = id < names->len ? g_array_index(names, struct slice, id) : (struct slice){0};
    size_t size = MIN(slice_size(name), MAX_NAME_BYTES);
    struct label label = {"thread", size ? builder_text(reader->builder, name.start, size)
                                         : arena_printf(reader->scratch, "%u", id)};
    struct labels labels;
    if (!labels_accept(reader->scratch, &label, 1, &labels, reader->error))
        return false;
    *series = builder_series(reader->builder, labels);
    return true;
}

/* Starts the thread at its first event, and leaves its early calls on its stack, the innermost first. */
static bool survey(struct reader *reader, const struct art_event *event)
{
    if (event->thread >= reader->threads->len)
        g_array_set_size(reader->threads, event->thread + 1);
    struct thread *thread = &g_array_index(reader->threads, struct thread, event->thread);
    if (!thread->stack) {
        thread->stack = arena_array(reader->scratch, sizeof(struct call));
        memcpy(thread->last_us, event->time_us, sizeof thread->last_us);
        if (!add_series(reader, event->thread, &thread->series))
            return false;
    }
    if (event->action > ART_UNWIND)
        return FAIL(reader->error, FAILURE_PROFILE, "it is neither an entry nor an exit");
    if (event->action == ART_ENTER)
        thread->surveyed_depth++;
    else if (thread->surveyed_depth > 0)
        thread->surveyed_depth--;
    else
        g_array_append_vals(thread->stack, &(struct call){.method = event->method}, 1);
    return thread->surveyed_depth + thread->stack->len <= MAX_DEPTH ||
           FAIL(reader->error, FAILURE_TOO_LARGE, "the stack is deeper than the limit of %d frames",
                MAX_DEPTH);
}

static bool push_early_calls(struct reader *reader, struct thread *thread)
{
    g_autoptr(GArray) exits = g_array_copy(thread->stack);
    g_array_set_size(thread->stack, 0);
    thread->early_count = exits->len;
    for (size_t i = exits->len; i-- > 0;)
        if (!push(reader, thread, g_array_index(exits, struct call, i).method))
            return false;
    return true;
}

/* Times have 32 bits, so they wrap after 71 minutes. In a shorter trace, a step back is a new thread's. */
static uint32_t advance(struct reader *reader, uint32_t *last_us, uint32_t now_us)
{
    bool is_backward = now_us < *last_us && reader->file.elapsed_us <= UINT32_MAX;
    uint32_t step_us = is_backward ? 0 : now_us - *last_us;
    reader->backward_count += is_backward;
    *last_us = now_us;
    return step_us;
}

/* As in dmtracedump, the time before an entry is "toplevel" unless the trace saw the caller start. */
static void add_time(struct reader *reader, struct thread *thread, const struct art_event *event)
{
    uint32_t path = current_path(thread);
    bool is_toplevel = event->action == ART_ENTER && thread->stack->len == thread->early_count;
    for (int clock = 0; clock < ART_CLOCKS; clock++) {
        uint32_t step_us = advance(reader, &thread->last_us[clock], event->time_us[clock]);
        if (step_us > 0 && is_toplevel)
            path = builder_path(reader->builder, current_path(thread),
                                builder_marker(reader->builder, "[toplevel]"));
        builder_add(reader->builder, thread->series, reader->clocks[clock], path,
                    (amount)step_us * NS_PER_US);
        thread->wall_us += clock == ART_WALL ? step_us : 0;
    }
}

static bool pop(struct reader *reader, struct thread *thread, const struct art_event *event)
{
    struct call call = *innermost(thread);
    if (call.method != event->method)
        return FAIL(reader->error, FAILURE_PROFILE, "thread %u leaves method 0x%x while it is in method 0x%x",
                    event->thread, event->method, call.method);
    builder_add(reader->builder, thread->series, reader->unwinds, call.path, event->action == ART_UNWIND);
    if (thread->stack->len == thread->early_count)
        thread->early_count--;
    else if (reader->file.has_clock[ART_WALL])
        timings_add(reader->timings, thread->series, call.path,
                    (thread->wall_us - call.entered_us) * NS_PER_US);
    g_array_set_size(thread->stack, thread->stack->len - 1);
    return true;
}

static bool replay(struct reader *reader, const struct art_event *event)
{
    struct thread *thread = &g_array_index(reader->threads, struct thread, event->thread);
    add_time(reader, thread, event);
    if (event->action != ART_ENTER)
        return pop(reader, thread, event);
    if (!push(reader, thread, event->method))
        return false;
    builder_add(reader->builder, thread->series, reader->calls, current_path(thread), 1);
    return true;
}

static bool each_event(struct reader *reader, bool (*visit)(struct reader *, const struct art_event *))
{
    struct cursor events = reader->file.events;
    for (struct art_event event; art_file_next(&reader->file, &events, &event);)
        if (!visit(reader, &event))
            return FAIL_IN(reader->error, "the record at offset %zu: ", event.offset);
    return true;
}

static bool read_events(struct reader *reader)
{
    static const char *const clock_names[ART_CLOCKS] = {"cpu", "wall"};
    struct builder *builder = reader->builder;
    for (int clock = 0; clock < ART_CLOCKS; clock++)
        if (reader->file.has_clock[clock])
            reader->clocks[clock] =
                builder_metric(builder, &(struct metric){.name = clock_names[clock], .unit = "ns"});
    reader->calls = builder_metric(builder, &(struct metric){.name = "calls", .unit = "count"});
    reader->unwinds = builder_metric(builder, &(struct metric){.name = "unwinds", .unit = "count"});

    if (!each_event(reader, survey))
        return false;
    if (reader->threads->len == 0)
        return FAIL(reader->error, FAILURE_PROFILE, "it holds no calls");
    for (size_t i = 0; i < reader->threads->len; i++) {
        struct thread *thread = &g_array_index(reader->threads, struct thread, i);
        if (thread->stack && !push_early_calls(reader, thread))
            return false;
    }
    return each_event(reader, replay);
}

static void describe(const struct reader *reader, struct arena *arena, struct import *out)
{
    const struct art_file *file = &reader->file;
    out->profile.duration_ns = (int64_t)MIN(file->elapsed_us, MAX_TIME_US) * NS_PER_US;
    if ((out->has_time = file->start_us >= FIRST_DATE_US && file->start_us <= MAX_TIME_US))
        out->profile.start_ms = (int64_t)file->start_us * NS_PER_US / NS_PER_MS;
    if (file->overflowed)
        import_warn(out,
                    "the trace's buffer filled up, so it lacks the later calls; trace with a larger one");
    if (reader->unnamed_count > 0)
        import_warn(
            out, arena_printf(arena, "the trace has no name for %zu of its methods", reader->unnamed_count));
    if (reader->backward_count > 0)
        import_warn(out,
                    arena_printf(arena,
                                 "a thread's clock ran backwards in %zu of the steps, which count as no time",
                                 reader->backward_count));
}

bool art_read(struct arena *arena, struct cursor file, const struct hints *hints, struct import *out,
              GError **error)
{
    (void)hints;
    SCOPED_ARENA(scratch);
    struct reader reader = {.scratch = &scratch,
                            .builder = builder_create(arena),
                            .timings = timings_create(&scratch),
                            .threads = arena_array(&scratch, sizeof(struct thread)),
                            .frames = arena_array(&scratch, sizeof(uint32_t)),
                            .error = error};
    if (!art_file_open(&scratch, file, &reader.file, error) || !read_events(&reader) ||
        !builder_finish(reader.builder, &out->profile, error))
        return FAIL_IN(error, "Android method trace: ");
    timings_finish(reader.timings, arena, &out->profile);
    describe(&reader, arena, out);
    return true;
}
