#include "merge/groups.h"

#include <string.h>

struct groups groups_create(struct arena *arena, const GArray *keys)
{
    return (struct groups){keys, intern_table_create(arena), arena_string(arena)};
}

uint32_t groups_add(struct groups *groups, const char *service, struct labels labels)
{
    GString *identity = g_string_truncate(groups->buffer, 0);
    for (size_t i = 0; i < groups->keys->len; i++) {
        const char *key = g_array_index(groups->keys, const char *, i);
        g_string_append(identity, strcmp(key, GROUP_BY_SERVICE) == 0 ? service : labels_get(labels, key));
        g_string_append_c(identity, '\n');
    }
    return intern(groups->identities, identity->str, identity->len);
}

const char *group_identity(const struct groups *groups, uint32_t group)
{
    return intern_get(groups->identities, group).bytes;
}

const char *const *group_values(const struct groups *groups, struct arena *arena, uint32_t group)
{
    const char **values = ARENA_NEW(arena, const char *, groups->keys->len);
    char *rest = arena_text(arena, group_identity(groups, group));
    for (size_t i = 0; i < groups->keys->len; i++)
        values[i] = strsep(&rest, "\n");
    return values;
}

const char *group_describe(struct arena *arena, const GArray *keys, const char *const *values)
{
    GString *text = arena_string(arena);
    for (size_t i = 0; i < keys->len; i++)
        g_string_append_printf(text, "%s%s=%s", i > 0 ? "," : "", g_array_index(keys, const char *, i),
                               values[i]);
    return text->str;
}
