#include "store/clickhouse/config.h"

#include <string.h>

#define HOST "(?:[\\w.-]+|\\[[[:xdigit:]:.]+\\])(?::\\d{1,5})?"
#define URL "^clickhouse(s?)://(" HOST "(?:," HOST ")*)/([A-Za-z_]\\w*)/?(?:\\?cluster=([\\w-]+))?$"

static const char *variable(struct arena *arena, const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? arena_text(arena, value) : NULL;
}

static bool read_password(struct arena *arena, const char **out, GError **error)
{
    const char *path = variable(arena, "EMBERLINE_DB_PASSWORD_FILE");
    *out = variable(arena, "EMBERLINE_DB_PASSWORD");
    if (!path)
        return true;
    if (*out)
        return FAIL(error, FAILURE_PARAMETER,
                    "set EMBERLINE_DB_PASSWORD or EMBERLINE_DB_PASSWORD_FILE, not both");
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, error))
        return FAIL_IN(error, "EMBERLINE_DB_PASSWORD_FILE: ");
    const char *line = text + (g_str_has_prefix(text, "\ufeff") ? 3 : 0);
    *out = arena_copy(arena, line, strcspn(line, "\r\n"));
    return true;
}

static const char *part(struct arena *arena, const GMatchInfo *match, int number)
{
    const char *text = arena_own(arena, g_match_info_fetch(match, number), g_free);
    return text && *text ? text : NULL;
}

bool clickhouse_config_parse(struct arena *arena, const char *url, struct clickhouse_config *out,
                             GError **error)
{
    g_autoptr(GRegex) regex = g_regex_new(URL, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    /* Neither message repeats the URL, which may hold a password. */
    if (strchr(url, '@'))
        return FAIL(error, FAILURE_PARAMETER,
                    "anyone on this machine can read a password in the URL; set EMBERLINE_DB_USER, and "
                    "EMBERLINE_DB_PASSWORD or EMBERLINE_DB_PASSWORD_FILE");
    if (!g_regex_match(regex, url, 0, &match))
        return FAIL(
            error, FAILURE_PARAMETER,
            "the database's URL must be clickhouse://HOST:PORT/DATABASE, or clickhouses:// for HTTPS, with "
            "?cluster=NAME for a cluster; a DATABASE has letters, digits and _");

    *out = (struct clickhouse_config){.hosts = arena_array(arena, sizeof(const char *)),
                                      .database = part(arena, match, 3),
                                      .cluster = part(arena, match, 4),
                                      .user = variable(arena, "EMBERLINE_DB_USER"),
                                      .ca_file = variable(arena, "EMBERLINE_DB_CA_FILE"),
                                      .settings = arena_string(arena)};
    bool is_secure = part(arena, match, 1);
    g_auto(GStrv) hosts = g_strsplit(part(arena, match, 2), ",", -1);
    for (char **host = hosts; *host; host++) {
        bool has_port = strchr(*host, ':') && !g_str_has_suffix(*host, "]");
        const char *base = is_secure ? arena_printf(arena, "https://%s%s", *host, has_port ? "" : ":8443")
                                     : arena_printf(arena, "http://%s%s", *host, has_port ? "" : ":8123");
        g_array_append_val(out->hosts, base);
    }
    return read_password(arena, &out->password, error);
}
