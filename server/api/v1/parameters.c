#include "api/v1/parameters.h"

#include <string.h>

#include "base/intern.h"

bool request_open_query(const struct request *request, struct arena *arena, struct query *out, GError **error)
{
    if (!query_open(out, request->data, arena, error))
        return false;
    const char *match = request_text(request, "match");
    struct matchers *matchers;
    if (!matchers_parse(arena, match ? match : "", &matchers, error))
        return FAIL_IN(error, "match: ");
    out->selection.matchers = matchers;
    return request_range(request, &out->selection.from_ms, &out->selection.until_ms, error);
}

bool request_open_reply(struct request *request, struct arena *arena, struct reply *out, GError **error)
{
    *out = (struct reply){request, request->reply, .arena = arena};
    return request_open_query(request, arena, &out->query, error) &&
           query_select(&out->query, request_text(request, "service"), request_text(request, "metric"),
                        error);
}

bool request_group_keys(const struct request *request, struct arena *arena, const char *otherwise,
                        const GArray **out, GError **error)
{
    const char *given = request_text(request, "by"), *text = given ? given : otherwise;
    struct intern_table *keys = intern_table_create(arena);
    for (char *rest = text ? arena_text(arena, text) : NULL; rest;) {
        const char *key = g_strstrip(strsep(&rest, ","));
        if (*key == '\0' || key[label_key_length(key)] != '\0')
            return FAIL(error, FAILURE_PARAMETER,
                        "by: \"%s\" is not a label key; write by=host or by=host,thread", key);
        intern_text(keys, key);
    }
    *out = intern_sorted_texts(keys, arena);
    return true;
}
