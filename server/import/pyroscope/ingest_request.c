#include "import/pyroscope/ingest_request.h"

#include <json-c/json.h>
#include <string.h>

#include "base/gzip.h"
#include "base/times.h"
#include "import/formats.h"
#include "import/pyroscope/metadata.h"

#define DEFAULT_RATE_HZ 100
#define MAX_RATE_HZ 1000000000
#define MAX_CONFIG_BYTES 65536

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

/* What the end of an application's name, as in "shop.alloc_space", says about folded stacks. */
static const struct folded_type {
    const char *suffix, *metric;
    const char *unit; /* NULL for samples of a clock. */
    enum aggregation aggregation;
} folded_types[] = {
    {".cpu", "cpu", NULL, AGGREGATION_SUM},
    {".itimer", "cpu", NULL, AGGREGATION_SUM},
    {".wall", "wall", NULL, AGGREGATION_SUM},
    {".alloc_objects", "alloc_objects", "count", AGGREGATION_SUM},
    {".alloc_space", "alloc_space", "bytes", AGGREGATION_SUM},
    {".inuse_objects", "inuse_objects", "count", AGGREGATION_AVERAGE},
    {".inuse_space", "inuse_space", "bytes", AGGREGATION_AVERAGE},
    {".goroutines", "goroutine", "count", AGGREGATION_AVERAGE},
    {".mutex_count", "mutex_contentions", "count", AGGREGATION_SUM},
    {".mutex_duration", "mutex_delay", "ns", AGGREGATION_SUM},
    {".block_count", "block_contentions", "count", AGGREGATION_SUM},
    {".block_duration", "block_delay", "ns", AGGREGATION_SUM},
    {".lock_count", "lock_count", "count", AGGREGATION_SUM},
    {".lock_duration", "lock_duration", "ns", AGGREGATION_SUM},
    {".alloc_in_new_tlab_objects", "alloc_in_new_tlab_objects", "count", AGGREGATION_SUM},
    {".alloc_in_new_tlab_bytes", "alloc_in_new_tlab_bytes", "bytes", AGGREGATION_SUM},
    {".alloc_outside_tlab_objects", "alloc_outside_tlab_objects", "count", AGGREGATION_SUM},
    {".alloc_outside_tlab_bytes", "alloc_outside_tlab_bytes", "bytes", AGGREGATION_SUM},
};

static bool check_format(const char *format, struct cursor file, GError **error)
{
    static const char *const read[] = {"pprof", "folded", "collapsed", "groups", NULL};
    if (g_strcmp0(format, "jfr") == 0)
        return FAIL(error, FAILURE_PROFILE,
                    "this server does not read JFR, which is what the Java SDK sends; send pprof or folded "
                    "stacks, such as async-profiler's collapsed output");
    if (format && !g_strv_contains(read, format))
        return FAIL(error, FAILURE_PROFILE,
                    "this server does not read the format \"%s\"; send pprof or folded", format);
    return g_strcmp0(format, "pprof") != 0 || cursor_size(file) == 0 || pprof_recognise(file) ||
           FAIL(error, FAILURE_PROFILE, "the profile is not a pprof file");
}

/* APP or APP{KEY=VALUE,KEY=VALUE}. There are no quotes, so a value has no comma. */
static bool read_name(struct arena *arena, const char *name, char **app, struct metadata *metadata,
                      GError **error)
{
    char *rest = g_strstrip(arena_text(arena, name ? name : ""));
    *app = g_strchomp(strsep(&rest, "{"));
    if (**app == '\0' || (rest && !g_str_has_suffix(rest, "}")))
        return FAIL(error, FAILURE_PARAMETER, "name: \"%s\" is not like shop or shop{env=prod,region=eu}",
                    name ? name : "");
    if (rest)
        rest[strlen(rest) - 1] = '\0';
    GArray *labels = arena_array(arena, sizeof(struct label));
    while (rest) {
        char *value = strsep(&rest, ","), *key = g_strstrip(strsep(&value, "="));
        if (value ? *key == '\0' : *key != '\0')
            return FAIL(error, FAILURE_PARAMETER,
                        "name: \"%s\" in the labels of %s is not KEY=VALUE; a value cannot hold a comma",
                        value ? value : key, *app);
        if (value)
            g_array_append_vals(labels, &(struct label){key, g_strstrip(value)}, 1);
    }
    metadata_identify(metadata, *app);
    return metadata_set_labels(arena, metadata, (const struct label *)labels->data, labels->len, error);
}

/* A number is a date such as 20250131, or a Unix time in s, ms, µs or ns. 0 is no time. */
static bool read_time(const char *what, const char *text, int64_t now_ms, int64_t *out, GError **error)
{
    const guint64 seconds_end = 100000000000; /* The year 5138; or, in ms, 1973. */
    SCOPED_ARENA(arena);
    guint64 number = 0;
    if (text && strlen(text) == strlen("YYYYMMDD") && strspn(text, G_CSET_DIGITS) == strlen(text))
        text = arena_printf(&arena, "%.4s-%.2s-%.2sT00:00:00Z", text, text + 4, text + 6);
    if (text && !g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, &number, NULL))
        return time_parse(text, now_ms, out, error) || FAIL_IN(error, "%s: ", what);
    while (number >= 1000 * seconds_end)
        number /= 1000;
    if (number > 0)
        *out = (int64_t)(number < seconds_end ? 1000 * number : number);
    return true;
}

static bool read_span(const struct ingest_request *ingest, int64_t now_ms, struct metadata *metadata,
                      GError **error)
{
    if (!read_time("from", ingest->from, now_ms, &metadata->from_ms, error) ||
        !read_time("until", ingest->until, now_ms, &metadata->until_ms, error))
        return false;
    /* Node rounds both ends to seconds, and then the file knows better how long it took. */
    if (metadata->until_ms == metadata->from_ms)
        metadata->until_ms = TIME_MAX_MS;
    /* Go's Flush rounds only the end down. */
    if (metadata->until_ms < metadata->from_ms)
        metadata->until_ms = metadata->from_ms + 1;
    return true;
}

/* It is 0 if there is none. */
static bool read_rate(const char *text, amount *rate, GError **error)
{
    guint64 hz = 0;
    if (text && !g_ascii_string_to_unsigned(text, 10, 0, MAX_RATE_HZ, &hz, NULL))
        return FAIL(error, FAILURE_PARAMETER, "sampleRate: \"%s\" is not a whole number of samples a second",
                    text);
    *rate = hz * amount_power_of_ten(AMOUNT_MAX_DECIMALS);
    return true;
}

/* As text, whatever its type; empty if it is absent. */
static const char *setting(const json_object *settings, const char *key)
{
    const char *text = json_object_get_string(json_object_object_get(settings, key));
    return text ? text : "";
}

/* Only this tells Go's mutex profiles from its block profiles, and its differences from running totals. */
static bool read_type_config(struct arena *arena, struct cursor json, struct metadata *metadata,
                             GError **error)
{
    if (cursor_size(json) == 0)
        return true;
    if (cursor_size(json) > MAX_CONFIG_BYTES)
        return FAIL(error, FAILURE_TOO_LARGE, "sample_type_config is longer than the limit of %d bytes",
                    MAX_CONFIG_BYTES);
    g_autoptr(json_object) config = json_tokener_parse(arena_copy(arena, json.at, cursor_size(json)));
    if (!json_object_is_type(config, json_type_object))
        return FAIL(error, FAILURE_PROFILE, "sample_type_config is not a JSON object");

    const char **gauges = ARENA_NEW(arena, const char *, json_object_object_length(config) + 1);
    metadata->gauges = gauges;
    struct json_object_iter type;
    json_object_object_foreachC(config, type)
    {
        if (g_str_has_prefix(setting(type.val, "display-name"), "mutex_"))
            metadata->name = "mutex";
        if (g_str_has_prefix(setting(type.val, "display-name"), "block_"))
            metadata->name = "block";
        if (strcmp(setting(type.val, "aggregation"), "average") == 0)
            *gauges++ = arena_text(arena, type.key);
        if (strcmp(setting(type.val, "cumulative"), "true") == 0)
            metadata->counting = COUNTING_SINCE_PROCESS_START;
        else if (metadata->counting == COUNTING_UNSAID)
            metadata->counting = COUNTING_SINCE_LAST_PROFILE;
    }
    metadata_identify(metadata, metadata->name);
    return true;
}

static bool counts_samples(const struct ingest_request *ingest)
{
    return !ingest->units || strcmp(ingest->units, "samples") == 0;
}

/* SDKs give a rate with any profile, and Node's is wrong; so it is for a file that says nothing of time. */
static bool read_pprof(struct arena *arena, struct hints hints, struct cursor file, int64_t now_ms,
                       struct import *out, GError **error)
{
    if (!import_read(arena, file, &(struct hints){.has_kind = hints.has_kind}, now_ms, out, error))
        return false;
    const struct series *first = out->profile.series;
    bool lacks_time = first->metric_count == 1 && g_str_has_prefix(first->metrics->name, "sample") &&
                      strcmp(first->metrics->unit, "count") == 0;
    return !lacks_time || !hints.rate || import_read(arena, file, &hints, now_ms, out, error);
}

/* Takes a type's suffix off `app`. Any other dot is part of the name. */
static struct folded_type take_folded_type(const struct ingest_request *ingest, char *app)
{
    char *suffix = strrchr(app, '.');
    for (size_t i = 0; suffix && suffix > app && i < G_N_ELEMENTS(folded_types); i++) {
        if (strcmp(suffix, folded_types[i].suffix) == 0) {
            *suffix = '\0';
            return folded_types[i];
        }
    }
    bool is_gauge = g_strcmp0(ingest->aggregation, "average") == 0;
    struct folded_type type = {.metric = "cpu",
                               .aggregation = is_gauge ? AGGREGATION_AVERAGE : AGGREGATION_SUM};
    if (!counts_samples(ingest)) {
        type.metric = ingest->units;
        type.unit = strcmp(ingest->units, "lock_nanoseconds") == 0 ? "ns" : ingest->units;
    }
    return type;
}

static bool read_folded(struct arena *arena, struct folded_type type, struct cursor file, amount rate,
                        int64_t now_ms, struct import *out, GError **error)
{
    struct hints hints = {type.metric, type.unit, .aggregation = &type.aggregation};
    if (!type.unit)
        hints.rate = rate ? rate : DEFAULT_RATE_HZ * amount_power_of_ten(AMOUNT_MAX_DECIMALS);
    return import_read(arena, file, &hints, now_ms, out, error);
}

bool ingest_request_read(struct arena *arena, const struct ingest_request *ingest, int64_t now_ms,
                         struct import *out, GError **error)
{
    SCOPED_ARENA(expanded);
    struct metadata metadata = metadata_empty();
    struct cursor file = ingest->file;
    char *app;
    amount rate;
    *out = (struct import){0};
    if (!read_name(arena, ingest->name, &app, &metadata, error) ||
        !read_span(ingest, now_ms, &metadata, error) || !read_rate(ingest->sample_rate, &rate, error) ||
        !read_type_config(arena, ingest->type_config, &metadata, error) ||
        (gzip_recognise(file) && !gzip_expand(&expanded, file, &file, error)) ||
        !check_format(ingest->format, file, error))
        return false;
    if (cursor_size(file) == 0)
        return true;

    if (!metadata.service)
        metadata.service = app;
    struct hints hints = {.rate = counts_samples(ingest) ? rate : 0, .has_kind = *metadata.name};
    bool read = pprof_recognise(file)
                    ? read_pprof(arena, hints, file, now_ms, out, error)
                    : read_folded(arena, take_folded_type(ingest, app), file, rate, now_ms, out, error);
    return read && metadata_finish(arena, &metadata, out, error);
}
