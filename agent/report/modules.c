#include "report/modules.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fork_fence.h"
#include "report/symtab.h"

static void read_build_id(struct module *module, const Elf64_Phdr *segment)
{
    const char *at = (const char *)(module->bias + segment->p_vaddr), *end = at + segment->p_memsz;
    size_t align = segment->p_align == 8 ? 8 : 4;
    while ((size_t)(end - at) >= sizeof(Elf64_Nhdr)) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
        size_t body = roundup(sizeof *note + note->n_namesz, align),
               size = roundup(body + note->n_descsz, align);
        if (size > (size_t)(end - at))
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && !memcmp(note + 1, "GNU", 4)) {
            module->build_id_bytes = MIN(note->n_descsz, sizeof module->build_id);
            memcpy(module->build_id, at + body, module->build_id_bytes);
        }
        at += size;
    }
}

static struct module describe(const struct dl_phdr_info *info)
{
    struct module module = {.bias = info->dlpi_addr, .start = UINTPTR_MAX, .file = -1, .is_loaded = true};
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_NOTE)
            read_build_id(&module, segment);
        if (segment->p_type == PT_LOAD) {
            module.start = MIN(module.start, module.bias + segment->p_vaddr);
            module.end = MAX(module.end, module.bias + segment->p_vaddr + segment->p_memsz);
        }
    }
    return module;
}

struct refresh {
    struct modules *modules;
    bool has_changed;
};

static int on_loaded_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct refresh *refresh = context;
    struct modules *modules = refresh->modules;
    if (!refresh->has_changed) {
        if (modules->loader_changes == info->dlpi_adds + info->dlpi_subs)
            return 1;
        modules->loader_changes = info->dlpi_adds + info->dlpi_subs;
        refresh->has_changed = true;
        for (struct module *module = modules->first; module; module = module->next)
            module->is_loaded = false;
    }

    struct module seen = describe(info), **link = &modules->first;
    for (; *link; link = &(*link)->next) {
        struct module *known = *link;
        if (known->start == seen.start && known->end == seen.end &&
            !memcmp(known->build_id, seen.build_id, sizeof seen.build_id)) {
            known->is_loaded = true;
            return 0;
        }
    }
    if ((*link = malloc(sizeof seen)))
        **link = seen;
    else
        modules->loader_changes = 0; /* Try again next time. */
    return 0;
}

static void module_open(struct module *module, char *mapped_path, bool is_program)
{
    /* A library that was replaced before it was seen keeps the suffix, fails to open and stays
     * nameless. The program's own file can always be had. */
    module->file = open(mapped_path, O_RDONLY | O_CLOEXEC);
    if (module->file < 0 && is_program)
        module->file = open("/proc/thread-self/exe", O_RDONLY | O_CLOEXEC);
    if (module->file >= 0)
        fstat(module->file, &module->identity);

    char *suffix = strstr(mapped_path, " (deleted)");
    if (suffix)
        *suffix = '\0';
    module->path = strdup(mapped_path);
}

static void open_if_new(struct modules *modules, char *maps_line)
{
    char *rest, *path = strpbrk(maps_line, "/[");
    uintptr_t start = strtoull(maps_line, &rest, 16), end = strtoull(rest + 1, NULL, 16);
    for (struct module *module = modules->first; module && path; module = module->next)
        if (module->is_loaded && !module->path && module->start - start < end - start)
            module_open(module, path, module == modules->first);
}

/* The loader's name for a file may be relative to a directory long since left; the kernel's is not.
 * No stdio: a forked child's exit would rewind the host's descriptor of the same number. */
static void open_new_files(struct modules *modules)
{
    int maps = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return;
    char text[8 * PATH_MAX];
    size_t kept = 0;
    for (ssize_t length; (length = read(maps, text + kept, sizeof text - kept)) > 0;) {
        char *line = text, *end = text + kept + length;
        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))); line = newline + 1) {
            *newline = '\0';
            open_if_new(modules, line);
        }
        kept = (size_t)(end - line);
        memmove(text, line, kept);
    }
    close(maps);
}

void modules_refresh(struct modules *modules)
{
    struct refresh refresh = {.modules = modules};
    fork_fence_enter();
    dl_iterate_phdr(on_loaded_object, &refresh);
    fork_fence_leave();
    if (refresh.has_changed)
        open_new_files(modules);
}

/* Where descriptors cannot be kept apart from the host's, it may have closed and reused this one. */
static bool still_has_file(const struct module *module, struct stat *now)
{
    return module->file >= 0 && fstat(module->file, now) == 0 && now->st_dev == module->identity.st_dev &&
           now->st_ino == module->identity.st_ino;
}

static bool file_is_unchanged(const struct module *module)
{
    struct stat now;
    return still_has_file(module, &now) && now.st_size == module->identity.st_size &&
           (module->is_loaded || !memcmp(&now.st_mtim, &module->identity.st_mtim, sizeof now.st_mtim));
}

/* The loaded module that holds the address, or else the latest one that did. */
static struct module *module_at(const struct modules *modules, uintptr_t address)
{
    struct module *found = NULL;
    for (struct module *module = modules->first; module && !(found && found->is_loaded);
         module = module->next)
        if (address >= module->start && address < module->end)
            found = module;
    return found;
}

bool modules_name_frames(struct modules *modules, struct batch *batch)
{
    struct symtab_query *queries = calloc(batch->frames.count, sizeof *queries);
    if (!queries)
        return false;
    modules_refresh(modules);
    TABLE_EACH (struct batch_frame, frame, &batch->frames)
        frame->module = module_at(modules, frame->address);

    for (struct module *module = modules->first; module; module = module->next) {
        size_t count = 0;
        TABLE_EACH (struct batch_frame, frame, &batch->frames)
            if (frame->module == module && !frame->name)
                queries[count++] =
                    (struct symtab_query){.address = frame->address - module->bias, .name = &frame->name};
        if (count && file_is_unchanged(module))
            symtab_lookup(module->file, queries, count);
    }
    free(queries);
    return true;
}

void modules_forget_unloaded(struct modules *modules)
{
    for (struct module **link = &modules->first; *link;) {
        struct module *module = *link;
        if (module->is_loaded) {
            link = &module->next;
            continue;
        }
        *link = module->next;
        if (still_has_file(module, &(struct stat){0}))
            close(module->file);
        free(module->path);
        free(module);
    }
}

void modules_deinit(struct modules *modules)
{
    for (struct module *module = modules->first; module; module = module->next)
        module->is_loaded = false;
    modules_forget_unloaded(modules);
}
