#include "outside/host_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/kernel.h"
#include "elf/files.h"
#include "outside/member.h"

struct ucred host_files_user_of(const struct tasks *tasks)
{
    struct stat folder = {.st_uid = getuid(), .st_gid = getgid()};
    fstat(tasks->folder, &folder);
    return (struct ucred){tasks->pid, folder.st_uid, folder.st_gid};
}

static int open_as_host(const struct member *member, const char *path)
{
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    gid_t group = (gid_t)setfsgid(member->user.gid);
    uid_t user = (uid_t)setfsuid(member->user.uid);
    int file = (int)KERNEL(openat2, member->root, path, &how, sizeof how);
    setfsuid(user);
    setfsgid(group);
    return file;
}

static bool is_file_of(int file, const struct image *image)
{
    struct stat status;
    uint8_t fingerprint[FINGERPRINT_BYTES];
    return fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
           (!image->file_id || image->file_id == files_id_of(&status)) &&
           elf_source_read((struct elf_source){.file = file}, fingerprint, image->fingerprint_bytes,
                           image->fingerprint_file_offset) &&
           image_has_fingerprint(image, fingerprint);
}

static char *path_of(int file)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0)
        return NULL;
    char *last_word = strrchr(path, ' ');
    if (last_word && strcmp(last_word, " (deleted)") == 0)
        *last_word = '\0';
    return strdup(path);
}

/* Closes a file that is not the module's. */
static void keep(struct module *module, int file)
{
    if (file >= 0 && is_file_of(file, &module->image)) {
        module->file = file;
        free(module->path);
        module->path = path_of(file);
    } else if (file >= 0) {
        close(file);
    }
}

static uint32_t number_of(struct modules *modules, const struct image *image, const struct region *region)
{
    uint64_t seed =
        image->size_bytes ^
        (image->has_build_id ? 0
         : image->file_id    ? image->file_id
                             : XXH3_64bits_withSeed(region->path, strlen(region->path), region->inode));
    return modules_find_or_add(
        modules, XXH3_64bits_withSeed(image->fingerprint, image->fingerprint_bytes, seed), image);
}

void host_files_take(struct process *process, struct arrival *arrival)
{
    for (uint32_t i = 0; i < arrival->greeting.image_count; i++) {
        struct image image;
        char path[PATH_MAX];
        uint32_t number = process_read_image(process, arrival->greeting.images[i], &image, path)
                              ? number_of(process->modules, &image, &(struct region){.path = path})
                              : IMAGE_NONE;
        if (number && modules_get(process->modules, number)->file < 0) {
            keep(modules_get(process->modules, number), arrival->image_files[i]);
            arrival->image_files[i] = -1;
        }
    }
}

static bool is_vdso(const char *path)
{
    return path && (!strcmp(path, "[vdso]") || !strcmp(path, "linux-vdso.so.1"));
}

static uint32_t find(struct process *process, const struct image *image, const struct module_place *place)
{
    const char *path = is_vdso(place->region.path) ? "[vdso]" : place->region.path;
    uint32_t number = number_of(process->modules, image, &place->region);
    struct module *module = number ? modules_get(process->modules, number) : NULL;
    if (module && module->file < 0 && *path == '/' && !place->region.is_deleted)
        keep(module, open_as_host(process->owner, path));
    if (module && !module->path)
        module->path = strdup(path);
    return number;
}

static void look_up(struct module *module, struct symtab_query *queries, size_t count)
{
    char path[MODULE_DEBUG_PATH_BYTES];
    int debug_file = module_debug_path(&module->image, path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_named = debug_file >= 0 && symtab_lookup((struct elf_source){.file = debug_file}, queries, count);
    if (debug_file >= 0)
        close(debug_file);
    if (!is_named && is_vdso(module->path))
        symtab_lookup((struct elf_source){-1, getauxval(AT_SYSINFO_EHDR), SIZE_MAX, true}, queries, count);
    else if (!is_named && module->file >= 0 && is_file_of(module->file, &module->image))
        symtab_lookup((struct elf_source){.file = module->file}, queries, count);
}

const struct module_files host_files = {find, NULL, look_up};
