#include "symbols/short_name.h"

#include <string.h>

static bool is_word_char(char c)
{
    return g_ascii_isalnum(c) || c == '_' || (c & 0x80);
}

static int nesting_change(const char *at)
{
    return (*at == '<') - (*at == '>' && at[-1] != '-');
}

/* The bracket that closes the one at `at`; NULL if there is none before `end`. */
static const char *closing_bracket(const char *at, const char *end)
{
    for (int depth = 0; at < end; at++)
        if ((depth += nesting_change(at)) == 0)
            return at;
    return NULL;
}

/* The first place where `word` stands outside all brackets, or NULL. */
static const char *find_outside(const char *at, const char *end, const char *word)
{
    for (int depth = 0; at + strlen(word) <= end; depth += nesting_change(at++))
        if (depth == 0 && strncmp(at, word, strlen(word)) == 0)
            return at;
    return NULL;
}

/* Leaves out generic arguments and, if asked, the modules before each name. */
static void append_plain(GString *out, const char *at, const char *end, bool drop_modules)
{
    for (size_t start = out->len; at && at < end;) {
        if (*at == '<' && at[-1] != '<') {
            at = closing_bracket(at, end);
            at += at != NULL;
        } else if (g_str_has_prefix(at, "::<")) {
            at += strlen("::");
        } else if (drop_modules && g_str_has_prefix(at, "::") && at[2] != '{') {
            while (out->len > start &&
                   (is_word_char(out->str[out->len - 1]) || strchr("{}#:", out->str[out->len - 1])))
                g_string_truncate(out, out->len - 1);
            at += strlen("::");
        } else {
            g_string_append_c(out, *at++);
        }
    }
}

static void append_as(GString *out, const char *type, const char *type_end, const char *trait,
                      const char *trait_end)
{
    append_plain(g_string_append_c(out, '<'), type, type_end, true);
    append_plain(g_string_append(out, " as "), trait, trait_end, true);
    g_string_append_c(out, '>');
}

/* What an impl block is for: "Type", "Type as Trait" or "Trait for Type". */
static void append_impl(GString *out, const char *at, const char *end)
{
    const char *as = find_outside(at, end, " as "), *for_ = find_outside(at, end, " for ");
    if (as) {
        append_as(out, at, as, as + strlen(" as "), end);
    } else if (for_) {
        append_as(out, for_ + strlen(" for "), end, at, for_);
    } else if (is_word_char(*at) && !g_str_has_prefix(at, "dyn ")) {
        append_plain(out, at, end, false);
    } else {
        append_plain(g_string_append_c(out, '<'), at, end, true);
        g_string_append_c(out, '>');
    }
}

bool rust_name_shorten(const char *path, GString *out)
{
    const char *end = path + strlen(path), *rest = path;
    const char *impl = *path == '<' ? NULL : find_outside(path + (*path != '\0'), end, "::<impl ");
    if (impl || *path == '<') {
        const char *open = impl ? impl + strlen("::") : path, *close = closing_bracket(open, end);
        if (!close)
            return false;
        append_impl(out, open + strlen(impl ? "<impl " : "<"), close);
        rest = close + 1;
    }
    append_plain(out, rest, end, false);
    return out->len > 0;
}
