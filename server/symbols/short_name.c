#include "symbols/short_name.h"

#include <string.h>

struct shortener {
    const char *at; /* NULL once a bracket proves to be unbalanced. */
    GString *out;
    bool in_return_type; /* A space would mean that what came before was a return type. */
    bool finished;
};

static bool is_word_char(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || (c & 0x80);
}

static size_t word_size(const char *at)
{
    size_t size = 0;
    while (is_word_char(at[size]))
        size++;
    return size;
}

static bool is_word(const char *at, const char *word)
{
    return *at == *word && g_str_has_prefix(at, word) && !is_word_char(at[strlen(word)]);
}

static bool skip(struct shortener *s, const char *prefix)
{
    bool found = s->at && g_str_has_prefix(s->at, prefix);
    if (found)
        s->at += strlen(prefix);
    return found;
}

static void copy_until(struct shortener *s, const char *end)
{
    if (end)
        g_string_append_len(s->out, s->at, end - s->at);
    s->at = end;
}

/* Past the sign that follows the word "operator", whose brackets pair with nothing. */
static const char *after_operator_sign(const char *at)
{
    static const char *const bracketed[] = {"()", "[]", "<=>", "<<=", "<<", "<=", "<"};
    for (size_t i = 0; i < G_N_ELEMENTS(bracketed); i++)
        if (g_str_has_prefix(at, bracketed[i]))
            return at + strlen(bracketed[i]);
    return at + strspn(at, "+-*/%^&|~!=>,");
}

const char *short_name_after_word(const char *at)
{
    return is_word(at, "operator") ? after_operator_sign(at + strlen("operator")) : at + word_size(at);
}

const char *short_name_after_qualifiers(const char *at)
{
    struct shortener s = {.at = at};
    while (skip(&s, " const") || skip(&s, " volatile") || skip(&s, " &&") || skip(&s, " &"))
        continue;
    return s.at;
}

const char *short_name_after_brackets(const char *at)
{
    int angles = 0, others = 0;
    for (const char *start = at; *(at += strcspn(at, "<>()[]{}o"));) {
        int previous = at > start ? at[-1] : '\0';
        if (*at == 'o') {
            at = is_word_char((char)previous) ? at + 1 : short_name_after_word(at);
            continue;
        }
        char c = *at++;
        others += (c == '(' || c == '[' || c == '{') - (c == ')' || c == ']' || c == '}');
        if (others == 0)
            angles += (c == '<' && previous != ')') - (c == '>' && previous != '-');
        if (others == 0 && angles == 0)
            return at;
    }
    return NULL;
}

/* Inline namespaces that only version a library: std::__cxx11, std::__1, nlohmann::json_abi_v3_11_2. */
static bool is_abi_namespace(const char *word, size_t size)
{
    if (!g_str_has_prefix(word + size, "::"))
        return false;
    return is_word(word, "__cxx11") || is_word(word, "__1") || is_word(word, "_V2") ||
           (memmem(word, size, "_abi_", strlen("_abi_")) && g_ascii_isdigit(word[size - 1]));
}

/* Calling a lambda needs no more name than the lambda's. */
static void end_lambda(struct shortener *s)
{
    if (skip(s, "::operator()"))
        s->in_return_type = false;
}

static void take_operator(struct shortener *s)
{
    copy_until(s, after_operator_sign(s->at + strlen("operator")));
    s->in_return_type = false; /* As in "operator new" and "operator unsigned long". */
    s->at += g_str_has_prefix(s->at, " <");
}

static void take_word(struct shortener *s)
{
    size_t size = word_size(s->at);
    if (is_word(s->at, "operator")) {
        take_operator(s);
    } else if (skip(s, "decltype (") || skip(s, "decltype(")) {
        s->at = short_name_after_brackets(s->at - 1);
    } else if (is_abi_namespace(s->at, size)) {
        s->at += size + strlen("::");
    } else if (g_str_has_prefix(s->at, "$_") && g_ascii_isdigit(s->at[2])) {
        /* Clang's name for a lambda with no linkage. It counts from 0, and the demangler from 1. */
        g_string_append_printf(s->out, "{lambda#%" G_GUINT64_FORMAT "}",
                               g_ascii_strtoull(s->at + 2, NULL, 10) + 1);
        s->at += size;
        end_lambda(s);
    } else {
        copy_until(s, s->at + size);
    }
}

static void take_braces(struct shortener *s)
{
    const char *end = short_name_after_brackets(s->at);
    const char *number = end && is_word(s->at + 1, "lambda") ? memrchr(s->at, '#', end - s->at) : NULL;
    if (number) {
        g_string_append(s->out, "{lambda");
        s->at = number;
    }
    copy_until(s, end);
    if (number)
        end_lambda(s);
}

static void take_angles(struct shortener *s)
{
    /* Rust's "<T as Trait>::method" has no other name for the type. */
    if (s->out->len == 0 || g_str_has_prefix(s->at, "<impl ") || s->out->str[s->out->len - 1] == ':')
        copy_until(s, short_name_after_brackets(s->at));
    else
        s->at = short_name_after_brackets(s->at);
}

/* The name ends with its parameters, unless it is of something local to that function. */
static void take_parameters(struct shortener *s)
{
    s->at = short_name_after_qualifiers(short_name_after_brackets(s->at));
    s->finished = s->at && !g_str_has_prefix(s->at, "::");
}

static void take_space(struct shortener *s)
{
    bool returns_pointer = s->in_return_type && (skip(s, " (*") || skip(s, " (&"));
    bool is_remark =
        !returns_pointer && (s->at[1] == '[' || (s->at[1] == '(' && !is_word(s->at + 2, "anonymous")));
    if (is_remark) {
        s->finished = true;
    } else if (s->in_return_type) {
        g_string_truncate(s->out, 0);
        s->at += !returns_pointer;
    } else {
        copy_until(s, s->at + 1);
    }
}

static void take_next(struct shortener *s)
{
    if (skip(s, "(anonymous namespace)::"))
        return;
    if (is_word_char(*s->at))
        take_word(s);
    else if (g_str_has_prefix(s->at, "[abi:"))
        s->at = short_name_after_brackets(s->at);
    else if (*s->at == '{')
        take_braces(s);
    else if (*s->at == '<')
        take_angles(s);
    else if (*s->at == '(')
        take_parameters(s);
    else if (*s->at == ' ')
        take_space(s);
    else
        copy_until(s, s->at + 1);
}

bool short_name_applies(const char *name)
{
    const char *bracket = strpbrk(name, "(<");
    if (!bracket)
        return false;
    /* "parse(char*)", but neither Go's "main.(*T).parse" nor Python's "parse (app.py:12)". */
    bool is_plain_call = bracket > name && is_word_char(bracket[-1]) && g_str_has_suffix(name, ")") &&
                         strcspn(name, "./:") > (size_t)(bracket - name);
    return is_plain_call || strstr(name, "::");
}

bool short_name_of_java(const char *name, GString *out)
{
    size_t size = strcspn(name, "( :");
    if (name[size] != '(' || !memchr(name, '.', size) || name[size - 1] == '.' ||
        !g_str_has_suffix(name, ")"))
        return false;
    g_string_append_len(out, name, (gssize)size);
    return true;
}

bool short_name_of_signature(const char *signature, bool may_have_return_type, GString *out)
{
    struct shortener s = {.at = signature, .out = out, .in_return_type = may_have_return_type};
    while (s.at && *s.at && !s.finished)
        take_next(&s);
    return s.at && out->len > 0;
}

const char *short_name_last_word(const char *name, size_t *size)
{
    const char *word = name;
    *size = 0;
    for (const char *at = name; at && *at;) {
        if (is_word_char(*at)) {
            *size = word_size(word = at);
            at = is_word(at, "operator") ? NULL : at + *size;
        } else if (*at == '(' && at > name && !strchr(" :.", at[-1])) {
            break;
        } else {
            at = *at == '<' || *at == '[' || *at == '(' ? short_name_after_brackets(at) : at + 1;
        }
    }
    return word;
}
