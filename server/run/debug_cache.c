#include "run/debug_cache.h"

#include <debug_cache.h> /* schema's, not the one in this folder */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <time.h>

#include "base/limits.h"
#include "run/outline.h"
#include "symbols/locate.h"

/* docs/reference/limits.md states these. */
#define MISS_S 600
#define MOST_AGE_S (30 * 86400L)
#define MOST_BYTES (4096 * MIB)

const char *debug_cache_folder(struct arena *arena)
{
    char folder[PATH_MAX];
    return debuginfod_is_wanted() && debug_cache_find_folder(folder) && debug_cache_is_ours(folder)
               ? arena_text(arena, folder)
               : NULL;
}

/* Root must not leave folders of its own in another user's home. */
static bool may_make(const char *folder)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    struct stat status;
    if (stat(folder, &status) != 0)
        return errno == ENOENT && may_make(parent);
    return status.st_uid == geteuid() || status.st_uid == 0;
}

bool debug_cache_open(struct arena *arena, struct debug_cache *out, GError **error)
{
    char folder[PATH_MAX];
    if (!(out->debuginfod = debuginfod_create(arena, error)))
        return false;
    if (!debug_cache_find_folder(folder))
        return FAIL(error, FAILURE_PARAMETER, "there is no folder to keep its files in; set XDG_CACHE_HOME");
    if (may_make(folder) && g_mkdir_with_parents(folder, 0700) != 0)
        return FAIL(error, FAILURE_PARAMETER, "cannot make %s: %s; set XDG_CACHE_HOME", folder,
                    g_strerror(errno));
    return (out->folder = debug_cache_folder(arena)) ||
           FAIL(error, FAILURE_PARAMETER, "%s is not this user's alone; set XDG_CACHE_HOME", folder);
}

struct entry {
    const char *path;
    struct stat status;
};

static int newest_first(const void *left, const void *right)
{
    time_t a = ((const struct entry *)left)->status.st_ctime,
           b = ((const struct entry *)right)->status.st_ctime;
    return (a < b) - (a > b);
}

static void prune(const char *folder)
{
    SCOPED_ARENA(arena);
    GString *pattern = arena_string(&arena);
    for (const char *letter = folder; *letter; letter++)
        g_string_append_printf(pattern, "%s%c", strchr("*?[\\", *letter) ? "\\" : "", *letter);
    glob_t found = {0};
    glob(g_string_append(pattern, "/.build-id/*/*")->str, GLOB_NOSORT, NULL, &found);
    GArray *entries = arena_array(&arena, sizeof(struct entry));
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct entry entry = {.path = found.gl_pathv[i]};
        if (lstat(entry.path, &entry.status) == 0)
            g_array_append_val(entries, entry);
    }
    g_array_sort(entries, newest_first);
    size_t bytes = 0;
    for (guint i = 0; i < entries->len; i++) {
        const struct entry *entry = &g_array_index(entries, struct entry, i);
        time_t life_s = g_str_has_suffix(entry->path, ".miss") ? MISS_S : MOST_AGE_S;
        if ((bytes += (size_t)entry->status.st_size) > MOST_BYTES ||
            time(NULL) - entry->status.st_ctime > life_s)
            unlink(entry->path);
    }
    globfree(&found);
}

static bool is_recent(const char *miss_path)
{
    struct stat status;
    return stat(miss_path, &status) == 0 && time(NULL) - status.st_ctime <= MISS_S;
}

static bool fetch(const struct debug_cache *cache, const char *build_id, bool is_supplement, GError **error);

static bool fetch_supplement(const struct debug_cache *cache, const struct outline *outline, GError **error)
{
    g_autoptr(GError) failure = NULL;
    return !*outline->supplement_id || fetch(cache, outline->supplement_id, true, &failure) ||
           failure->code == FAILURE_NOT_FOUND || error_check(failure, error);
}

/* The file has no name until it is whole, so a launcher that ends meanwhile leaves nothing. */
static bool download(const struct debug_cache *cache, const char *build_id, bool is_supplement, int fd,
                     const char *path, GError **error)
{
    struct outline outline;
    if (!debuginfod_download(cache->debuginfod, build_id, fd, error))
        return false;
    if (!outline_read(fd, &outline) || strcmp(outline.build_id, build_id) != 0)
        return FAIL(error, FAILURE_DEBUG_FILE, "the file that came is damaged, or of another build");
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
    return (is_supplement || fetch_supplement(cache, &outline, error)) &&
           ((fchmod(fd, 0644) == 0 && fsync(fd) == 0 &&
             (linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 || errno == EEXIST)) ||
            FAIL(error, FAILURE_STORAGE_FULL, "cannot write %s: %s", path, g_strerror(errno)));
}

static bool fetch(const struct debug_cache *cache, const char *build_id, bool is_supplement, GError **error)
{
    SCOPED_ARENA(arena);
    if (strlen(build_id) <= 2 || build_id[strspn(build_id, "0123456789abcdef")])
        return FAIL(error, FAILURE_NOT_FOUND, "it has no build id");
    const char *path = locate_installed_path(&arena, cache->folder, build_id);
    if (access(path, R_OK) == 0)
        return true;
    /* Other servers may have it. */
    const char *miss_path = arena_printf(&arena, "%s.%x.miss", path, g_str_hash(getenv(DEBUGINFOD_VARIABLE)));
    if (is_recent(miss_path))
        return FAIL(error, FAILURE_NOT_FOUND, "no server in " DEBUGINFOD_VARIABLE " had it a moment ago");

    const char *folder = arena_own(&arena, g_path_get_dirname(path), g_free);
    int fd =
        g_mkdir_with_parents(folder, 0700) == 0 ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return FAIL(error, FAILURE_STORAGE_FULL, "cannot write in %s: %s; set XDG_CACHE_HOME", folder,
                    g_strerror(errno));
    g_autoptr(GError) failure = NULL;
    if (!download(cache, build_id, is_supplement, fd, path, &failure) && failure->code == FAILURE_NOT_FOUND)
        g_file_set_contents_full(miss_path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    close(fd);
    prune(cache->folder);
    return error_check(failure, error);
}

bool debug_cache_fetch(const struct debug_cache *cache, const char *build_id, GError **error)
{
    return fetch(cache, build_id, false, error);
}
