#include "query/symbol.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"
#include "profile/limits.h"
#include "query/short_name.h"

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

/* Back-references let a short symbol expand exponentially. This interface of the demangler allocates
 * nothing, so jumping out of it is safe, and is the only way to stop it. */
static void sink_write(const char *bytes, size_t size, void *context)
{
    struct sink *sink = context;
    if (g_string_append_len(sink->text, bytes, (gssize)size)->len > MAX_SYMBOL_BYTES)
        longjmp(sink->overflow, 1);
}

static bool demangle(const char *mangled, int options, GString *out)
{
    struct sink sink = {.text = out};
    if (setjmp(sink.overflow))
        return false;
    /* Its own "recursion limit" is on the symbol's length, at 1,024 bytes, which real templates pass. */
    return cplus_demangle_v3_callback(mangled, options | DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                      sink_write, &sink);
}

/* Returns whether the symbol was mangled. */
static bool append_readable(GString *out, const char *symbol, int options)
{
    size_t size = stem_size(symbol);
    bool mangled = g_str_has_prefix(symbol, "_Z") && size <= SYMBOL_MAX_MANGLED_BYTES;
    if (mangled) {
        SCOPED_ARENA(arena);
        GString *text = arena_string(&arena);
        mangled =
            demangle(g_string_append_len(arena_string(&arena), symbol, (gssize)size)->str, options, text);
        if (mangled)
            text_append_printable(out, text->str, text->len);
    }
    if (!mangled)
        text_append_printable(out, symbol, size);
    return mangled;
}

void symbol_append_name(GString *out, const char *symbol)
{
    append_readable(out, symbol, 0);
}

const char *symbol_short_name(struct arena *arena, const char *symbol)
{
    SCOPED_ARENA(scratch);
    GString *name = arena_string(&scratch), *shorter = arena_string(&scratch);
    bool shortened = append_readable(name, symbol, DMGL_RET_DROP)
                         ? short_name_of_signature(name->str, false, shorter)
                         : short_name_applies(name->str) && short_name_of_signature(name->str, true, shorter);
    return shortened ? arena_copy(arena, shorter->str, shorter->len)
                     : arena_copy(arena, name->str, name->len);
}
