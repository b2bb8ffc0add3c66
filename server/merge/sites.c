#include "merge/sites.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

struct sites {
    struct arena *arena;
    struct frames *frames;
    struct intern_table *texts, *keys;
    GArray *names; /* struct site_name */
};

/* It has no padding. */
struct site_key {
    struct location location;
    uint32_t text, callee;
    uint64_t kind;
};

struct sites *sites_create(struct arena *arena, struct frames *frames)
{
    struct sites *sites = ARENA_NEW(arena, struct sites, 1);
    *sites = (struct sites){arena, frames, intern_table_create(arena), intern_table_create(arena),
                            arena_array(arena, sizeof(struct site_name))};
    return sites;
}

/* Such as "memcpy in parse at json.c:41", or with no debug file "memcpy in parse+0x1a". */
static const char *describe(const struct sites *sites, const char *operation, const struct site_key *key)
{
    struct functions *functions = sites->frames->functions;
    GString *name = g_string_append(arena_string(sites->arena), operation);
    if (key->callee != NO_FUNCTION)
        g_string_append_printf(name, " of %s", function_short_name(functions, key->callee));
    g_string_append_printf(name, " in %s", function_short_name(functions, key->location.function));
    if (key->location.line) {
        struct source_line at = frames_line(sites->frames, key->location.line);
        g_string_append_printf(name, " at %s:%" PRIu32, basename(at.file), at.line);
    } else if (key->location.offset) {
        g_string_append_printf(name, "+0x%" PRIx64, key->location.offset);
    }
    return name->str;
}

bool summary_is_argument(const struct value_summary *summary)
{
    return summary->location && strcmp(summary->site, "argument") == 0;
}

uint32_t sites_add(struct sites *sites, const struct stacks *stacks, const struct value_summary *summary,
                   uint32_t leaf)
{
    struct site_key key = {.location.function = NO_FUNCTION,
                           .text = intern_text(sites->texts, summary->site),
                           .callee = summary_is_argument(summary) ? leaf : NO_FUNCTION,
                           .kind = summary->kind};
    if (summary->location)
        key.location = frames_locate(sites->frames, stacks, summary->location - 1);
    uint32_t number = intern(sites->keys, &key, sizeof key);
    if (number == sites->names->len) {
        const char *text = text_printable(sites->arena, intern_get(sites->texts, key.text).bytes);
        struct site_name name = {summary->location ? describe(sites, text, &key) : text,
                                 summary->location ? text : NULL, key.location, summary->kind,
                                 key.callee != NO_FUNCTION};
        g_array_append_val(sites->names, name);
    }
    return number;
}

struct site_name sites_get(const struct sites *sites, uint32_t number)
{
    return g_array_index(sites->names, struct site_name, number);
}

static bool is_at(const struct sites *sites, uint32_t line, const char *text)
{
    struct source_line at = frames_line(sites->frames, line);
    g_autofree char *place = g_strdup_printf("/%s:%" PRIu32, at.file, at.line);
    return g_str_has_suffix(place, text) && strlen(text) < strlen(place) &&
           place[strlen(place) - strlen(text) - 1] == '/';
}

bool sites_match(const struct sites *sites, uint32_t number, const char *text)
{
    struct site_name site = sites_get(sites, number);
    return strcmp(site.name, text) == 0 || g_strcmp0(site.operation, text) == 0 ||
           (site.location.line && is_at(sites, site.location.line, text));
}

/* Where no site recorded anything there is no telling a wrong name from a quiet site. */
bool sites_check(const struct sites *sites, const char *text, GError **error)
{
    SCOPED_ARENA(arena);
    struct intern_table *known = intern_table_create(&arena);
    for (uint32_t number = 0; number < sites->names->len; number++) {
        if (sites_match(sites, number, text))
            return true;
        struct site_name site = sites_get(sites, number);
        intern_text(known, site.operation ? site.operation : site.name);
    }
    return sites->names->len == 0 ||
           FAIL(error, FAILURE_NOT_FOUND, "there is no site \"%s\" in this selection; there are: %s", text,
                text_list(&arena, intern_sorted_texts(known, &arena)));
}
