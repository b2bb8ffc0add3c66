#include "merge/functions.h"

static const char *const modules[] = {"libc.so",     "libc-",        "libm.so",  "libpthread",  "libgcc_s",
                                      "libstdc++",   "libc++",       "ld-linux", "libjemalloc", "libtcmalloc",
                                      "libmimalloc", "libemberline", "[",        NULL};

/* For what is linked statically, is in headers, or comes from a file that names no modules. */
static const char *const prefixes[] = {
    "[",   "std::",      "__",       "operator new", "operator delete", "_int_",
    "je_", "tcmalloc::", "runtime.", "alloc::",      "core::",          NULL};
static const char *const names[] = {"malloc",  "calloc", "realloc", "free", "memcpy",
                                    "memmove", "memset", "memcmp",  NULL};

static bool starts_with_any(const char *text, const char *const *starts)
{
    while (*starts && !g_str_has_prefix(text, *starts))
        starts++;
    return *starts;
}

bool function_is_third_party(struct functions *functions, uint32_t function)
{
    const char *name = function_short_name(functions, function);
    return starts_with_any(function_module(functions, function), modules) ||
           starts_with_any(name, prefixes) || g_strv_contains(names, name);
}
