#include "collect/modules.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "elf/files.h"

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
        by_image[modules->count++] = (struct module){0};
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
        else if (!memory_copy(&library, (uintptr_t)library.l_next, sizeof library))
            return;
        uint32_t image = image_is_permanent(position) ? position : images_find((uintptr_t)library.l_ld).image;
        if (image && catch_up(modules)) {
            modules->by_image[image].is_loaded = true;
            files_note_use(image);
        }
    }
}

static bool needs_path(const struct modules *modules, uint32_t image)
{
    return modules->by_image[image].is_loaded && !modules->by_image[image].path;
}

/* The loader's name for a file may be relative to a directory long since left; the kernel's is not. */
static void note_if_new(void *context, struct region region)
{
    struct modules *modules = context;
    for (uint32_t image = IMAGE_PROGRAM; image < modules->count && region.path; image++) {
        /* Another library may have taken its place since the loader was asked. */
        if (!needs_path(modules, image) || !region_contains(region, LOAD_RELAXED(image_get(image)->start)) ||
            !image_is_loaded(image))
            continue;
        modules->by_image[image].path = strdup(region.path);
        if (*region.path == '/')
            files_keep_mapped(image, region);
    }
}

void modules_find_new(struct modules *modules)
{
    if (modules->count != images_end())
        modules_refresh(modules);
}

void modules_refresh(struct modules *modules)
{
    find_loaded(modules);
    for (uint32_t image = IMAGE_PROGRAM; image < modules->count; image++)
        if (needs_path(modules, image))
            return (void)maps_each(note_if_new, modules);
}

/* As the distribution's -dbg and -dbgsym packages install them. Returns -1 if there is none. */
static int open_debug_file(const struct image *image)
{
    if (!image->has_build_id)
        return -1;
    char path[sizeof DEBUG_FILES + 2 * sizeof image->fingerprint + sizeof "/.debug"],
        *end = stpcpy(path, DEBUG_FILES);
    for (size_t i = 0; i < image->fingerprint_bytes; i++)
        end += snprintf(end, 4, "%02x%s", image->fingerprint[i], i ? "" : "/");
    stpcpy(end, ".debug");
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* For a file that was deleted before it could be kept. */
static void look_up_exports(uint32_t number, struct symtab_query *queries, size_t count)
{
    const struct image *image = image_get(number);
    uintptr_t start = LOAD_RELAXED(image->start);
    struct dynamic dynamic;
    if (!image->dynamic || !image_is_loaded(number) ||
        !dynamic_read(memory_copy, start + image->dynamic, start - image->first_address, &dynamic))
        return;
    symtab_lookup_exports(&dynamic, queries, count);
    if (image_is_loaded(number))
        return;
    for (size_t i = count; i-- > 0; queries[i].name = NULL)
        if (!i || queries[i].name != queries[i - 1].name)
            free(queries[i].name);
}

static bool look_up_and_close(struct elf_source source, struct symtab_query *queries, size_t count)
{
    bool has_symbols = elf_source_exists(source) && symtab_lookup(source, queries, count);
    files_close(source);
    return has_symbols;
}

static void look_up(struct modules *modules, uint32_t number, struct symtab_query *queries, size_t count)
{
    files_note_use(number);
    if (!look_up_and_close((struct elf_source){.file = open_debug_file(image_get(number))}, queries, count) &&
        !look_up_and_close(files_open(number, modules->by_image[number].path), queries, count))
        look_up_exports(number, queries, count);
}

/* Uncounted code is looked up by instruction, since without unwind rules its start is not known. */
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

void modules_deinit(struct modules *modules)
{
    for (uint32_t image = 0; image < modules->count; image++)
        free(modules->by_image[image].path);
    free(modules->by_image);
}
