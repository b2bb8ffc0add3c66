#include "http/request.h"

#include <microhttpd.h>
#include <string.h>

#include "base/text.h"
#include "base/times.h"

/* Its index among the space-separated `words`, or -1. */
static int word_index(const char *words, const char *word)
{
    for (int index = 0; *words; index++) {
        size_t size = strcspn(words, " ");
        if (size == strlen(word) && memcmp(words, word, size) == 0)
            return index;
        words += size + (words[size] == ' ');
    }
    return -1;
}

static const char *word_list(struct arena *arena, const char *words)
{
    GString *list = g_string_append(arena_string(arena), *words ? words : "none");
    g_string_replace(list, " ", ", ", 0);
    return list->str;
}

const char *request_header(struct request *request, const char *name)
{
    const char *value = MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
    return value ? text_printable(&request->arena, value) : NULL;
}

bool request_check_parameters(struct request *request, const char *known, GError **error)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < request->parameters->len; i++) {
        const char *name = g_array_index(request->parameters, struct parameter, i).name;
        int index = word_index(known, name);
        if (index < 0)
            return FAIL(error, FAILURE_PARAMETER, "%s has no parameter \"%s\"; it takes: %s", request->path,
                        name, word_list(&request->arena, known));
        if (seen >> index & 1)
            return FAIL(error, FAILURE_PARAMETER, "the parameter %s is given twice", name);
        seen |= (uint64_t)1 << index;
    }
    return true;
}

const char *request_text(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->parameters->len; i++) {
        const struct parameter *parameter = &g_array_index(request->parameters, struct parameter, i);
        if (strcmp(parameter->name, name) == 0 && *parameter->value)
            return parameter->value;
    }
    return NULL;
}

bool request_required(const struct request *request, const char *name, const char **out, GError **error)
{
    *out = request_text(request, name);
    return *out || FAIL(error, FAILURE_PARAMETER, "%s needs the parameter %s", request->path, name);
}

bool request_count(const struct request *request, const char *name, size_t *out, GError **error)
{
    const char *text = request_text(request, name);
    guint64 count = *out;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, SIZE_MAX, &count, NULL))
        return FAIL(error, FAILURE_PARAMETER, "%s: \"%s\" is not a whole number of at least 1", name, text);
    *out = count;
    return true;
}

bool request_choice(const struct request *request, const char *name, const char *choices, int *out,
                    GError **error)
{
    SCOPED_ARENA(arena);
    const char *text = request_text(request, name);
    if (text && (*out = word_index(choices, text)) < 0)
        return FAIL(error, FAILURE_PARAMETER, "%s: \"%s\" is not one of: %s", name, text,
                    word_list(&arena, choices));
    return true;
}

bool request_flag(const struct request *request, const char *name, bool *out, GError **error)
{
    int choice = *out;
    bool is_valid = request_choice(request, name, "false true 0 1", &choice, error);
    *out = choice % 2;
    return is_valid;
}

static bool request_time(const struct request *request, const char *name, int64_t *out, GError **error)
{
    const char *text = request_text(request, name);
    return !text || time_parse(text, request->now_ms, out, error) || FAIL_IN(error, "%s: ", name);
}

bool request_range_in(const struct request *request, const char *from, const char *until, int64_t *from_ms,
                      int64_t *until_ms, GError **error)
{
    *from_ms = TIME_MIN_MS;
    *until_ms = TIME_MAX_MS;
    if (!request_time(request, from, from_ms, error) || !request_time(request, until, until_ms, error))
        return false;
    SCOPED_ARENA(arena);
    return *from_ms <= *until_ms ||
           FAIL(error, FAILURE_PARAMETER, "%s (%s) is after %s (%s)", from, time_format(&arena, *from_ms),
                until, time_format(&arena, *until_ms));
}

bool request_range(const struct request *request, int64_t *from_ms, int64_t *until_ms, GError **error)
{
    return request_range_in(request, "from", "until", from_ms, until_ms, error);
}
