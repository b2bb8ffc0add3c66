#include "base/times.h"

#include <string.h>
#include <time.h>

#include "base/amount.h"

/* The year 5138, or as a duration three thousand years. Today in milliseconds is well beyond it. */
#define MAX_MS 100000000000000

static const struct {
    const char *name;
    int64_t ms;
} units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}, {"w", 604800000}};

/* A number of units, in whole milliseconds. Saturates at MAX_MS. */
static bool parse_scaled(const char *text, size_t size, int64_t unit_ms, int64_t *ms)
{
    const amount one = amount_power_of_ten(AMOUNT_MAX_DECIMALS);
    amount number;
    bool rounded;
    if (!amount_parse(text, size, &number, &rounded))
        return false;
    amount scaled = MIN(number, MAX_MS * one) * unit_ms / one;
    *ms = (int64_t)MIN(scaled, MAX_MS);
    return true;
}

/* Reads one "30m" off the front of *text. */
static bool take_term(const char **text, int64_t *ms)
{
    const char *number = *text;
    const char *unit = number + strspn(number, "0123456789.");
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        if (g_str_has_prefix(unit, units[i].name)) {
            *text = unit + strlen(units[i].name);
            return parse_scaled(number, unit - number, units[i].ms, ms);
        }
    }
    return false;
}

bool duration_parse(const char *text, int64_t *duration_ms, GError **error)
{
    if (!parse_scaled(text, strlen(text), 1000, duration_ms)) {
        const char *at = text;
        *duration_ms = 0;
        do {
            int64_t term_ms;
            if (!take_term(&at, &term_ms))
                return FAIL(error, FAILURE_PARAMETER,
                            "\"%s\" is not a duration; write seconds, or 500ms, 30s, 5m, 1h30m, 7d", text);
            *duration_ms = MIN(*duration_ms + term_ms, MAX_MS);
        } while (*at);
    }
    return *duration_ms < MAX_MS || FAIL(error, FAILURE_PARAMETER, "the duration \"%s\" is too long", text);
}

/* In a URL an unescaped "+" arrives as a space, so a space does for it here and in a zone's offset. */
static bool parse_relative(const char *offset, int64_t now_ms, int64_t *unix_ms, GError **error)
{
    int64_t offset_ms = 0;
    if (*offset && !duration_parse(offset + 1, &offset_ms, error))
        return false;
    *unix_ms = *offset == '-' ? now_ms - offset_ms : now_ms + offset_ms;
    return true;
}

static bool parse_rfc3339(const char *text, int64_t *unix_ms)
{
    SCOPED_ARENA(arena);
    char *fixed = arena_own(&arena, g_ascii_strup(text, -1), g_free);
    char *space = strrchr(fixed, ' ');
    if (space && (size_t)(space - fixed) > strlen("2000-01-01"))
        *space = '+';
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(fixed, NULL);
    if (time)
        *unix_ms = g_date_time_to_unix(time) * 1000 + g_date_time_get_microsecond(time) / 1000;
    return time != NULL;
}

bool time_parse(const char *text, int64_t now_ms, int64_t *unix_ms, GError **error)
{
    if (g_str_has_prefix(text, "now") && strchr("-+ ", text[3]))
        return parse_relative(text + 3, now_ms, unix_ms, error);
    if (parse_scaled(text, strlen(text), 1000, unix_ms))
        return *unix_ms < MAX_MS || FAIL(error, FAILURE_PARAMETER,
                                         "%s is too far ahead; write Unix seconds, not milliseconds", text);
    return parse_rfc3339(text, unix_ms) || FAIL(error, FAILURE_PARAMETER,
                                                "\"%s\" is not a time; write Unix seconds, now-1h, or RFC "
                                                "3339 with its zone: 2025-01-31T12:00:00Z",
                                                text);
}

const char *time_format(struct arena *arena, int64_t unix_ms)
{
    int ms = (int)((unix_ms % 1000 + 1000) % 1000);
    time_t seconds = (unix_ms - ms) / 1000;
    struct tm fields;
    char text[64];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &fields));
    return ms ? arena_printf(arena, "%s.%03dZ", text, ms) : arena_printf(arena, "%sZ", text);
}
