#include "api/v1/probe_request.h"

#include <json-c/json.h>
#include <string.h>

#include "base/text.h"
#include "probe_protocol.h"

#define MAX_JSON_BYTES (32 * 1024)

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_tokener, json_tokener_free)

static bool append_text(GString *out, json_object *value)
{
    if (!json_object_is_type(value, json_type_string))
        return false;
    text_append_printable(out, json_object_get_string(value), (size_t)json_object_get_string_len(value));
    return true;
}

static bool append_texts(GString *out, json_object *list)
{
    if (!json_object_is_type(list, json_type_array))
        return false;
    for (size_t i = 0; i < json_object_array_length(list); i++)
        if (!append_text(g_string_append(out, i ? ";" : ""), json_object_array_get_idx(list, i)))
            return false;
    return true;
}

/* As the parameter of that name would have it. */
static bool spell_field(GString *out, const char *name, json_object *value, GError **error)
{
    bool is_time = strcmp(name, "until") == 0 || strcmp(name, "for") == 0;
    if (is_time &&
        (json_object_is_type(value, json_type_int) || json_object_is_type(value, json_type_double)))
        return g_string_append(out, json_object_get_string(value));
    if (!value || append_text(out, value))
        return true;
    if (strcmp(name, "values") == 0)
        return append_texts(out, value) ||
               FAIL(error, FAILURE_PARAMETER, "values: it must be a list of strings");
    return FAIL(error, FAILURE_PARAMETER, "%s: it must be a string", name);
}

/* Adds the body's fields to the request's parameters. */
static bool read_body(struct request *request, GError **error)
{
    const GString *body = request->body;
    if (body->len == 0)
        return true;
    if (body->len > MAX_JSON_BYTES)
        return FAIL(error, FAILURE_TOO_LARGE, "the body is larger than the limit of %d KiB",
                    MAX_JSON_BYTES / 1024);
    g_autoptr(json_tokener) tokener = json_tokener_new();
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    g_autoptr(json_object) fields = json_tokener_parse_ex(tokener, body->str, (int)body->len);
    if (!json_object_is_type(fields, json_type_object))
        return FAIL(
            error, FAILURE_PARAMETER,
            "the body is not a JSON object, such as {\"service\": \"shop\", \"function\": \"parse\"}");
    struct json_object_iter field;
    json_object_object_foreachC(fields, field)
    {
        const char *name = text_printable(&request->arena, arena_text(&request->arena, field.key));
        GString *text = arena_string(&request->arena);
        if (!spell_field(text, name, field.val, error))
            return false;
        g_array_append_vals(request->parameters, &(struct parameter){name, text->str}, 1);
    }
    return request_check_parameters(request, PROBE_FIELDS " format", error);
}

static bool read_until(const struct request *request, int64_t *until_ms, GError **error)
{
    const char *until = request_text(request, "until"), *length = request_text(request, "for");
    if (until && length)
        return FAIL(error, FAILURE_PARAMETER, "for: give it or until, but not both");
    if (until)
        return time_parse(until, request->now_ms, until_ms, error) || FAIL_IN(error, "until: ");
    int64_t length_ms = PROBE_DEFAULT_MS;
    if (length && !duration_parse(length, &length_ms, error))
        return FAIL_IN(error, "for: ");
    *until_ms = request->now_ms + length_ms;
    return (length_ms > 0 && length_ms <= PROBE_MAX_HOURS * HOUR_MS) ||
           FAIL(error, FAILURE_PARAMETER, "for: a probe lasts more than no time, and at most %d hours",
                PROBE_MAX_HOURS);
}

/* One that is named need not have uploaded yet. */
static bool read_service(struct request *request, const char **out, GError **error)
{
    if ((*out = request_text(request, "service")))
        return true;
    struct snapshot *snapshot;
    GArray *services;
    if (!snapshot_open(request->data.store, &snapshot, error))
        return false;
    bool is_listed = snapshot_list_services(snapshot, &request->arena, NULL, &services, error);
    snapshot_close(snapshot);
    if (!is_listed)
        return false;
    if (services->len != 1)
        return FAIL(error, FAILURE_PARAMETER, "service: give one, since the server holds %u", services->len);
    *out = g_array_index(services, struct service, 0).name;
    return true;
}

static const char *text_or_empty(const struct request *request, const char *name)
{
    const char *text = request_text(request, name);
    return text ? text : "";
}

bool request_read_probe(struct request *request, struct probe *out, GError **error)
{
    if (!read_body(request, error))
        return false;
    *out = (struct probe){.match = text_or_empty(request, "match"),
                          .function = text_or_empty(request, "function"),
                          .values = text_or_empty(request, "values")};
    if (!read_service(request, &out->service, error) || !read_until(request, &out->until_ms, error) ||
        !probe_accept(&request->arena, out, request->now_ms, error))
        return false;
    return !*out->values || request->has_tokens ||
           FAIL(error, FAILURE_FORBIDDEN,
                "values: a server with no tokens takes only counts, since anyone who can reach it could read "
                "a program's data; start it with --tokens");
}
