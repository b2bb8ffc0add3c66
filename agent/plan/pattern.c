#include "plan/pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plan/names.h"
#include "plan/scratch.h"

/* The server's mark for parameters that it has left out. */
#define ELLIPSIS "\xe2\x80\xa6"
#define LONGEST_PATTERN_BYTES (16 * KIB)

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Past `start`, or NULL if the text does not begin so. */
static const char *after(const char *text, const char *start)
{
    return starts_with(text, start) ? text + strlen(start) : NULL;
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (name_is_word_char(at[length]))
        length++;
    return length;
}

/* Mangling abbreviates these, and encodes what is not ASCII. */
static bool is_in_symbol(const char *word, size_t length)
{
    static const char spelt_out[] =
        "std allocator basic_string basic_istream basic_ostream basic_iostream operator";
    for (size_t i = 0; i < length; i++)
        if (word[i] & 0x80)
            return false;
    return !memmem(spelt_out, sizeof spelt_out, word, length);
}

/* The last of the function's own name, which is after any space and before its parameters. */
static char *choose_word(const char *text)
{
    const char *word = "", *past;
    size_t chosen_length = 0;
    for (const char *at = text; *at && *at != '(' && !starts_with(at, "operator");) {
        size_t length = word_length(at);
        if (*at == ' ')
            chosen_length = 0;
        if (length && is_in_symbol(at, length))
            word = at, chosen_length = length;
        if (!length && strchr("<[{", *at) && !name_after_brackets(at))
            break;
        at = (past = name_after_brackets(at)) ? past : at + MAX(length, 1);
    }
    return scratch_text(word, chosen_length);
}

void pattern_init(struct pattern *pattern, const char *text)
{
    bool is_anchored = starts_with(text, "::");
    text += is_anchored ? strlen("::") : 0;
    *pattern = (struct pattern){text, choose_word(text), is_anchored, strchr(text, '*'),
                                *text && !text[strspn(text, "*")]};
}

void pattern_deinit(struct pattern *pattern)
{
    scratch_free(pattern->word);
}

/* A pair of places, in the pattern and in the name. */
struct place {
    uint16_t pattern, name;
};

struct comparison {
    const struct pattern *pattern;
    const char *name;
    size_t name_length;
    uint8_t *seen; /* a bit for each pair */
    ARRAY(struct place) pending;
};

static void offer(struct comparison *comparison, const char *in_pattern, const char *in_name)
{
    if (!in_name)
        return;
    struct place place = {(uint16_t)(in_pattern - comparison->pattern->text),
                          (uint16_t)(in_name - comparison->name)};
    size_t bit = place.pattern * (comparison->name_length + 1) + place.name;
    if (isclr(comparison->seen, bit)) {
        setbit(comparison->seen, bit);
        *ARRAY_ADD(comparison->pending) = place;
    }
}

/* A star is itself in "operator*", and after a type among parameters. */
static size_t wildcard_length(const char *text, const char *at)
{
    if (*at != '*')
        return starts_with(at, ELLIPSIS) ? strlen(ELLIPSIS) : 0;
    int depth = 0;
    for (const char *before = text; before < at; before++)
        depth += (*before == '(' || *before == '<') - (*before == ')' || *before == '>');
    bool is_pointer = depth > 0 && !strchr("(<, :", at[-1]);
    size_t length = strlen("operator");
    return !is_pointer && !((size_t)(at - text) >= length && starts_with(at - length, "operator"));
}

static const char *after_qualifiers(const char *at)
{
    for (const char *next; (next = after(at, " const")) || (next = after(at, " volatile")) ||
                           (next = after(at, " &&")) || (next = after(at, " &"));)
        at = next;
    return at;
}

/* Past the next "::" of the same name, or NULL. */
static const char *after_scope(const char *at)
{
    while (at && !starts_with(at, "::")) {
        if (name_is_word_char(*at) || *at == '~')
            at++;
        else if ((at = name_after_brackets(at)) && at[-1] == ')')
            at = after_qualifiers(at);
    }
    return at ? at + strlen("::") : NULL;
}

/* One that has no name, or that only gives a library's version. */
static bool is_silent_scope(const char *at)
{
    size_t length = word_length(at);
    return starts_with(at, "(anonymous namespace)::") || starts_with(at, "__cxx11::") ||
           starts_with(at, "__1::") || starts_with(at, "_V2::") ||
           (memmem(at, length, "_abi_", strlen("_abi_")) && at[length - 1] >= '0' && at[length - 1] <= '9');
}

/* Rust has "<Type>::method" and "<Type as Trait>::method", which people write as "Type::method". */
static const char *after_impl_mark(const char *name, const char *at)
{
    if (*name != '<' || (at != name && *at != '>' && !starts_with(at, " as ")))
        return NULL;
    const char *end = name_after_brackets(name);
    return at == name ? at + 1 : end && (at + 1 == end || (*at == ' ' && at < end)) ? end : NULL;
}

static void offer_omissions(struct comparison *comparison, const char *p, const char *n)
{
    const char *text = comparison->pattern->text, *name = comparison->name;
    char last = (char)(n > name ? n[-1] : ' ');
    bool starts_name = p == text ? !comparison->pattern->is_anchored : strchr("<( &", p[-1]) != NULL;
    if (!name_is_word_char(last) && (starts_name || is_silent_scope(n)))
        offer(comparison, p, after_scope(n));
    if (*n != '{' && n > name)
        offer(comparison, p, name_after_brackets(starts_with(n, "::<") ? n + strlen("::") : n));
    if (*n == ' ' && (last == ',' || n[1] == '<' || n[1] == '>'))
        offer(comparison, p, n + 1);
    if (last == ')')
        offer(comparison, p, after_qualifiers(n));
    if (last == '}')
        offer(comparison, p, after(n, "::operator()"));
    offer(comparison, p, after_impl_mark(name, n));
}

static void offer_moves(struct comparison *comparison, const char *p, const char *n)
{
    size_t wildcard = wildcard_length(comparison->pattern->text, p);
    const char *past = wildcard ? name_after_brackets(n) : NULL;
    if (*n)
        offer_omissions(comparison, p, n);
    if (wildcard && *n)
        offer(comparison, p, past ? past : n + 1);
    if (wildcard)
        offer(comparison, p + wildcard, n);
    else if (*p && *p == *n)
        offer(comparison, p + 1, n + 1);
}

/* No pair of places is tried twice, so no pattern takes long. */
static bool matches_name(const struct pattern *pattern, const char *name)
{
    struct comparison comparison = {.pattern = pattern, .name = name, .name_length = strlen(name)};
    size_t length = strlen(pattern->text),
           seen_bytes = (length + 1) * (comparison.name_length + 1) / NBBY + 1;
    if (length > LONGEST_PATTERN_BYTES)
        return false;
    comparison.seen = memset(scratch_resize(NULL, seen_bytes), 0, seen_bytes);
    offer(&comparison, pattern->text, name);
    bool is_match = false;
    while (comparison.pending.count && !is_match) {
        struct place place = comparison.pending.items[--comparison.pending.count];
        is_match = place.pattern == length && place.name == comparison.name_length;
        offer_moves(&comparison, pattern->text + place.pattern, name + place.name);
    }
    scratch_free(comparison.seen);
    scratch_free(comparison.pending.items);
    return is_match;
}

/* The server shows "path::<impl Trait for Type>::f" as "<Type as Trait>::f". */
static bool respell_impl(const char *name, char other[NAME_MOST_BYTES])
{
    const char *open = strstr(name, "::<impl "),
               *end = open ? name_after_brackets(open + strlen("::")) : NULL;
    if (!end)
        return false;
    const char *first = open + strlen("::<impl "), *word = memmem(first, (size_t)(end - first), " for ", 5);
    if (word)
        snprintf(other, NAME_MOST_BYTES, "<%.*s as %.*s>%s", (int)(end - 1 - word - 5), word + 5,
                 (int)(word - first), first, end);
    else
        snprintf(other, NAME_MOST_BYTES, "<%s", first);
    return true;
}

/* And it shows clang's "$_0" as "{lambda#1}". */
static bool respell_lambdas(const char *name, char other[NAME_MOST_BYTES])
{
    size_t length = 0;
    const char *at = name;
    for (char *mark; length < NAME_MOST_BYTES && (mark = strstr(at, "$_")); at = mark) {
        int before = (int)(mark - at);
        unsigned long number = strtoul(mark + strlen("$_"), &mark, 10);
        length += (size_t)snprintf(other + length, NAME_MOST_BYTES - length, "%.*s{lambda#%lu}", before, at,
                                   number + 1);
    }
    return at != name && length < NAME_MOST_BYTES &&
           snprintf(other + length, NAME_MOST_BYTES - length, "%s", at) >= 0;
}

static bool matches_in_style(const struct pattern *pattern, const char *symbol, enum name_style style)
{
    char name[NAME_MOST_BYTES], other[NAME_MOST_BYTES];
    bool is_mangled = name_demangle(symbol, style, name);
    return matches_name(pattern, name) ||
           (is_mangled && (respell_impl(name, other) || respell_lambdas(name, other)) &&
            matches_name(pattern, other));
}

static bool matches_mangled(const struct pattern *pattern, const char *symbol)
{
    char *stem = scratch_text(symbol, MIN(name_stem_length(symbol), NAME_MOST_BYTES));
    bool is_match = matches_name(pattern, stem);
    scratch_free(stem);
    return is_match;
}

bool pattern_spells(const struct pattern *pattern, const char *symbol)
{
    const char *rest = after(symbol, pattern->text);
    return rest && (!*rest || *rest == '@');
}

bool pattern_matches(const struct pattern *pattern, const char *symbol)
{
    const char *text = pattern->text;
    if (pattern->is_everything)
        return true;
    if (!strstr(symbol, pattern->word))
        return false;
    if (pattern_spells(pattern, symbol))
        return true;
    if (starts_with(text, "_Z") || starts_with(text, "_R"))
        return matches_mangled(pattern, symbol);
    return matches_in_style(pattern, symbol, NAME_PLAIN) ||
           (strchr(text, ' ') && matches_in_style(pattern, symbol, NAME_WITH_RESULT)) ||
           ((strstr(text, "::h") || strchr(text, '[')) && matches_in_style(pattern, symbol, NAME_WITH_HASH));
}
