#include "plan/names.h"

#include <demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"

/* The demangler keeps its tables on the stack. */
#define LONGEST_MANGLED_BYTES (8 * KIB)

static const char *const endings[] = {".cold",     ".localalias", ".isra",   ".part",       ".constprop",
                                      ".lto_priv", ".llvm",       ".__uniq", ".specialized"};

/* Past an ending and any number that it has, or NULL. */
static const char *after_ending(const char *at, const char *ending)
{
    if (strncmp(at, ending, strlen(ending)) != 0)
        return NULL;
    at += strlen(ending);
    size_t digits = *at == '.' ? strspn(at + 1, DIGITS) : 0;
    at += digits ? 1 + digits : 0;
    return !*at || *at == '.' || *at == '@' ? at : NULL;
}

static bool has_only_endings(const char *at)
{
    while (at && *at == '.') {
        const char *next = NULL;
        for (size_t i = 0; i < ARRAY_LEN(endings) && !next; i++)
            next = after_ending(at, endings[i]);
        at = next;
    }
    return at;
}

size_t name_stem_length(const char *symbol)
{
    const char *at = symbol + strcspn(symbol, ".@");
    while (*at == '.' && (at == symbol || !has_only_endings(at)))
        at += 1 + strcspn(at + 1, ".@");
    return (size_t)(at - symbol);
}

bool name_has_ending(const char *symbol, const char *ending)
{
    return strstr(symbol + name_stem_length(symbol), ending);
}

struct sink {
    char *name;
    size_t length;
    jmp_buf overflow;
};

/* A short symbol can stand for an endless name, and only a jump stops the demangler. */
static void append(const char *bytes, size_t size, void *context)
{
    struct sink *sink = context;
    if (size >= NAME_MOST_BYTES - sink->length)
        longjmp(sink->overflow, 1);
    *(char *)mempcpy(sink->name + sink->length, bytes, size) = '\0';
    sink->length += size;
}

typedef int demangler(const char *mangled, int options, demangle_callbackref write, void *context);

static bool demangle_with(demangler *run, const char *mangled, int options, char *name)
{
    struct sink sink;
    sink.name = name;
    sink.length = 0;
    *name = '\0';
    if (setjmp(sink.overflow))
        return false;
    return run(mangled, options, append, &sink);
}

/* Rust's older symbols are also valid C++. */
static bool demangle(const char *mangled, enum name_style style, char *name)
{
    int options =
        DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (style == NAME_WITH_RESULT ? 0 : DMGL_RET_DROP);
    return demangle_with(rust_demangle_callback, mangled, style == NAME_WITH_HASH ? DMGL_VERBOSE : 0, name) ||
           (mangled[1] == 'Z' && demangle_with(cplus_demangle_v3_callback, mangled, options, name));
}

bool name_demangle(const char *symbol, enum name_style style, char name[NAME_MOST_BYTES])
{
    char stem[LONGEST_MANGLED_BYTES + 1];
    size_t whole = name_stem_length(symbol), length = MIN(whole, LONGEST_MANGLED_BYTES);
    *(char *)mempcpy(stem, symbol, length) = '\0';
    if (length == whole && *stem == '_' && (stem[1] == 'Z' || stem[1] == 'R') && demangle(stem, style, name))
        return true;
    memcpy(name, stem, length + 1);
    return false;
}

/* Inside any other bracket, an angle may be a comparison. */
const char *name_after_brackets(const char *at)
{
    if (!*at || !strchr("<([{", *at))
        return NULL;
    int angles = 0, others = 0;
    for (char last = '\0'; *at && angles >= 0 && others >= 0; last = *at++) {
        others += (*at == '(' || *at == '[' || *at == '{') - (*at == ')' || *at == ']' || *at == '}');
        if (!others)
            angles += (*at == '<') - (*at == '>' && last != '-');
        if (!others && !angles)
            return at + 1;
    }
    return NULL;
}

void name_shorten(char *name)
{
    static const char anonymous[] = "(anonymous namespace)::", call[] = "operator()";
    char *to = name;
    for (const char *at = name, *past; *at;) {
        if (strncmp(at, anonymous, strlen(anonymous)) == 0) {
            at += strlen(anonymous);
        } else if (strncmp(at, call, strlen(call)) == 0) {
            to = (char *)memmove(to, at, strlen(call)) + strlen(call);
            at += strlen(call);
        } else if (at > name && *at != '{' && (past = name_after_brackets(at))) {
            at = *at == '(' && *past == ' ' ? past + strcspn(past, ":") : past;
        } else {
            *to++ = *at++;
        }
    }
    *to = '\0';
}
