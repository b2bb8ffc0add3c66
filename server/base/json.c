#include "base/json.h"

#include <math.h>

#include "base/query_budget.h"

static void append_quoted(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ') {
            g_string_append_printf(out, "\\u%04x", *at);
            continue;
        }
        if (*at == '"' || *at == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at);
    }
    g_string_append_c(out, '"');
}

static GString *start_value(GString *out, const char *key)
{
    if (!query_budget_has_room(0))
        g_string_truncate(out, 0);
    if (out->len > 0 && out->str[out->len - 1] != '{' && out->str[out->len - 1] != '[')
        g_string_append_c(out, ',');
    if (key) {
        append_quoted(out, key);
        g_string_append_c(out, ':');
    }
    return out;
}

void json_open_object(GString *out, const char *key)
{
    g_string_append_c(start_value(out, key), '{');
}

void json_close_object(GString *out)
{
    g_string_append_c(out, '}');
}

void json_open_array(GString *out, const char *key)
{
    g_string_append_c(start_value(out, key), '[');
}

void json_close_array(GString *out)
{
    g_string_append_c(out, ']');
}

void json_string(GString *out, const char *key, const char *text)
{
    if (text && query_budget_has_room(0))
        append_quoted(start_value(out, key), text);
    else
        g_string_append(start_value(out, key), "null");
}

void json_decimal(GString *out, const char *key, amount value, unsigned decimals)
{
    amount_append(start_value(out, key), value, decimals);
}

void json_integer(GString *out, const char *key, amount value)
{
    json_decimal(out, key, value, 0);
}

void json_integer_or_null(GString *out, const char *key, amount value, bool known)
{
    if (known)
        json_integer(out, key, value);
    else
        json_string(out, key, NULL);
}

void json_real(GString *out, const char *key, double value)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(start_value(out, key),
                    isfinite(value) ? g_ascii_formatd(text, sizeof text, "%.9g", value) : "null");
}

void json_bool(GString *out, const char *key, bool value)
{
    g_string_append(start_value(out, key), value ? "true" : "false");
}

void json_strings(GString *out, const char *key, const GArray *texts)
{
    JSON_COLUMN (out, key, i, texts->len)
        json_string(out, NULL, g_array_index(texts, const char *, i));
}
