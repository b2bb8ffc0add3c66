#include "control/own_files.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "control/own_planner.h"
#include "elf/files.h"
#include "observe/process.h"

struct known_image {
    char *path;
    bool is_loaded;
};

static struct known_images {
    struct known_image *by_image;
    uint32_t count;
} known;

/* Makes an entry for every image, or returns false. */
static bool catch_up(void)
{
    uint32_t count = images_end();
    if (count == known.count)
        return true;
    struct known_image *by_image = realloc(known.by_image, count * sizeof *by_image);
    if (!by_image)
        return false;
    known.by_image = by_image;
    while (known.count < count)
        by_image[known.count++] = (struct known_image){0};
    return true;
}

/* Not dl_iterate_phdr: a child of fork may have inherited its lock, held. The loader's list can change
 * meanwhile, which at worst leaves a library to be noticed when it is next looked for. */
static void find_loaded(void)
{
    for (uint32_t image = 0; image < known.count; image++)
        known.by_image[image].is_loaded = false;
    struct link_map library = {.l_next = _r_debug.r_map};
    for (uint32_t position = IMAGE_PROGRAM; position < IMAGES_MAX && library.l_next; position++) {
        if (image_is_permanent(position))
            library.l_next = __atomic_load_n(&library.l_next->l_next, __ATOMIC_RELAXED);
        else if (!memory_copy(&library, (uintptr_t)library.l_next, sizeof library))
            return;
        uint32_t image = image_is_permanent(position) ? position : images_find((uintptr_t)library.l_ld).image;
        if (image && catch_up()) {
            known.by_image[image].is_loaded = true;
            files_note_use(image);
        }
    }
}

static bool needs_path(uint32_t image)
{
    return known.by_image[image].is_loaded && !known.by_image[image].path;
}

/* The loader's name for a file may be relative to a directory long since left; the kernel's is not. */
static void note_if_new(void *unused, struct region region)
{
    (void)unused;
    for (uint32_t image = IMAGE_PROGRAM; image < known.count && region.path; image++) {
        /* Another library may have taken its place since the loader was asked. */
        if (!needs_path(image) || !region_contains(region, LOAD_RELAXED(image_get(image)->start)) ||
            !image_is_loaded(image))
            continue;
        known.by_image[image].path = strdup(region.path);
        if (*region.path == '/')
            files_keep_mapped(image, region);
    }
}

void own_files_find_new(void)
{
    if (known.count != images_end())
        own_files_refresh();
}

void own_files_refresh(void)
{
    find_loaded();
    for (uint32_t image = IMAGE_PROGRAM; image < known.count; image++)
        if (needs_path(image))
            return (void)maps_each(note_if_new, NULL);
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
    if (!image_is_loaded(number))
        symtab_forget_names(queries, count);
}

static bool look_up_and_close(struct elf_source source, struct symtab_query *queries, size_t count)
{
    bool has_symbols = elf_source_exists(source) && symtab_lookup(source, queries, count);
    files_close(source);
    return has_symbols;
}

static const char *known_path(uint32_t number)
{
    return number < known.count ? known.by_image[number].path : NULL;
}

static struct elf_source open_debug_file(const struct image *image)
{
    char path[MODULE_DEBUG_PATH_BYTES];
    return (struct elf_source){.file =
                                   module_debug_path(image, path) ? open(path, O_RDONLY | O_CLOEXEC) : -1};
}

static struct elf_source open_supplement(struct elf_source debug_file)
{
    char paths[2][MODULE_SUPPLEMENT_PATH_BYTES];
    if (!module_supplement_paths(debug_file, paths))
        return ELF_SOURCE_NONE;
    int file = open(paths[0], O_RDONLY | O_CLOEXEC);
    return (struct elf_source){.file = file >= 0 ? file : open(paths[1], O_RDONLY | O_CLOEXEC)};
}

static void look_up(struct module *module, struct symtab_query *queries, size_t count)
{
    uint32_t number = (uint32_t)module->key;
    const char *path = known_path(number);
    free(module->path);
    module->path = strdup(path ? path : image_get(number)->name);
    files_note_use(number);

    if (!look_up_and_close(open_debug_file(&module->image), queries, count) &&
        !look_up_and_close(files_open(number, path), queries, count))
        look_up_exports(number, queries, count);
}

static uint32_t find(struct process *process, const struct image *image, const struct module_place *place)
{
    uint32_t number = place->image ? place->image : images_find(place->region.start).image;
    return image_get(number) ? modules_find_or_add(process->modules, number, image) : IMAGE_NONE;
}

static void prepare_planner(void)
{
    own_planner_load();
}

static const char *path_of(const struct module *module)
{
    uint32_t number = (uint32_t)module->key;
    if (!known_path(number))
        own_files_refresh();
    return known_path(number) ? known_path(number) : image_get(number)->name;
}

static const char *ask_planner(struct process *process, uint32_t number, struct planner_bytes request,
                               struct planner_bytes *reply)
{
    const struct module *module = modules_get(process->modules, number);
    uint32_t image = (uint32_t)module->key;
    struct elf_source files[PLANNER_FILES] = {files_open(image, known_path(image)),
                                              open_debug_file(&module->image)};
    files[PLANNER_SUPPLEMENT] = open_supplement(files[PLANNER_DEBUG_FILE]);
    const char *failure = own_planner_ask(files, request.start, reply);
    for (size_t i = 0; i < PLANNER_FILES; i++)
        files_close(files[i]);
    return failure;
}

static const struct module_planning own_planning = {prepare_planner, path_of, ask_planner, NULL, NULL};

const struct module_files own_files = {find, own_files_refresh, look_up, NULL, &own_planning};

void own_files_forget(bool can_free)
{
    for (uint32_t image = 0; can_free && image < known.count; image++)
        free(known.by_image[image].path);
    if (can_free)
        free(known.by_image);
    known = (struct known_images){0};
}
