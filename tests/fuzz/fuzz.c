/* libFuzzer targets for the server's parsers: fuzz --target=NAME [libFuzzer's options] FOLDER.
 * Besides what the sanitizers catch, a target aborts if a parser breaks its contract. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "api/pyroscope/selector.h"
#include "base/gzip.h"
#include "base/text.h"
#include "import/formats.h"
#include "import/import.h"
#include "import/pyroscope/ingest_request.h"
#include "import/pyroscope/push_request.h"
#include "profile/profile.h"

#define NOW_MS INT64_C(1700000000000)
#define TARGET_OPTION "--target="

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct target {
    const char *name;
    /* False, with the error set, if it refuses the input. */
    bool (*run)(const struct target *target, struct arena *arena, struct cursor input, GError **error);
    bool (*recognise)(struct cursor file);
    importer *read;
};

static void require(bool holds, const char *promise, const char *detail)
{
    if (!holds) {
        fprintf(stderr, "broken promise: %s: %s\n", promise, detail);
        abort();
    }
}

/* By size, so that an input is a plain file and a crash can be replayed against a server. */
static struct hints choose_hints(struct cursor input)
{
    static const enum aggregation average = AGGREGATION_AVERAGE;
    const struct hints choices[8] = {
        {.rate = 1},
        {.rate = amount_power_of_ten(21)},
        {.metric = "m", .unit = "h", .aggregation = &average},
    };
    return choices[cursor_size(input) % G_N_ELEMENTS(choices)];
}

static void check_import(struct arena *arena, const struct import *import)
{
    for (size_t i = 0; i < import->warnings->len; i++) {
        const char *warning = g_array_index(import->warnings, const char *, i);
        require(text_printable(arena, warning) == warning, "warnings are printable", warning);
    }
    const struct profile *profile = &import->profile;
    require(profile->series_count > 0 && profile->duration_ns >= 0, "a profile has a series and a span", "");
    for (size_t i = 0; i < profile->series_count; i++) {
        for (size_t k = 0; k < profile->series[i].metric_count; k++) {
            const struct metric *metric = &profile->series[i].metrics[k];
            amount total = 0;
            for (size_t row = 0; row < metric->count; row++)
                total += metric->value[row];
            require(total == metric->total, "a total is the sum of its rows", metric->name);
        }
    }
}

/* A reader that numbers its own frames and paths can pass a limit, but cannot make nonsense. */
static bool run_reader(const struct target *target, struct arena *arena, struct cursor input, GError **error)
{
    struct import import = {.profile.service = "", .warnings = arena_array(arena, sizeof(const char *))};
    struct hints hints = choose_hints(input);
    if (cursor_size(input) == 0 || !target->recognise(input))
        return true;
    if (!target->read(arena, input, &hints, &import, error))
        return false;
    for (struct import *each = &import; each; each = each->next) {
        check_import(arena, each);
        if (!profile_validate(&each->profile, error)) {
            require((*error)->code == FAILURE_TOO_LARGE, "a reader's profile is valid", (*error)->message);
            return false;
        }
    }
    return true;
}

/* All of what POST /profiles does with a body. */
static bool run_import(const struct target *target, struct arena *arena, struct cursor input, GError **error)
{
    (void)target;
    struct import import;
    struct overrides overrides = {.service = "s", .from_ms = INT64_MIN, .until_ms = INT64_MAX};
    if (!import_profile(arena, input, &overrides, NOW_MS, &import, error))
        return false;
    check_import(arena, &import);
    return true;
}

/* The input is the message, since no mutation of its frame would get past the checksum. */
static bool run_native(const struct target *target, struct arena *arena, struct cursor input, GError **error)
{
    static ZSTD_CCtx *context;
    context = context ? context : ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t room = ZSTD_compressBound(cursor_size(input));
    void *frame = arena_alloc(arena, room);
    size_t size = ZSTD_compress2(context, frame, room, input.at, cursor_size(input));
    return run_import(target, arena, cursor_over(frame, size), error);
}

static bool run_gzip(const struct target *target, struct arena *arena, struct cursor input, GError **error)
{
    (void)target;
    return !gzip_recognise(input) || gzip_expand(arena, input, &input, error);
}

static struct cursor take_line(struct cursor *input)
{
    const uint8_t *end = memchr(input->at, '\n', cursor_size(*input));
    struct cursor line = {.at = input->at, .end = end ? end : input->end};
    input->at = end ? end + 1 : input->end;
    return line;
}

static const char *take_text(struct arena *arena, struct cursor *input)
{
    struct cursor line = take_line(input);
    return arena_copy(arena, line.at, cursor_size(line));
}

/* A line for each parameter and one for the sample_type_config, and then the file. */
static bool run_ingest(const struct target *target, struct arena *arena, struct cursor input, GError **error)
{
    (void)target;
    struct ingest_request ingest;
    const char **parameters[] = {&ingest.name,        &ingest.from,  &ingest.until,      &ingest.format,
                                 &ingest.sample_rate, &ingest.units, &ingest.aggregation};
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++) {
        const char *text = take_text(arena, &input);
        *parameters[i] = *text ? text_printable(arena, text) : NULL;
    }
    ingest.type_config = take_line(&input);
    ingest.file = input;
    struct import import;
    if (!ingest_request_read(arena, &ingest, NOW_MS, &import, error))
        return false;
    if (import.profile.series_count > 0)
        check_import(arena, &import);
    return true;
}

static bool run_push(const struct target *target, struct arena *arena, struct cursor input, GError **error)
{
    (void)target;
    struct push *push;
    if (!push_open(arena, input, cursor_size(input) % 2, &push, error))
        return false;
    for (size_t i = 0; i < push_count(push); i++) {
        struct import import;
        g_clear_error(error);
        if (push_read(push, i, arena, NOW_MS, &import, error))
            check_import(arena, &import);
    }
    return !*error;
}

/* A line for a profile type and one for a selector. */
static bool run_selector(const struct target *target, struct arena *arena, struct cursor input,
                         GError **error)
{
    (void)target;
    const char *id = take_text(arena, &input), *metric, *unit, *again;
    struct selector selector;
    if (!profile_type_parse(arena, id, &metric, &unit, error) ||
        !selector_parse(arena, take_text(arena, &input), &selector, error))
        return false;
    metric = text_printable(arena, metric);
    struct profile_type type = profile_type_of(arena, metric, text_printable(arena, unit));
    require(profile_type_parse(arena, type.id, &again, &unit, NULL) && strcmp(again, metric) == 0,
            "a metric's type leads back to it", type.id);
    struct labels labels = source_labels(arena, "shop", type);
    bool matches;
    return matchers_test(selector.source, labels, &matches, error) &&
           matchers_test(selector.series, labels, &matches, error);
}

/* Each has seeds in seeds.py. */
static const struct target targets[] = {
    {"art", run_reader, art_recognise, art_read},
    {"folded", run_reader, folded_recognise, folded_read},
    {"gperftools", run_reader, gperftools_recognise, gperftools_read},
    {"perf", run_reader, perf_recognise, perf_read},
    {"pprof", run_reader, pprof_recognise, pprof_read},
    {"xray", run_reader, xray_recognise, xray_read},
    {.name = "gzip", run_gzip},
    {.name = "import", run_import},
    {.name = "native", run_native},
    {.name = "ingest", run_ingest},
    {.name = "push", run_push},
    {.name = "selector", run_selector},
};

static const struct target *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
    const char *first = *argc > 1 ? (*argv)[1] : "";
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++)
        if (g_str_has_prefix(first, TARGET_OPTION) &&
            strcmp(first + strlen(TARGET_OPTION), targets[i].name) == 0)
            chosen = &targets[i];
    require(chosen, "the first argument is " TARGET_OPTION "NAME", first);
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    SCOPED_ARENA(arena);
    g_autoptr(GError) error = NULL;
    bool accepted = chosen->run(chosen, &arena, cursor_over(bytes, size), &error);
    require(accepted == !error, "an error is set just when the input is refused", "");
    require(accepted ||
                (error->code != FAILURE_INTERNAL && text_printable(&arena, error->message) == error->message),
            "a refusal blames the input, in printable text", accepted ? "" : error->message);
    return 0;
}
