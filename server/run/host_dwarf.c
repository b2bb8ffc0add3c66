#include "run/host_dwarf.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "symbols/locate.h"
#include "symbols/sandbox.h"

#define MAX_BLANKS 128
#define PARSE_TIMEOUT_MS 30000

/* What the child says of a file. It may be any bytes. */
struct outline {
    char build_id[256], supplement_id[256];
    char link[256], supplement_path[1024];
    uint32_t has_dwarf, blank_count;
    struct byte_range blanks[MAX_BLANKS];
};

G_STATIC_ASSERT(sizeof(struct outline) <= PIPE_BUF);

struct outlined_file {
    int fd;
    size_t size_bytes;
    const char *path;
    struct outline outline;
};

static _Noreturn void write_outline(int fd, size_t size_bytes, int pipe_end)
{
    struct arena arena = {0};
    struct elf_file file;
    char *bytes = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    dup2(pipe_end, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    if (bytes == MAP_FAILED || !sandbox_enter(sandbox_limits_for(size_bytes), NULL) ||
        !elf_file_over(&arena, bytes, size_bytes, &file, NULL))
        _exit(EXIT_FAILURE);

    const GArray *blanks = debug_upload_blanks(&arena, &file);
    const char *link = dwelf_elf_gnu_debuglink(file.elf, &(GElf_Word){0});
    struct outline outline = {.has_dwarf = file.level == DEBUG_DWARF, .blank_count = blanks->len};
    for (guint i = 0; i < MIN(blanks->len, MAX_BLANKS); i++)
        outline.blanks[i] = g_array_index(blanks, struct byte_range, i);
    g_strlcpy(outline.build_id, file.build_id, sizeof outline.build_id);
    g_strlcpy(outline.link, link ? link : "", sizeof outline.link);
    if (file.supplement_path) {
        g_strlcpy(outline.supplement_path, file.supplement_path, sizeof outline.supplement_path);
        g_strlcpy(outline.supplement_id, file.supplement_id, sizeof outline.supplement_id);
    }
    _exit(!file_write_all(STDIN_FILENO, (const char *)&outline, sizeof outline));
}

static bool read_outline(struct outlined_file *file)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    pid_t child = fork();
    if (child == 0)
        write_outline(file->fd, file->size_bytes, ends[1]);
    close(ends[1]);
    bool has_answered = poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, PARSE_TIMEOUT_MS) == 1;
    if (!has_answered && child > 0)
        kill(child, SIGKILL);
    struct outline *outline = &file->outline;
    bool is_read = has_answered && read(ends[0], outline, sizeof *outline) == sizeof *outline;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')
    TERMINATE(outline->build_id);
    TERMINATE(outline->supplement_id);
    TERMINATE(outline->link);
    TERMINATE(outline->supplement_path);
    return is_read && outline->blank_count <= MAX_BLANKS;
}

static bool is_build(int fd, const char *path, const char *build_id, struct outlined_file *out)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *out = (struct outlined_file){.fd = fd, .size_bytes = (size_t)status.st_size, .path = path};
    return read_outline(out) && strcmp(out->outline.build_id, build_id) == 0;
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
    return false;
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
                   open_build(search, locate_installed_path(arena, DEFAULT_DEBUG_DIR, id), id, &found)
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
