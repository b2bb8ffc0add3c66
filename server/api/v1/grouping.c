#include "api/v1/grouping.h"

#include <string.h>

#include "base/intern.h"
#include "base/json.h"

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

void json_group(GString *out, const GArray *keys, const char *const *values)
{
    json_open_object(out, "labels");
    for (size_t i = 0; i < keys->len; i++)
        json_string(out, g_array_index(keys, const char *, i), values[i]);
    json_close_object(out);
}
