#include "elf/files.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define BEING_MAPPED MAP_FAILED

/* Whoever changes `page` from NULL to BEING_MAPPED may write the identity. */
static struct kept {
    void *_Atomic page;
    _Atomic uint64_t id, inode, size_bytes; /* these outlive the page */
    atomic_bool is_used;
} kept[IMAGES_MAX];

struct opened {
    int file;    /* -1 if there is none */
    uint64_t id; /* never 0 if there is */
    uint64_t inode;
    size_t size_bytes;
};

uint64_t files_id_of(const struct stat *status)
{
    const uint64_t parts[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                              clock_ns_of(status->st_mtim)};
    uint64_t id = 0;
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        id = random_next(&(uint64_t){id ^ parts[i]});
    return id | 1;
}

static struct opened open_file(const char *path)
{
    struct stat status = {0};
    int file = path ? (int)KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file >= 0 && kernel_fstat(file, &status) == 0)
        return (struct opened){file, files_id_of(&status), status.st_ino, (size_t)status.st_size};
    if (file >= 0)
        KERNEL(close, file);
    return (struct opened){.file = -1};
}

/* Only with CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN. */
static struct opened open_mapping(uintptr_t start, uintptr_t end)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/map_files/%lx-%lx", start, end);
    return open_file(path);
}

static const char *loaders_path(uint32_t number)
{
    return number == IMAGE_PROGRAM ? "/proc/thread-self/exe" : image_get(number)->name;
}

static bool is_vdso(uint32_t number)
{
    return LOAD_RELAXED(image_get(number)->start) == getauxval(AT_SYSINFO_EHDR);
}

static bool has_fingerprint(struct elf_source source, const struct image *image)
{
    uint8_t fingerprint[FINGERPRINT_BYTES];
    return elf_source_read(source, fingerprint, image->fingerprint_bytes, image->fingerprint_file_offset) &&
           memcmp(fingerprint, image->fingerprint, image->fingerprint_bytes) == 0;
}

/* Past the loader, and so past every library. Readers of /proc/PID/maps, libdw among them, take a file's
 * first line for where it is loaded. */
static void *place_for_page(uint32_t number)
{
    struct dl_find_object loader;
    if (_dl_find_object((void *)_r_debug.r_ldbase, &loader) != 0)
        return NULL;
    size_t page_bytes = (size_t)getpagesize();
    return (void *)(roundup((uintptr_t)loader.dlfo_map_end, page_bytes) + number * page_bytes);
}

/* Closes the file. Returns whether it, or an earlier one, is kept. */
static bool keep(uint32_t number, struct opened opened)
{
    struct kept *own = &kept[number];
    const struct image *image = image_get(number);
    void *none = NULL;
    atomic_store(&own->is_used, true);
    if (opened.file >= 0 && image && has_fingerprint((struct elf_source){.file = opened.file}, image) &&
        atomic_compare_exchange_strong(&own->page, &none, BEING_MAPPED)) {
        STORE_RELAXED(own->id, opened.id);
        STORE_RELAXED(own->inode, opened.inode);
        STORE_RELAXED(own->size_bytes, opened.size_bytes);
        long page = KERNEL(mmap, place_for_page(number), 1, PROT_NONE, MAP_SHARED, opened.file, 0);
        atomic_store(&own->page, kernel_address(page));
    }
    if (opened.file >= 0)
        close(opened.file);
    return atomic_load(&own->page);
}

void files_keep_mapped(uint32_t image, struct region region)
{
    if (!atomic_load(&kept[image].page) && region.path &&
        (region.is_deleted || !keep(image, open_file(region.path))))
        keep(image, open_mapping(region.start, region.end));
}

static void keep_if_permanent(void *unused, struct region region)
{
    (void)unused;
    for (uint32_t image = IMAGE_PROGRAM; image_is_permanent(image); image++)
        if (region_contains(region, LOAD_RELAXED(image_get(image)->start)) && !is_vdso(image))
            files_keep_mapped(image, region);
}

/* The agent may start late. With no build id, only the kernel can tell that a path leads to the same file. */
void files_keep_permanent(void)
{
    bool has_all = true;
    for (uint32_t image = IMAGE_PROGRAM; image_is_permanent(image); image++)
        if (!atomic_load(&kept[image].page) && !is_vdso(image))
            has_all &= (image == IMAGE_PROGRAM || image_get(image)->has_build_id) &&
                       keep(image, open_file(loaders_path(image)));
    if (has_all || maps_each(keep_if_permanent, NULL) == 0)
        return;
    for (uint32_t image = IMAGE_PROGRAM; image_is_permanent(image); image++)
        keep(image, open_file(loaders_path(image)));
}

static struct opened open_new(uintptr_t address, uint32_t *image)
{
    /* A host that only looks at thousands of libraries must leave numbers for those that it runs. */
    struct dl_find_object library;
    *image = IMAGE_NONE;
    if (images_end() > IMAGES_MAX / 2 || images_find_segment(address) ||
        _dl_find_object((void *)address, &library) != 0)
        return (struct opened){.file = -1};
    struct opened opened = open_file(library.dlfo_link_map->l_name);
    *image = images_find_new(address, opened.id).image;
    return opened;
}

void files_keep_new(uintptr_t address)
{
    uint32_t image;
    struct opened opened = open_new(address, &image);
    keep(image, opened);
}

static bool is_systems(const struct image *image)
{
    return image->has_build_id && (!strncmp(image->name, "/lib", strlen("/lib")) ||
                                   !strncmp(image->name, "/usr/lib", strlen("/usr/lib")));
}

static void note_if_deleted(void *address, struct region region)
{
    if (region.is_deleted && region_contains(region, *(uintptr_t *)address))
        *(uintptr_t *)address = 0;
}

/* The agent may start late, when the path of a library leads to a newer build. */
static bool is_replaced(const struct image *image)
{
    uintptr_t start = LOAD_RELAXED(image->start);
    maps_each(note_if_deleted, &start);
    return !start;
}

int files_open_to_send(uint32_t number)
{
    struct image *image = image_get(number);
    if (!image || is_vdso(number) || is_systems(image))
        return -1;
    struct opened opened = open_file(loaders_path(number));
    if (opened.file < 0 || image->has_build_id || image->file_id)
        return opened.file;
    if (number != IMAGE_PROGRAM && is_replaced(image)) {
        KERNEL(close, opened.file);
        return -1;
    }
    image->file_id = opened.id;
    return opened.file;
}

int files_open_new_to_send(uintptr_t address, uint32_t *image)
{
    int file = open_new(address, image).file;
    if (file < 0 || (*image && !is_systems(image_get(*image))))
        return file;
    KERNEL(close, file);
    return -1;
}

/* A second mapping of the kept page, grown to the size of the file. */
static struct elf_source map_whole(void *page, size_t size_bytes)
{
    KERNEL(munlock, page, 1); /* After mlockall, all of it would be read in. */
    void *whole = mremap(page, 0, size_bytes, MREMAP_MAYMOVE);
    if (whole == MAP_FAILED)
        return ELF_SOURCE_NONE;
    madvise(whole, size_bytes, MADV_DONTFORK);
    mprotect(whole, size_bytes, PROT_READ);
    return (struct elf_source){.file = -1, .address = (uintptr_t)whole, .size_bytes = size_bytes};
}

/* Returns the source if it has the image's fingerprint, and otherwise closes it. */
static struct elf_source checked(struct elf_source source, uint32_t number)
{
    if (elf_source_exists(source) && has_fingerprint(source, image_get(number)))
        return source;
    files_close(source);
    return ELF_SOURCE_NONE;
}

/* `id` is 0 for any file of the same build. */
static struct elf_source open_by_path(uint32_t number, const char *path, uint64_t id)
{
    const char *const paths[] = {path, loaders_path(number)};
    struct elf_source source = ELF_SOURCE_NONE;
    for (size_t i = 0; i < ARRAY_LEN(paths) && !elf_source_exists(source); i++) {
        struct opened opened = open_file(paths[i]);
        if (opened.file >= 0 && id && opened.id != id)
            close(opened.file);
        else
            source = checked((struct elf_source){.file = opened.file}, number);
    }
    return source;
}

static struct elf_source open_kept(uint32_t number)
{
    void *page = atomic_load(&kept[number].page);
    if (!page || page == BEING_MAPPED)
        return ELF_SOURCE_NONE;
    int file = open_mapping((uintptr_t)page, (uintptr_t)page + (size_t)getpagesize()).file;
    return checked(file >= 0 ? (struct elf_source){.file = file}
                             : map_whole(page, LOAD_RELAXED(kept[number].size_bytes)),
                   number);
}

/* As cp does it, which is safe after dlclose. The kept page then leads to the new content. */
static bool is_overwritten(uint32_t number, const char *path)
{
    struct opened opened = open_file(path ? path : loaders_path(number));
    if (opened.file >= 0)
        close(opened.file);
    return opened.inode == LOAD_RELAXED(kept[number].inode) && opened.id != LOAD_RELAXED(kept[number].id) &&
           !image_is_loaded(number);
}

struct elf_source files_open(uint32_t image, const char *path)
{
    if (is_vdso(image))
        return (struct elf_source){.file = -1,
                                   .address = LOAD_RELAXED(image_get(image)->start),
                                   .size_bytes = SIZE_MAX,
                                   .is_vdso = true};
    uint64_t id = LOAD_RELAXED(kept[image].id);
    struct elf_source source = id ? open_by_path(image, path, id) : ELF_SOURCE_NONE;
    bool has_build_id = image_get(image)->has_build_id;
    if (!elf_source_exists(source) && (has_build_id || !is_overwritten(image, path)))
        source = open_kept(image);
    if (!elf_source_exists(source) && has_build_id)
        source = open_by_path(image, path, 0);
    return source;
}

void files_close(struct elf_source source)
{
    if (source.file >= 0)
        close(source.file);
    else if (source.address && !source.is_vdso)
        munmap((void *)source.address, source.size_bytes);
}

void files_note_use(uint32_t image)
{
    atomic_store(&kept[image].is_used, true);
}

/* A thread that loads the library again marks it as used before it looks for the page. So either it finds
 * none and maps one, or this sees the mark. */
static void release_if_unused(struct kept *own)
{
    void *page = atomic_load(&own->page);
    if (atomic_exchange(&own->is_used, false) || !page || page == BEING_MAPPED)
        return;
    atomic_store(&own->page, NULL);
    if (!atomic_load(&own->is_used) || !atomic_compare_exchange_strong(&own->page, &(void *){NULL}, page))
        munmap(page, 1);
}

void files_release_unused(void)
{
    for (uint32_t image = IMAGE_PROGRAM; image < images_end(); image++)
        if (!image_is_permanent(image))
            release_if_unused(&kept[image]);
}

void files_release_libraries(void)
{
    for (uint32_t image = IMAGE_PROGRAM; image < images_end(); image++)
        STORE_RELAXED(kept[image].is_used, false);
    files_release_unused();
}
