#include "profile/matchers.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

/* Steps of backtracking for one value: a few milliseconds. */
#define MATCH_LIMIT 200000

struct term {
    const char *key, *value;
    bool negated, is_pattern;
    pcre2_code *pattern;
};

struct matchers {
    GArray *terms;
    bool is_for_process;
    pcre2_match_data *match_data;
    pcre2_match_context *match_context;
};

static char *skip_spaces(char *at)
{
    return at + strspn(at, " ");
}

static bool syntax_error(const char *at, const char *expected, GError **error)
{
    return FAIL(error, FAILURE_PARAMETER, "expected %s at %s%s%s", expected, *at ? "\"" : "the end", at,
                *at ? "\"" : "");
}

/* Unescapes the string where it stands. */
static bool take_quoted(char **at, const char **value, GError **error)
{
    char quote = **at;
    char *from = *at + 1, *to = from;
    *value = to;
    for (; *from != quote; *to++ = *from++) {
        if (*from == '\0')
            return syntax_error(from, "a closing quote", error);
        from += *from == '\\' && quote != '`' && (from[1] == quote || from[1] == '\\');
    }
    *to = '\0';
    *at = skip_spaces(from + 1);
    return true;
}

static bool take_value(struct arena *arena, char **at, const char **value, GError **error)
{
    if (**at && strchr("\"'`", **at))
        return take_quoted(at, value, error);
    size_t size = strcspn(*at, ",");
    *value = g_strchomp(arena_copy(arena, *at, size));
    *at += size;
    return true;
}

static bool take_key(struct arena *arena, char **at, const char **key, GError **error)
{
    if (**at == '"')
        return take_quoted(at, key, error);
    size_t size = label_key_length(*at);
    if (size == 0)
        return syntax_error(*at, "a label key", error);
    *key = arena_copy(arena, *at, size);
    *at = skip_spaces(*at + size);
    return true;
}

static bool take_term(struct arena *arena, char **at, struct term *term, GError **error)
{
    if (!take_key(arena, at, &term->key, error))
        return false;
    char *sign = *at;
    term->negated = g_str_has_prefix(sign, "!=") || g_str_has_prefix(sign, "!~");
    if ((*sign != '=' && !term->negated) || g_str_has_prefix(sign, "=="))
        return syntax_error(sign, "one of = != =~ !~", error);
    term->is_pattern = sign[1] == '~';
    *at = skip_spaces(sign + (term->negated || term->is_pattern ? 2 : 1));
    return take_value(arena, at, &term->value, error);
}

static bool parse_terms(struct arena *arena, const char *text, GArray *terms, GError **error)
{
    char *at = g_strstrip(arena_text(arena, text));
    if (*at == '{' && g_str_has_suffix(at, "}")) {
        at[strlen(at) - 1] = '\0';
        at++;
    }
    while (*(at = skip_spaces(at))) {
        struct term term = {0};
        if (!take_term(arena, &at, &term, error))
            return false;
        g_array_append_val(terms, term);
        if (*at != ',' && *at != '\0')
            return syntax_error(at, "a comma", error);
        at += *at == ',';
    }
    return true;
}

static bool pattern_error(const struct term *term, int code, GError **error)
{
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(code, reason, sizeof reason);
    return FAIL(error, FAILURE_PARAMETER, "the pattern \"%s\" for %s: %s", term->value, term->key,
                (char *)reason);
}

static bool compile(struct arena *arena, struct term *term, GError **error)
{
    int code;
    PCRE2_SIZE offset;
    term->pattern = pcre2_compile((PCRE2_SPTR)term->value, PCRE2_ZERO_TERMINATED,
                                  PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED, &code, &offset, NULL);
    if (!term->pattern)
        return pattern_error(term, code, error);
    arena_own(arena, term->pattern, (GDestroyNotify)pcre2_code_free);
    return true;
}

bool matchers_parse(struct arena *arena, const char *text, struct matchers **out, GError **error)
{
    struct matchers *matchers = ARENA_NEW(arena, struct matchers, 1);
    matchers->terms = arena_array(arena, sizeof(struct term));
    if (!parse_terms(arena, text, matchers->terms, error))
        return false;
    for (size_t i = 0; i < matchers->terms->len; i++) {
        struct term *term = &g_array_index(matchers->terms, struct term, i);
        if (term->is_pattern && !compile(arena, term, error))
            return false;
    }
    matchers->match_data =
        arena_own(arena, pcre2_match_data_create(1, NULL), (GDestroyNotify)pcre2_match_data_free);
    matchers->match_context =
        arena_own(arena, pcre2_match_context_create(NULL), (GDestroyNotify)pcre2_match_context_free);
    pcre2_set_match_limit(matchers->match_context, MATCH_LIMIT);
    *out = matchers;
    return true;
}

struct matchers *matchers_take(struct arena *arena, struct matchers *matchers, const char *const *keys)
{
    const GArray *all = matchers->terms;
    struct matchers *taken = ARENA_NEW(arena, struct matchers, 1);
    *taken = *matchers;
    taken->terms = arena_array(arena, sizeof(struct term));
    matchers->terms = arena_array(arena, sizeof(struct term));
    for (size_t i = 0; i < all->len; i++) {
        struct term term = g_array_index(all, struct term, i);
        g_array_append_val(g_strv_contains(keys, term.key) ? taken->terms : matchers->terms, term);
    }
    return taken;
}

struct matchers *matchers_for_process(struct arena *arena, const struct matchers *matchers)
{
    struct matchers *copy = ARENA_NEW(arena, struct matchers, 1);
    *copy = *matchers;
    copy->is_for_process = true;
    return copy;
}

bool matchers_are_empty(const struct matchers *matchers)
{
    return matchers->terms->len == 0;
}

bool matchers_mention(const struct matchers *matchers, struct labels labels)
{
    for (size_t i = 0; i < matchers->terms->len; i++)
        if (*labels_get(labels, g_array_index(matchers->terms, struct term, i).key))
            return true;
    return false;
}

bool matchers_test(const struct matchers *matchers, struct labels labels, bool *matches, GError **error)
{
    *matches = true;
    for (size_t i = 0; i < matchers->terms->len && *matches; i++) {
        const struct term *term = &g_array_index(matchers->terms, struct term, i);
        const char *value = labels_get(labels, term->key);
        if (matchers->is_for_process && (!*value || strcmp(term->key, "thread") == 0))
            continue;
        if (!term->is_pattern) {
            *matches = (strcmp(value, term->value) == 0) != term->negated;
            continue;
        }
        int result = pcre2_match(term->pattern, (PCRE2_SPTR)value, PCRE2_ZERO_TERMINATED, 0, 0,
                                 matchers->match_data, matchers->match_context);
        if (result < 0 && result != PCRE2_ERROR_NOMATCH)
            return pattern_error(term, result, error);
        *matches = (result >= 0) != term->negated;
    }
    return true;
}

bool labels_parse(struct arena *arena, const char *text, struct labels *out, GError **error)
{
    GArray *terms = arena_array(arena, sizeof(struct term));
    if (!parse_terms(arena, text, terms, error))
        return false;
    struct label *items = ARENA_NEW(arena, struct label, terms->len);
    for (size_t i = 0; i < terms->len; i++) {
        const struct term *term = &g_array_index(terms, struct term, i);
        if (term->negated || term->is_pattern)
            return FAIL(error, FAILURE_PARAMETER, "write %s=VALUE, and quote a value that starts with ~",
                        term->key);
        items[i] = (struct label){term->key, term->value};
    }
    return labels_accept(arena, items, terms->len, out, error);
}
