#include "import/pyroscope/types.h"

#include <string.h>

#include "base/text.h"
#include "profile/units.h"

/* Their sample types say all there is to say. */
static const char *const plain_names[] = {"",       "process_cpu", "cpu",        "wall",
                                          "memory", "goroutine",   "goroutines", NULL};

static const struct {
    const char *metric;
    const char *name, *sample_type, *period_type, *period_unit;
} usual_types[] = {
    {"cpu", "process_cpu", "cpu", "cpu", "nanoseconds"},
    {"gc_cpu", "gc", "cpu", "cpu", "nanoseconds"},
    {"alloc_objects", "memory", "alloc_objects", "space", "bytes"},
    {"alloc_space", "memory", "alloc_space", "space", "bytes"},
    {"inuse_objects", "memory", "inuse_objects", "space", "bytes"},
    {"inuse_space", "memory", "inuse_space", "space", "bytes"},
    {"mutex_contentions", "mutex", "contentions", "contentions", "count"},
    {"mutex_delay", "mutex", "delay", "contentions", "count"},
    {"block_contentions", "block", "contentions", "contentions", "count"},
    {"block_delay", "block", "delay", "contentions", "count"},
};

const char *profile_type_metric(struct arena *arena, const char *name, const char *sample_type)
{
    bool is_distinct = g_strv_contains(plain_names, name) || g_str_has_prefix(sample_type, name);
    return is_distinct ? sample_type : arena_printf(arena, "%s_%s", name, sample_type);
}

bool profile_type_is_usual(const char *metric)
{
    for (size_t i = 0; i < G_N_ELEMENTS(usual_types); i++)
        if (strcmp(usual_types[i].metric, metric) == 0)
            return true;
    return false;
}

/* perf's events have colons in their names. */
static const char *escape(struct arena *arena, const char *text)
{
    GString *escaped = g_string_append(arena_string(arena), text);
    g_string_replace(escaped, "%", "%25", 0);
    g_string_replace(escaped, ":", "%3A", 0);
    return escaped->str;
}

static const char *unescape(struct arena *arena, const char *text)
{
    GString *plain = g_string_append(arena_string(arena), text);
    g_string_replace(plain, "%3A", ":", 0);
    g_string_replace(plain, "%25", "%", 0);
    return plain->str;
}

struct profile_type profile_type_of(struct arena *arena, const char *metric, const char *unit)
{
    const char *name = escape(arena, metric);
    unit = strcmp(unit, "ns") == 0 ? "nanoseconds" : escape(arena, unit);
    struct profile_type type = {NULL, name, name, unit, name, unit};
    for (size_t i = 0; i < G_N_ELEMENTS(usual_types); i++)
        if (strcmp(usual_types[i].metric, metric) == 0)
            type = (struct profile_type){NULL, usual_types[i].name,        usual_types[i].sample_type,
                                         unit, usual_types[i].period_type, usual_types[i].period_unit};
    type.id = arena_printf(arena, "%s:%s:%s:%s:%s", type.name, type.sample_type, type.sample_unit,
                           type.period_type, type.period_unit);
    return type;
}

bool profile_type_parse(struct arena *arena, const char *id, const char **metric, const char **unit,
                        GError **error)
{
    g_auto(GStrv) parts = g_strsplit(id, ":", 6);
    if (g_strv_length(parts) < 5)
        return FAIL(error, FAILURE_PARAMETER,
                    "\"%s\" is not a profile type, such as process_cpu:cpu:nanoseconds:cpu:nanoseconds",
                    text_excerpt(arena, id, strlen(id)));
    *metric = profile_type_metric(arena, unescape(arena, parts[0]), unescape(arena, parts[1]));
    /* The name of a larger unit would have the client misread our numbers, so it finds no metric. */
    const char *spelling = unescape(arena, parts[2]);
    *unit = unit_of(spelling).factor == 1 ? unit_of(spelling).name : spelling;
    return true;
}
