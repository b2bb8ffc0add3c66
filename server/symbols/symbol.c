#include "symbols/symbol.h"

#include <demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/limits.h"
#include "base/text.h"
#include "symbols/short_name.h"

/* What compilers add to the copies and pieces of a function. Most are followed by ".NUMBER". */
static const struct {
    const char *text;
    bool needs_number;
} clone_suffixes[] = {
    {".cold", false}, {".localalias", false}, {".isra", true},
    {".part", true},  {".constprop", true},   {".lto_priv", true},
    {".llvm", true},  {".__uniq", true},      {".specialized", true},
};

static bool ends_with(const char *text, size_t size, const char *suffix)
{
    size_t suffix_size = strlen(suffix);
    return size > suffix_size && memcmp(text + size - suffix_size, suffix, suffix_size) == 0;
}

/* The size of the symbol without its last clone suffix. */
static size_t strip_one_suffix(const char *symbol, size_t size)
{
    /* As other tools print it. */
    const char *bracket = symbol[size - 1] == ']' ? memrchr(symbol, '[', size) : NULL;
    if (bracket && bracket - symbol > 1 && g_str_has_prefix(bracket - 1, " [clone ."))
        return bracket - 1 - symbol;

    size_t digits = size;
    while (digits > 0 && g_ascii_isdigit(symbol[digits - 1]))
        digits--;
    bool numbered = digits < size && ends_with(symbol, digits, ".");
    size_t end = numbered ? digits - 1 : size;
    for (size_t i = 0; i < G_N_ELEMENTS(clone_suffixes); i++)
        if (ends_with(symbol, end, clone_suffixes[i].text) && (numbered || !clone_suffixes[i].needs_number))
            return end - strlen(clone_suffixes[i].text);
    return size;
}

static size_t stem_size(const char *symbol)
{
    size_t size = strlen(symbol);
    for (size_t shorter; size > 0 && (shorter = strip_one_suffix(symbol, size)) < size;)
        size = shorter;
    return size;
}

struct sink {
    GString *text;
    jmp_buf overflow;
};

/* Back-references let a short symbol expand exponentially. Jumping out of the demangler is the only way
 * to stop it. It holds no memory then, unless it is in the middle of a Rust name that is not ASCII. */
static void sink_write(const char *bytes, size_t size, void *context)
{
    struct sink *sink = context;
    if (g_string_append_len(sink->text, bytes, (gssize)size)->len > MAX_SYMBOL_BYTES)
        longjmp(sink->overflow, 1);
}

typedef int demangler(const char *mangled, int options, demangle_callbackref write, void *context);

static bool demangle_with(demangler *run, const char *mangled, int options, GString *out)
{
    struct sink sink = {.text = g_string_truncate(out, 0)};
    if (setjmp(sink.overflow))
        return false;
    return run(mangled, options, sink_write, &sink);
}

/* Rust's demangler counts through the lifetimes that "FG" or "DG" and a number declare, which takes it years
 * for a contrived symbol. Those letters are also common in names and hashes. So a copy is tried in which each
 * G before a long number is a Z, which is wrong only where it was such a declaration. */
static bool declares_countless_lifetimes(const char *mangled, GString *scratch)
{
    g_autofree char *copy = g_strdup(mangled);
    for (char *at = copy + 1; (at = strchr(at, 'G')); at++)
        if ((at[-1] == 'F' || at[-1] == 'D') && g_ascii_isalnum(at[1]) && g_ascii_isalnum(at[2]))
            *at = 'Z';
    return strcmp(copy, mangled) != 0 && !demangle_with(rust_demangle_callback, copy, 0, scratch);
}

enum mangling {
    MANGLING_NONE,
    MANGLING_CXX,
    MANGLING_RUST,
};

/* Rust's legacy symbols are also valid C++, with a hash for their last name. */
static enum mangling demangle(const char *mangled, int cxx_options, GString *out)
{
    bool is_v0 = g_str_has_prefix(mangled, "_R");
    if (!(is_v0 && declares_countless_lifetimes(mangled, out)) &&
        demangle_with(rust_demangle_callback, mangled, 0, out))
        return MANGLING_RUST;
    /* Its own "recursion limit" is on the symbol's length, at 1,024 bytes, which real templates pass. */
    cxx_options |= DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    return !is_v0 && demangle_with(cplus_demangle_v3_callback, mangled, cxx_options, out) ? MANGLING_CXX
                                                                                          : MANGLING_NONE;
}

static enum mangling append_readable(GString *out, const char *symbol, int cxx_options)
{
    SCOPED_ARENA(arena);
    size_t size = stem_size(symbol);
    enum mangling mangling = MANGLING_NONE;
    if ((g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R")) &&
        size <= SYMBOL_MAX_MANGLED_BYTES) {
        GString *text = arena_string(&arena);
        mangling = demangle(arena_copy(&arena, symbol, size), cxx_options, text);
        if (mangling != MANGLING_NONE) {
            symbol = text->str;
            size = text->len;
        }
    }
    text_append_printable(out, symbol, size);
    return mangling;
}

void symbol_append_name(GString *out, const char *symbol)
{
    append_readable(out, symbol, 0);
}

const char *symbol_short_name(struct arena *arena, const char *symbol)
{
    SCOPED_ARENA(scratch);
    GString *name = arena_string(&scratch), *shorter = arena_string(&scratch);
    enum mangling mangling = append_readable(name, symbol, DMGL_RET_DROP);
    bool shortened = mangling == MANGLING_RUST  ? rust_name_shorten(name->str, shorter)
                     : mangling == MANGLING_CXX ? short_name_of_signature(name->str, false, shorter)
                                                : short_name_of_java(name->str, shorter) ||
                                                      (short_name_applies(name->str) &&
                                                       short_name_of_signature(name->str, true, shorter));
    return shortened ? arena_copy(arena, shorter->str, shorter->len)
                     : arena_copy(arena, name->str, name->len);
}
