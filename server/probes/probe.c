#include "probes/probe.h"

#include <inttypes.h>
#include <string.h>

#include "base/limits.h"
#include "probe_protocol.h"

static bool check_length(const char *field, const char *text, size_t most_bytes, GError **error)
{
    return strlen(text) <= most_bytes ||
           FAIL(error, FAILURE_PARAMETER, "%s: it is longer than the limit of %zu bytes", field, most_bytes);
}

static bool check_match(struct arena *arena, const char *text, GError **error)
{
    struct matchers *matchers;
    if (!check_length("match", text, MAX_PROBE_MATCH_BYTES, error))
        return false;
    if (!matchers_parse(arena, text, &matchers, error))
        return FAIL_IN(error, "match: ");
    return !matchers_mention(matchers, (struct labels){1, &(struct label){"thread", "any"}}) ||
           FAIL(error, FAILURE_PARAMETER, "match: a probe is for whole processes; leave out \"thread\"");
}

static bool check_until(int64_t until_ms, int64_t now_ms, GError **error)
{
    if (until_ms <= now_ms)
        return FAIL(error, FAILURE_PARAMETER, "until: that time has passed; write one such as now+10m");
    return until_ms <= now_ms + PROBE_MAX_HOURS * HOUR_MS ||
           FAIL(error, FAILURE_PARAMETER, "until: a probe lasts at most %d hours; make it again to renew it",
                PROBE_MAX_HOURS);
}

/* --value takes FUNCTION:WHAT, so that is allowed here too. */
static const char *without_function(const char *value, const char *function)
{
    size_t length = strlen(function);
    return strncmp(value, function, length) == 0 && value[length] == ':' ? value + length + 1 : value;
}

static bool accept_values(struct arena *arena, struct probe *probe, GError **error)
{
    const GArray *values = probe_list_values(arena, probe);
    if (values->len > PROBE_MAX_VALUES)
        return FAIL(error, FAILURE_PARAMETER, "values: there are more than the limit of %d",
                    PROBE_MAX_VALUES);
    GString *tidy = arena_string(arena);
    for (size_t i = 0; i < values->len; i++) {
        const char *value = without_function(g_array_index(values, const char *, i), probe->function);
        if (!check_length("values", value, PROBE_MAX_VALUE_BYTES, error))
            return false;
        if (!*value || strpbrk(value, " ,"))
            return FAIL(error, FAILURE_PARAMETER,
                        "values: \"%s\" is not one value, such as arg1, ret or c->argc; put ; between them",
                        value);
        g_string_append_printf(tidy, "%s%s", i ? ";" : "", value);
    }
    probe->values = tidy->str;
    return true;
}

bool probe_accept(struct arena *arena, struct probe *probe, int64_t now_ms, GError **error)
{
    probe->function = g_strstrip(arena_text(arena, probe->function));
    if (!*probe->function)
        return FAIL(error, FAILURE_PARAMETER, "function: give the name of the function to count");
    return check_length("service", probe->service, MAX_NAME_BYTES, error) &&
           check_length("function", probe->function, PROBE_MAX_FUNCTION_BYTES, error) &&
           check_match(arena, probe->match, error) && accept_values(arena, probe, error) &&
           check_until(probe->until_ms, now_ms, error);
}

bool probes_ask_the_same(const struct probe *probe, const struct probe *other)
{
    return strcmp(probe->service, other->service) == 0 && strcmp(probe->match, other->match) == 0 &&
           strcmp(probe->function, other->function) == 0 && strcmp(probe->values, other->values) == 0;
}

GArray *probe_list_values(struct arena *arena, const struct probe *probe)
{
    GArray *values = arena_array(arena, sizeof(const char *));
    for (char *rest = arena_text(arena, probe->values); rest;) {
        char *value = strsep(&rest, ";");
        if (*g_strstrip(value))
            g_array_append_val(values, value);
    }
    return values;
}

const char *probe_id_format(struct arena *arena, int64_t id)
{
    return arena_printf(arena, "%012" PRIx64, (uint64_t)id);
}

bool probe_id_parse(const char *text, int64_t *id, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 16, 0, INT64_MAX, &number, NULL))
        return FAIL(error, FAILURE_PARAMETER, "id: \"%s\" is not a probe's id, which is in hexadecimal",
                    text);
    *id = (int64_t)number;
    return true;
}

const char *probe_state_name(Ember__ProbeState state)
{
    static const char *const names[PROBE_STATES] = {"waiting",     "exact",      "bursts",     "not_found",
                                                    "unpatchable", "unreadable", "not_allowed"};
    return names[state];
}
