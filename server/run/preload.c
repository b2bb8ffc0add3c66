#include "run/preload.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"

#define AGENT "libemberline.so"
#define HEAP "libemberline-heap.so"
#define VERSION ".0"
#define SEPARATORS " :"
/* The loader has no escapes, and expands names such as $LIB. */
#define UNSPEAKABLE SEPARATORS "$"

static const char *find_library(struct arena *arena, const char *name, GError **error)
{
    char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    const char *bin = arena_own(arena, g_path_get_dirname(arena_own(arena, self, g_free)), g_free);
    const char *installed = arena_own(
        arena, g_canonicalize_filename(arena_printf(arena, "%s/%s", BIN_TO_LIB, name), bin), g_free);
    const char *built =
        arena_own(arena, g_canonicalize_filename(arena_printf(arena, "../lib/%s", name), bin), g_free);
    if (access(installed, R_OK) == 0)
        return installed;
    int reason = errno;
    if (access(built, R_OK) == 0)
        return built;
    g_set_error(error, FAILURE_DOMAIN, FAILURE_NOT_FOUND, "cannot read %s: %s", installed,
                g_strerror(reason));
    return NULL;
}

/* Another name for the library. It stays, since a daemon may start programs long after we have gone. */
static const char *make_alias(struct arena *arena, const char *library, GError **error)
{
    const char *hash =
        arena_own(arena, g_compute_checksum_for_string(G_CHECKSUM_SHA256, library, -1), g_free);
    const char *folder = arena_printf(arena, "%s/emberline/%.16s", g_get_user_cache_dir(), hash);
    const char *alias = arena_printf(arena, "%s/%s", folder, basename(library));
    if (g_path_is_absolute(alias) && !strpbrk(alias, UNSPEAKABLE) &&
        g_mkdir_with_parents(folder, 0755) == 0 && (symlink(library, alias) == 0 || errno == EEXIST)) {
        g_autofree char *target = g_file_read_link(alias, NULL);
        if (g_strcmp0(target, library) == 0)
            return alias;
    }
    g_set_error(error, FAILURE_DOMAIN, FAILURE_PARAMETER,
                "LD_PRELOAD cannot name %s, which holds a space, a colon or a $, and no link to it can be "
                "made in %s; move it, or set XDG_CACHE_HOME",
                library, folder);
    return NULL;
}

bool preload_is_agent(const char *path)
{
    return g_str_has_prefix(basename(path), AGENT) || g_str_has_prefix(basename(path), HEAP);
}

/* The agent goes last, since allocators and sanitizers want to be first; but `heap`, unless it is NULL, must
 * come before even those. A process can hold only one of each. */
static void add_to_preload(struct arena *arena, const char *agent, const char *heap)
{
    const char *earlier = g_getenv("LD_PRELOAD");
    GString *list = arena_string(arena);
    if (heap)
        g_string_append_printf(list, "%s:", heap);
    for (char *rest = earlier ? arena_text(arena, earlier) : NULL; rest;) {
        const char *entry = strsep(&rest, SEPARATORS);
        if (*entry && !preload_is_agent(entry))
            g_string_append_c(g_string_append(list, entry), ':');
    }
    g_setenv("LD_PRELOAD", g_string_append(list, agent)->str, TRUE);
}

/* A program built with gcc's AddressSanitizer refuses to start behind any preloaded library. */
static void reassure_address_sanitizer(struct arena *arena)
{
    const char *earlier = g_getenv("ASAN_OPTIONS");
    g_setenv("ASAN_OPTIONS", arena_printf(arena, "verify_asan_link_order=0:%s", earlier ? earlier : ""),
             TRUE);
}

static const char *loadable_path(struct arena *arena, const char *name, GError **error)
{
    const char *library = find_library(arena, name, error);
    return library && strpbrk(library, UNSPEAKABLE) ? make_alias(arena, library, error) : library;
}

bool preload_export(bool with_heap, GError **error)
{
    SCOPED_ARENA(arena);
    const char *agent = loadable_path(&arena, AGENT VERSION, error), *heap = NULL;
    if (!agent || (with_heap && !(heap = loadable_path(&arena, HEAP VERSION, error))))
        return false;
    add_to_preload(&arena, agent, heap);
    reassure_address_sanitizer(&arena);
    return true;
}

const char *preload_find_collector(struct arena *arena, GError **error)
{
    return find_library(arena, "emberline/emberline-collector", error);
}
