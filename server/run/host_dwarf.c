#include "run/host_dwarf.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "run/debug_cache.h"
#include "run/outline.h"
#include "symbols/locate.h"

struct outlined_file {
    int fd;
    size_t size_bytes;
    const char *path;
    struct outline outline;
};

struct host_module *host_module_create(int file, const struct host_module *like)
{
    struct host_module *module = g_new(struct host_module, 1);
    *module = (struct host_module){file, g_strdup(like->path), g_strdup(like->build_id)};
    return module;
}

void host_module_destroy(struct host_module *module)
{
    if (module->file >= 0)
        close(module->file);
    g_free((char *)module->path);
    g_free((char *)module->build_id);
    g_free(module);
}

static bool is_build(int fd, const char *path, const char *build_id, struct outlined_file *out)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    *out = (struct outlined_file){.fd = fd, .size_bytes = (size_t)status.st_size, .path = path};
    return outline_read(fd, &out->outline) && strcmp(out->outline.build_id, build_id) == 0;
}

static void close_descriptor(void *fd)
{
    close(GPOINTER_TO_INT(fd));
}

struct search {
    struct arena *arena;
    uid_t owner; /* Of the module. */
};

/* The path is the host's word. So it must lead to a plain file that is no secret from the module's owner, and
 * nothing is opened before that is known. */
static bool open_build(const struct search *search, const char *path, const char *build_id,
                       struct outlined_file *out)
{
    int place = open(path, O_PATH | O_CLOEXEC);
    if (place < 0)
        return false;
    struct stat status;
    bool may_read = fstat(place, &status) == 0 && S_ISREG(status.st_mode) &&
                    (status.st_uid == search->owner || status.st_mode & S_IROTH);
    int fd =
        may_read ? open(arena_printf(search->arena, "/proc/self/fd/%d", place), O_RDONLY | O_CLOEXEC) : -1;
    close(place);
    if (fd < 0)
        return false;
    arena_own(search->arena, GINT_TO_POINTER(fd), close_descriptor);
    return is_build(fd, path, build_id, out);
}

static const char *folder_of(struct arena *arena, const char *path)
{
    const char *real = arena_own(arena, realpath(path, NULL), free);
    return arena_own(arena, g_path_get_dirname(real ? real : path), g_free);
}

static bool open_downloaded(const struct search *search, const char *build_id, struct outlined_file *out)
{
    const char *folder = debug_cache_folder(search->arena);
    return folder &&
           open_build(search, locate_installed_path(search->arena, folder, build_id), build_id, out);
}

static bool find_file(const struct search *search, const struct host_module *module,
                      struct outlined_file *out)
{
    struct arena *arena = search->arena;
    bool is_there = is_build(module->file, module->path, module->build_id, out);
    if (is_there && out->outline.has_dwarf)
        return true;
    const char *paths[4] = {locate_installed_path(arena, DEFAULT_DEBUG_DIR, module->build_id)};
    if (is_there && *out->outline.link) {
        const char *folder = folder_of(arena, module->path), *link = out->outline.link;
        paths[1] = arena_printf(arena, "%s/%s", folder, link);
        paths[2] = arena_printf(arena, "%s/.debug/%s", folder, link);
        paths[3] = arena_printf(arena, DEFAULT_DEBUG_DIR "%s/%s", folder, link);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && paths[i]; i++)
        if (open_build(search, paths[i], module->build_id, out) && out->outline.has_dwarf)
            return true;
    return open_downloaded(search, module->build_id, out);
}

/* Returns a descriptor, or -1. */
static int find_supplement(const struct search *search, const struct outlined_file *file)
{
    struct arena *arena = search->arena;
    const char *path = file->outline.supplement_path, *id = file->outline.supplement_id;
    if (!*path || strlen(id) <= 2)
        return -1;
    if (!g_path_is_absolute(path))
        path = arena_printf(arena, "%s/%s", folder_of(arena, file->path), path);
    struct outlined_file found;
    return open_build(search, path, id, &found) ||
                   open_build(search, locate_installed_path(arena, DEFAULT_DEBUG_DIR, id), id, &found) ||
                   open_downloaded(search, id, &found)
               ? found.fd
               : -1;
}

bool host_dwarf_find(struct arena *arena, const struct host_module *module, struct debug_body *out)
{
    struct stat status = {.st_uid = (uid_t)-1};
    fstat(module->file, &status);
    struct search search = {arena, status.st_uid};
    struct outlined_file file;
    if (strlen(module->build_id) <= 2 || !find_file(&search, module, &file))
        return false;
    *out = (struct debug_body){file.fd, find_supplement(&search, &file), file.size_bytes,
                               g_array_append_vals(arena_array(arena, sizeof(struct byte_range)),
                                                   file.outline.blanks, file.outline.blank_count)};
    return true;
}

bool host_dwarf_exists(const struct host_module *module)
{
    SCOPED_ARENA(arena);
    return host_dwarf_find(&arena, module, &(struct debug_body){0});
}

bool host_dwarf_is_installed(const char *build_id)
{
    SCOPED_ARENA(arena);
    const char *cache = debug_cache_folder(&arena);
    return strlen(build_id) > 2 &&
           (access(locate_installed_path(&arena, DEFAULT_DEBUG_DIR, build_id), R_OK) == 0 ||
            (cache && access(locate_installed_path(&arena, cache, build_id), R_OK) == 0));
}
