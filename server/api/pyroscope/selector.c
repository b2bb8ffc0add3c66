#include "api/pyroscope/selector.h"

#include "base/text.h"

static const char *const source_keys[] = {"__name__", TYPE_LABEL, SERVICE_LABEL, NULL};

struct labels source_labels(struct arena *arena, const char *service, struct profile_type type)
{
    const char *values[] = {type.name, type.id, service};
    struct label *items = ARENA_NEW(arena, struct label, G_N_ELEMENTS(values));
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        items[i] = (struct label){source_keys[i], values[i]};
    return (struct labels){G_N_ELEMENTS(values), items};
}

bool is_source_label(const char *key)
{
    return g_strv_contains(source_keys, key);
}

bool selector_parse(struct arena *arena, const char *text, struct selector *out, GError **error)
{
    /* Grafana's editor takes several lines. */
    const char *line = text_printable(arena, g_strdelimit(arena_text(arena, text), "\t\r\n", ' '));
    struct matchers *matchers;
    if (!matchers_parse(arena, line, &matchers, error))
        return FAIL_IN(error, "the selector: ");
    out->source = matchers_take(arena, matchers, source_keys);
    out->series = matchers;
    return true;
}
