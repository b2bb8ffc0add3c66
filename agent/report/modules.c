#include "report/modules.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/maps.h"
#include "report/symtab.h"
#include "unwind/view.h"

#define DEBUG_FILES "/usr/lib/debug/.build-id/"

/* Makes a module for every image, or returns false. */
static bool catch_up(struct modules *modules)
{
    uint32_t count = images_end();
    if (count == modules->count)
        return true;
    struct module *by_image = realloc(modules->by_image, count * sizeof *by_image);
    if (!by_image)
        return false;
    modules->by_image = by_image;
    while (modules->count < count)
        by_image[modules->count++] = (struct module){.file = -1};
    return true;
}

/* Not dl_iterate_phdr: a child of fork may have inherited its lock, held. The loader's list can change
 * meanwhile, which at worst leaves a library to be noticed when it is next looked for. */
static void find_loaded(struct modules *modules)
{
    for (uint32_t image = 0; image < modules->count; image++)
        modules->by_image[image].is_loaded = false;
    struct link_map library = {.l_next = _r_debug.r_map};
    for (uint32_t position = IMAGE_PROGRAM; position < IMAGES_MAX && library.l_next; position++) {
        if (image_is_permanent(position))
            library.l_next = __atomic_load_n(&library.l_next->l_next, __ATOMIC_RELAXED);
        else if (!view_copy(&library, (uintptr_t)library.l_next, sizeof library))
            return;
        uint32_t image = image_is_permanent(position) ? position : images_find((uintptr_t)library.l_ld).image;
        if (image && catch_up(modules))
            modules->by_image[image].is_loaded = true;
    }
}

bool modules_file_has_stamp(int file, const struct image *image)
{
    uint8_t stamp[IMAGE_STAMP_BYTES];
    return pread(file, stamp, image->stamp_bytes, image->stamp_file_offset) == image->stamp_bytes &&
           memcmp(stamp, image->stamp, image->stamp_bytes) == 0;
}

/* Where descriptors cannot be kept apart from the host's, it may have closed and reused this one. */
static bool still_has_file(const struct module *module)
{
    struct stat now;
    return module->file >= 0 && fstat(module->file, &now) == 0 && now.st_dev == module->device &&
           now.st_ino == module->inode;
}

static void close_file(struct module *module)
{
    if (still_has_file(module))
        close(module->file);
    module->file = -1;
}

/* Returns -1 if the image's own file is not to be had. */
static int file_of(struct modules *modules, uint32_t number)
{
    struct module *module = &modules->by_image[number];
    const struct image *image = image_get(number);
    if (still_has_file(module) && modules_file_has_stamp(module->file, image))
        return module->file;
    close_file(module);

    const char *paths[] = {module->path, number == IMAGE_PROGRAM ? "/proc/thread-self/exe" : image->name};
    for (size_t i = 0; i < ARRAY_LEN(paths) && module->file < 0; i++) {
        struct stat status;
        int file = paths[i] ? open(paths[i], O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
        if (file >= 0 && fstat(file, &status) == 0 && modules_file_has_stamp(file, image)) {
            module->file = file;
            module->device = status.st_dev;
            module->inode = status.st_ino;
        } else if (file >= 0) {
            close(file);
        }
    }
    return module->file;
}

static bool needs_path(const struct modules *modules, uint32_t image)
{
    return modules->by_image[image].is_loaded && !modules->by_image[image].path;
}

/* The loader's name for a file may be relative to a directory long since left; the kernel's is not. */
static void open_if_new(void *context, struct region region)
{
    struct modules *modules = context;
    const char *path = region.path;
    uintptr_t start = region.start, end = region.end;
    for (uint32_t image = IMAGE_PROGRAM; image < modules->count && path; image++) {
        if (!needs_path(modules, image) || PEEK(image_get(image)->start) - start >= end - start)
            continue;
        char *suffix = strstr(path, " (deleted)");
        modules->by_image[image].path = strndup(path, suffix ? (size_t)(suffix - path) : PATH_MAX);
        /* Another library may have taken its place since the loader was asked. */
        if (file_of(modules, image) < 0 && images_find(start).image != image) {
            free(modules->by_image[image].path);
            modules->by_image[image].path = NULL;
        }
    }
}

void modules_notice_new(struct modules *modules)
{
    if (modules->count != images_end())
        modules_refresh(modules);
}

void modules_refresh(struct modules *modules)
{
    find_loaded(modules);
    for (uint32_t image = IMAGE_PROGRAM; image < modules->count; image++)
        if (needs_path(modules, image))
            return (void)maps_each(open_if_new, modules);
}

/* As the distribution's -dbg and -dbgsym packages install them. Returns -1 if there is none. */
static int open_debug_file(const struct image *image)
{
    if (!image->has_build_id)
        return -1;
    char path[sizeof DEBUG_FILES + 2 * sizeof image->stamp + sizeof "/.debug"],
        *end = stpcpy(path, DEBUG_FILES);
    for (size_t i = 0; i < image->stamp_bytes; i++)
        end += snprintf(end, 4, "%02x%s", image->stamp[i], i ? "" : "/");
    stpcpy(end, ".debug");
    return open(path, O_RDONLY | O_CLOEXEC);
}

static void look_up(struct modules *modules, uint32_t number, struct symtab_query *queries, size_t count)
{
    const struct image *image = image_get(number);
    struct elf_source source = {.file = open_debug_file(image)};
    if (source.file >= 0) {
        bool has_symbols = symtab_lookup(source, queries, count);
        close(source.file);
        if (has_symbols)
            return;
    }
    /* The vDSO has no file, but is mapped whole. */
    bool is_vdso = PEEK(image->start) == getauxval(AT_SYSINFO_EHDR);
    source = is_vdso ? (struct elf_source){.address = PEEK(image->start)}
                     : (struct elf_source){.file = file_of(modules, number)};
    symtab_lookup(source, queries, count);
}

/* Uncounted code is, since its function may have had no unwind rules to say where it starts. */
static bool is_known_by_instruction(const struct batch_frame *frame)
{
    return frame->kind != EMBER__FRAME_KIND__FRAME_KIND_COUNTED && frame->pc;
}

static struct symtab_query query_for(struct batch_frame *frame)
{
    return (struct symtab_query){.address = is_known_by_instruction(frame) ? frame->pc : frame->offset,
                                 .context = frame};
}

bool modules_name_frames(struct modules *modules, struct batch *batch)
{
    modules_refresh(modules);
    struct symtab_query *queries = calloc(batch->frames.count, sizeof *queries);
    bool can_name = queries && catch_up(modules);
    for (uint32_t image = IMAGE_PROGRAM; can_name && image < modules->count; image++) {
        size_t count = 0;
        TABLE_EACH (struct batch_frame, frame, &batch->frames)
            if (frame->image == image && !frame->name)
                queries[count++] = query_for(frame);
        if (count)
            look_up(modules, image, queries, count);

        for (const struct symtab_query *query = queries; query < queries + count; query++) {
            struct batch_frame *frame = query->context;
            frame->name = query->name;
            frame->owns_name = query == queries || query->name != query[-1].name;
            if (query->name && is_known_by_instruction(frame))
                frame->offset = query->function;
        }
    }
    free(queries);
    return can_name;
}

bool modules_program_is_instrumented(struct modules *modules)
{
    return catch_up(modules) && symtab_imports((struct elf_source){.file = file_of(modules, IMAGE_PROGRAM)},
                                               "__cyg_profile_func_enter");
}

void modules_close_unloaded(struct modules *modules)
{
    for (uint32_t image = 0; image < modules->count; image++)
        if (!modules->by_image[image].is_loaded)
            close_file(&modules->by_image[image]);
}

void modules_close_all(struct modules *modules)
{
    for (uint32_t image = 0; image < modules->count; image++)
        close_file(&modules->by_image[image]);
}

void modules_deinit(struct modules *modules)
{
    modules_close_all(modules);
    for (uint32_t image = 0; image < modules->count; image++)
        free(modules->by_image[image].path);
    free(modules->by_image);
}
