#include "profile/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"

static bool text_accept(struct arena *arena, const char *what, size_t most_bytes, const char **name,
                        GError **error)
{
    size_t size = strlen(*name);
    if (size == 0)
        return FAIL(error, FAILURE_PROFILE, "the %s is empty", what);
    if (size > most_bytes)
        return FAIL(error, FAILURE_PROFILE, "the %s \"%s\" is longer than the limit of %zu bytes", what,
                    text_excerpt(arena, *name, size), most_bytes);
    *name = text_printable(arena, *name);
    return true;
}

bool name_accept(struct arena *arena, const char *what, const char **name, GError **error)
{
    return text_accept(arena, what, MAX_NAME_BYTES, name, error);
}

size_t label_key_length(const char *text)
{
    if (!g_ascii_isalpha(*text) && *text != '_')
        return 0;
    return strspn(text, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-");
}

static bool label_accept(struct arena *arena, struct label *label, GError **error)
{
    if (!name_accept(arena, "label key", &label->key, error))
        return false;
    if (label->key[label_key_length(label->key)] != '\0')
        return FAIL(error, FAILURE_PROFILE, "the label key \"%s\" does not match [A-Za-z_][A-Za-z0-9_.-]*",
                    label->key);
    return text_accept(arena, "value", MAX_LABEL_VALUE_BYTES, &label->value, error) ||
           FAIL_IN(error, "label %s: ", label->key);
}

bool labels_accept(struct arena *arena, struct label *items, size_t count, struct labels *out, GError **error)
{
    if (count > MAX_LABELS)
        return FAIL(error, FAILURE_PROFILE, "%zu labels are more than the limit of %d", count, MAX_LABELS);
    for (size_t i = 0; i < count; i++)
        if (!label_accept(arena, &items[i], error))
            return false;
    if (count > 1)
        qsort(items, count, sizeof *items, text_compare);
    for (size_t i = 1; i < count; i++)
        if (strcmp(items[i - 1].key, items[i].key) == 0)
            return FAIL(error, FAILURE_PROFILE, "the label %s is given twice", items[i].key);
    *out = (struct labels){count, items};
    return true;
}

struct labels labels_merge(struct arena *arena, struct labels base, struct labels over)
{
    if (base.count == 0 || over.count == 0)
        return base.count ? base : over;

    struct label *items = ARENA_NEW(arena, struct label, base.count + over.count);
    size_t count = 0;
    for (size_t b = 0, o = 0; b < base.count || o < over.count;) {
        int order = b == base.count ? 1 : o == over.count ? -1 : strcmp(base.items[b].key, over.items[o].key);
        items[count++] = order < 0 ? base.items[b] : over.items[o++];
        b += order <= 0;
    }
    return (struct labels){count, items};
}

struct labels labels_without(struct arena *arena, struct labels labels, struct labels other)
{
    struct label *items = ARENA_NEW(arena, struct label, labels.count);
    size_t count = 0;
    for (size_t i = 0; i < labels.count; i++)
        if (!*labels_get(other, labels.items[i].key))
            items[count++] = labels.items[i];
    return (struct labels){count, items};
}

const char *labels_get(struct labels labels, const char *key)
{
    for (size_t i = 0; i < labels.count; i++)
        if (strcmp(labels.items[i].key, key) == 0)
            return labels.items[i].value;
    return "";
}

void labels_serialize(struct labels labels, GString *out)
{
    for (size_t i = 0; i < labels.count; i++) {
        g_string_append_c(g_string_append(out, labels.items[i].key), '=');
        g_string_append_c(g_string_append(out, labels.items[i].value), '\n');
    }
}

struct labels labels_deserialize(struct arena *arena, const char *text)
{
    size_t lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';

    struct label *items = ARENA_NEW(arena, struct label, lines);
    char *rest = arena_text(arena, text);
    for (size_t i = 0; i < lines; i++) {
        char *line = strsep(&rest, "\n");
        items[i].key = strsep(&line, "=");
        items[i].value = line ? line : "";
    }
    return (struct labels){lines, items};
}
