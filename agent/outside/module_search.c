#include "outside/module_search.h"

#include <debug_cache.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/kernel.h"
#include "elf/files.h"
#include "outside/closer.h"
#include "outside/errand.h"
#include "outside/remote_files.h"
#include "outside/rights.h"
#include "outside/safe_open.h"

struct search {
    struct errand errand;
    int folder, root;
    struct image image;
    struct region region; /* with an inode once it is the kernel's word */
    char path[PATH_MAX];
    bool needs_inode;            /* another file of the same build will not do */
    struct search_result result; /* starts with what the host has offered */
};

/* The kernel's own files, which a read can change, seem to be empty. */
bool module_is_in_file(const struct image *image, int file)
{
    struct stat status;
    uint8_t magic[SELFMAG], fingerprint[FINGERPRINT_BYTES];
    struct elf_source source = {.file = file};
    return KERNEL(fstat, file, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
           (!image->file_id || image->file_id == files_id_of(&status)) &&
           elf_source_read(source, magic, sizeof magic, 0) && memcmp(magic, ELFMAG, SELFMAG) == 0 &&
           elf_source_read(source, fingerprint, image->fingerprint_bytes, image->fingerprint_file_offset) &&
           image_has_fingerprint(image, fingerprint);
}

static void close_if_open(int file)
{
    if (file >= 0)
        close(file);
}

/* With no build id, a fingerprint does not tell two builds apart. */
static bool is_identified(const struct image *image)
{
    return image->has_build_id || image->file_id;
}

/* Keeps a file that is the module's, and closes any other. `inode` is the one that it must have, or 0. */
static bool consider(struct search *search, int file, uint64_t inode)
{
    struct stat status;
    bool has_inode = file >= 0 && fstat(file, &status) == 0 && (!inode || status.st_ino == inode);
    bool is_right = has_inode && module_is_in_file(&search->image, file);
    /* Another library has taken its place. */
    search->result.has_gone |= search->needs_inode && !is_right && has_inode;
    search->result.file = is_right ? file : -1;
    search->result.file_id = is_right ? files_id_of(&status) : 0;
    search->result.is_remote = is_right && remote_files_include(file);
    if (!is_right)
        close_if_open(file);
    return is_right;
}

static int open_in_our_root(const char *path, enum access access)
{
    int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC), file = safe_open_in(root, path, access);
    close_if_open(root);
    return file;
}

/* These take a path under /usr/lib/debug. */
static int open_downloaded(const char *path)
{
    char full[PATH_MAX + MODULE_SUPPLEMENT_PATH_BYTES];
    if (!debuginfod_is_wanted() || !debug_cache_find_folder(full) || !debug_cache_is_ours(full))
        return -1;
    stpcpy(full + strlen(full), path + strlen("/usr/lib/debug"));
    return open_in_our_root(full, ACCESS_OURS);
}

/* A container seldom has debug files, and the machine's are as good for the same build. */
static int open_installed(const struct search *search, const char *path)
{
    int file = safe_open_in(search->root, path, ACCESS_PUBLIC);
    file = file >= 0 ? file : open_in_our_root(path, ACCESS_PUBLIC);
    return file >= 0 ? file : open_downloaded(path);
}

static int open_debug_file(const struct search *search)
{
    char path[MODULE_DEBUG_PATH_BYTES];
    return module_debug_path(&search->image, path) ? open_installed(search, path) : -1;
}

static int open_supplement(const struct search *search)
{
    char paths[2][MODULE_SUPPLEMENT_PATH_BYTES];
    if (!module_supplement_paths((struct elf_source){.file = search->result.debug_file}, paths))
        return -1;
    int file = open_installed(search, paths[0]);
    return file >= 0 ? file : open_installed(search, paths[1]);
}

/* A process that is root now may not have been when it gave the path, as after sudo. So only the kernel's
 * word opens what is root's alone. One that has ended has no rights left to read. */
static enum access act_as_host(const struct search *search)
{
    struct rights rights;
    return rights_read(search->folder, &rights) && (rights.user != 0 || search->region.inode) &&
                   rights_assume(&rights)
               ? ACCESS_OURS
               : ACCESS_PUBLIC;
}

static void follow_hosts_word(struct errand *errand)
{
    struct search *search = (struct search *)errand;
    search->result.debug_file = open_debug_file(search);
    if (!consider(search, search->result.file, 0) && !search->region.inode && *search->path == '/' &&
        is_identified(&search->image))
        consider(search, safe_open_in(search->root, search->path, act_as_host(search)), 0);
}

static void note_if_first_page(void *context, struct region region)
{
    struct search *search = context;
    if (region.start == search->region.start && region.inode && region.path) {
        search->region = region;
        snprintf(search->path, sizeof search->path, "%s", region.path);
    }
}

/* The kernel gives a path from the collector's root, unless the host has a mount namespace of its own. */
static bool consider_kernels_path(struct search *search, enum access access, uint64_t inode)
{
    return !search->region.is_deleted &&
           (consider(search, safe_open_in(search->root, search->path, access), inode) ||
            consider(search, open_in_our_root(search->path, access), inode));
}

static void follow_kernels_word(struct errand *errand)
{
    struct search *search = (struct search *)errand;
    if (!search->region.inode)
        maps_each_in(search->folder, "maps", note_if_first_page, search);
    if (!search->region.inode)
        return;
    /* These two links lead to a file even when it has been deleted. The first is only for the privileged. */
    char name[64];
    snprintf(name, sizeof name, "map_files/%lx-%lx", search->region.start, search->region.end);
    int mapped = openat(search->folder, name, O_PATH | O_CLOEXEC);
    int program = openat(search->folder, "exe", O_PATH | O_CLOEXEC);

    enum access access = act_as_host(search);
    uint64_t inode = is_identified(&search->image) && !search->needs_inode ? 0 : search->region.inode;
    if (!consider(search, safe_open_handle(mapped, access), 0) &&
        !consider_kernels_path(search, access, inode))
        consider(search, safe_open_handle(program, access), inode);
    close_if_open(mapped);
    close_if_open(program);
}

static bool is_on_regions_device(const struct search *search, int file)
{
    struct stat status;
    return fstat(file, &status) == 0 &&
           ((uint64_t)major(status.st_dev) << 32 | minor(status.st_dev)) == search->region.device;
}

/* A process that has ended has no rights to act with, but it has had this very file mapped. */
static void follow_mapping(struct errand *errand)
{
    struct search *search = (struct search *)errand;
    if (faccessat(search->folder, "exe", F_OK, 0) == 0 ||
        !consider_kernels_path(search, ACCESS_OURS, search->region.inode))
        return;
    if (!is_on_regions_device(search, search->result.file)) {
        close(search->result.file);
        search->result.file = -1;
    }
}

/* An overlay or a subvolume gives a file another device than the one that its mappings show. Such a file is
 * still found by the kernel's word. */
static void follow_inode(struct errand *errand)
{
    struct search *search = (struct search *)errand;
    int offered = search->result.file;
    search->result.file = -1;
    search->result.debug_file = open_debug_file(search);
    search->result.supplement = open_supplement(search);
    int error = -maps_each_in(search->folder, "maps", note_if_first_page, search);
    search->result.has_gone = !search->region.inode && (!error || error == ESRCH || error == ENOENT);
    search->needs_inode = true;
    if (!search->region.inode || !is_on_regions_device(search, offered))
        close_if_open(offered);
    else if (consider(search, offered, search->region.inode))
        return;
    if (search->region.inode)
        follow_kernels_word(errand);
}

static void discard(struct errand *errand)
{
    struct search *search = (struct search *)errand;
    const int files[] = {search->folder, search->root, search->result.file, search->result.debug_file,
                         search->result.supplement};
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        closer_take(files[i]);
    free(search);
}

static struct search *create_search(const struct search_request *request, void (*run)(struct errand *errand))
{
    struct search *search = malloc(sizeof *search);
    if (!search) {
        closer_take(request->offered);
        return NULL;
    }
    *search = (struct search){
        .errand = {.run = run, .discard = discard, .owner = request->pid},
        .folder = fcntl(request->folder, F_DUPFD_CLOEXEC, 0),
        .root = fcntl(request->root, F_DUPFD_CLOEXEC, 0),
        .image = request->image ? *request->image : (struct image){0},
        .region = request->place->region,
        .result = {.file = request->offered, .debug_file = -1, .supplement = -1},
    };
    snprintf(search->path, sizeof search->path, "%s", request->place->region.path);
    return search;
}

static void conclude(struct search *search, struct search_result *result)
{
    *result = search->result;
    search->result.file = search->result.debug_file = search->result.supplement = -1;
    discard(&search->errand);
}

bool module_search(const struct search_request *request, struct search_result *result)
{
    struct search *search = create_search(request, follow_hosts_word);
    if (!search || !errand_run(&search->errand))
        return false;
    search->errand.run = follow_kernels_word;
    if (search->result.file < 0 && !errand_run(&search->errand))
        return false;
    conclude(search, result);
    return true;
}

static void look_in_cache(struct errand *errand)
{
    struct search *search = (struct search *)errand;
    char path[MODULE_DEBUG_PATH_BYTES];
    search->result.debug_file = module_debug_path(&search->image, path) ? open_downloaded(path) : -1;
}

int module_search_downloaded(const struct image *image)
{
    if (!debuginfod_is_wanted() || !image->has_build_id)
        return -1;
    const struct search_request request = {INT_MIN, -1, -1, image, &(struct module_place){.region.path = ""},
                                           -1};
    struct search *search = create_search(&request, look_in_cache);
    struct search_result result = {.debug_file = -1};
    if (search && errand_run(&search->errand))
        conclude(search, &result);
    return result.debug_file;
}

bool module_search_mapped(const struct search_request *request, struct search_result *result)
{
    struct search *search = create_search(request, follow_kernels_word);
    if (!search || !errand_run(&search->errand))
        return false;
    search->errand.run = follow_mapping;
    if (search->result.file < 0 && !errand_run(&search->errand))
        return false;
    conclude(search, result);
    return true;
}

bool module_search_exact(const struct search_request *request, struct search_result *result)
{
    struct search *search = create_search(request, follow_inode);
    if (!search || !errand_run(&search->errand))
        return false;
    conclude(search, result);
    return true;
}
