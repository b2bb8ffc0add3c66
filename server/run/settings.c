#include "run/settings.h"

#include <filter_count.h>
#include <launch.h>
#include <settings.h> /* schema's, not the one in this folder */
#include <string.h>

#include "base/amount.h"
#include "base/text.h"
#include "base/times.h"
#include "client/client.h"
#include "profile/labels.h"
#include "spool.h"

void settings_deinit(struct settings *settings)
{
    g_free(settings->service);
    g_free(settings->rate);
    g_free(settings->interval);
    g_free(settings->mode);
    g_strfreev(settings->labels);
    g_strfreev(settings->counts);
    g_strfreev(settings->values);
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " \t\r\n")];
}

const char *settings_variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && !is_blank(value) ? value : NULL;
}

static bool check_labels(char **labels, GError **error)
{
    if (labels && g_strv_length(labels) > SETTING_MAX_LABELS)
        return FAIL(error, FAILURE_PARAMETER, "there are more than %d labels", SETTING_MAX_LABELS);
    for (; labels && *labels; labels++) {
        size_t key_size = label_key_length(*labels);
        if (key_size == 0 || (*labels)[key_size] != '=')
            return FAIL(error, FAILURE_PARAMETER, "--label %s is not KEY=VALUE", *labels);
        if (strchr(*labels, ','))
            return FAIL(error, FAILURE_PARAMETER, "--label %s holds a comma; give one --label for each",
                        *labels);
        if (key_size > SETTING_MAX_TEXT_BYTES || strlen(*labels + key_size + 1) > SETTING_MAX_TEXT_BYTES)
            return FAIL(error, FAILURE_PARAMETER, "a label's key or value is longer than %d bytes",
                        SETTING_MAX_TEXT_BYTES);
    }
    return true;
}

static bool check_pins(const struct settings *settings, GError **error)
{
    size_t count = 0, bytes = 0;
    for (char **pattern = settings->counts; pattern && *pattern; count++, bytes += strlen(*pattern++) + 2)
        if (is_blank(*pattern))
            return FAIL(error, FAILURE_PARAMETER, "--count must be auto, or a function's name");
    for (char **value = settings->values; value && *value; count++, bytes += strlen(*value++) + 1)
        if (!setting_value_colon(*value, strlen(*value)))
            return FAIL(error, FAILURE_PARAMETER, "--value %s is not FUNCTION:WHAT, as in parse:arg1",
                        *value);
    return (count <= SETTING_MAX_PINS && bytes <= SETTING_MAX_PINS_BYTES) ||
           FAIL(error, FAILURE_PARAMETER,
                "--count and --value may have %d entries and %d bytes in all; use * for more",
                SETTING_MAX_PINS, SETTING_MAX_PINS_BYTES);
}

static bool read_interval(const char *text, int64_t *interval_ms)
{
    return duration_parse(text, interval_ms, NULL) && *interval_ms >= SETTING_MIN_INTERVAL_MS &&
           *interval_ms <= SETTING_MAX_INTERVAL_MS;
}

bool settings_check(const struct settings *settings, GError **error)
{
    static const char *const modes[] = {SETTING_MODE_NAMES, NULL};
    if (settings->service &&
        (is_blank(settings->service) || strlen(settings->service) > SETTING_MAX_TEXT_BYTES))
        return FAIL(error, FAILURE_PARAMETER, "--service must have from 1 to %d bytes",
                    SETTING_MAX_TEXT_BYTES);
    if (settings->rate &&
        !g_ascii_string_to_unsigned(settings->rate, 10, SETTING_MIN_RATE_HZ, SETTING_MAX_RATE_HZ, NULL, NULL))
        return FAIL(error, FAILURE_PARAMETER,
                    "--rate is \"%s\", and must be a whole number " SETTING_RATE_RANGE, settings->rate);
    if (settings->interval && !read_interval(settings->interval, &(int64_t){0}))
        return FAIL(error, FAILURE_PARAMETER, "--interval is \"%s\", and must be " SETTING_INTERVAL_RANGE,
                    settings->interval);
    if (settings->mode && !g_strv_contains(modes, settings->mode))
        return FAIL(error, FAILURE_PARAMETER, "--mode is \"%s\", and must be " SETTING_MODE_CHOICES,
                    settings->mode);
    return check_labels(settings->labels, error) && check_pins(settings, error);
}

static void export(const char *name, const char *value)
{
    if (value)
        g_setenv(name, value, TRUE);
}

/* A descendant may start in another directory. */
static void make_absolute(struct arena *arena, const char *name)
{
    const char *path = settings_variable(name);
    if (path && !g_path_is_absolute(path))
        export(name,
               arena_printf(arena, "%s/%s", (char *)arena_own(arena, g_get_current_dir(), g_free), path));
}

/* The last of a label's key wins, so the options go after the variable. */
static void export_list(struct arena *arena, const char *name, const char *separator, char **entries)
{
    if (!entries)
        return;
    const char *earlier = settings_variable(name),
               *given = arena_own(arena, g_strjoinv(separator, entries), g_free);
    export(name, earlier ? arena_printf(arena, "%s%s%s", earlier, separator, given) : given);
}

/* A recorder that finds just as many may probe them, since the launcher starts processes under them too. */
static void export_filters(struct arena *arena)
{
    g_autofree char *status = NULL;
    size_t bytes;
    struct filter_count filters = {0};
    if (g_file_get_contents("/proc/self/status", &status, &bytes, NULL))
        filter_count_read(&filters, status, bytes);
    const char *start = arena_printf(arena, "%u:", filters.count), *told = g_getenv(FILTERS_VARIABLE);
    if (!told || !g_str_has_prefix(told, start))
        export(FILTERS_VARIABLE, arena_printf(arena, "%s%s", start, filters.count ? "?" : ""));
}

void settings_export(const struct settings *settings, const char *command, const char *server)
{
    SCOPED_ARENA(arena);
    g_unsetenv(COLLECTOR_VARIABLE);
    export_filters(&arena);
    if (server)
        g_unsetenv("EMBERLINE_OUTPUT");
    export("EMBERLINE_URL", server);
    make_absolute(&arena, "EMBERLINE_OUTPUT");
    make_absolute(&arena, "EMBERLINE_TOKEN_FILE");
    make_absolute(&arena, "EMBERLINE_CA_FILE");
    const char *spool = settings_variable(SPOOL_VARIABLE);
    if (spool && g_ascii_strcasecmp(spool, "off") != 0)
        make_absolute(&arena, SPOOL_VARIABLE);

    /* Left to themselves, descendants would each report under their own name. */
    if (!settings_variable("EMBERLINE_SERVICE"))
        export("EMBERLINE_SERVICE", arena_own(&arena, g_path_get_basename(command), g_free));
    export("EMBERLINE_SERVICE", settings->service);
    export("EMBERLINE_RATE", settings->rate);
    export("EMBERLINE_MODE", settings->mode);
    int64_t interval_ms;
    if (settings->interval && read_interval(settings->interval, &interval_ms))
        export("EMBERLINE_INTERVAL", arena_printf(&arena, "%" G_GINT64_FORMAT "ms", interval_ms));
    export_list(&arena, "EMBERLINE_LABELS", ",", settings->labels);
    export_list(&arena, "EMBERLINE_COUNT", ";", settings->counts);
    export_list(&arena, "EMBERLINE_VALUES", ";", settings->values);
}

/* The labels that tell this run from the service's others, read as the agent reads them. */
static struct labels run_labels(struct arena *arena)
{
    struct label *host = ARENA_NEW(arena, struct label, 1);
    *host = (struct label){"host", g_get_host_name()};
    struct labels labels = {1, host};
    const char *list = settings_variable("EMBERLINE_LABELS");
    for (char *rest = list ? arena_text(arena, list) : NULL; rest;) {
        char *value = strsep(&rest, ","), *key = strsep(&value, "=");
        if (!value || is_blank(value))
            continue;
        struct label *label = ARENA_NEW(arena, struct label, 1);
        *label = (struct label){g_strstrip(key), g_strstrip(value)};
        labels = labels_merge(arena, labels, (struct labels){1, label});
    }
    return labels;
}

static const char *run_matchers(struct arena *arena)
{
    struct labels labels = run_labels(arena);
    GString *matchers = arena_string(arena);
    for (size_t i = 0; i < labels.count; i++) {
        GString *value = g_string_append(arena_string(arena), text_printable(arena, labels.items[i].value));
        g_string_replace(value, "\\", "\\\\", 0);
        g_string_replace(value, "\"", "\\\"", 0);
        g_string_append_printf(matchers, "%s%s=\"%s\"", i ? "," : "", labels.items[i].key, value->str);
    }
    return matchers->str;
}

const char *settings_link(struct arena *arena, const char *server, int64_t from_ms, int64_t until_ms)
{
    GString *link = g_string_append_c(g_string_append(arena_string(arena), server), '/');
    const char *service = g_strstrip(arena_text(arena, g_getenv("EMBERLINE_SERVICE")));
    client_add_parameter(link, "service", text_printable(arena, service));
    client_add_parameter(link, "match", run_matchers(arena));
    amount_append(g_string_append(link, "&from="), from_ms, 3);
    if (until_ms != TIME_MAX_MS)
        amount_append(g_string_append(link, "&until="), until_ms, 3);
    return link->str;
}
