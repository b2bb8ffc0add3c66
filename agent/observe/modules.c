#include "observe/modules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "observe/plan_cache.h"

#define MOST_MODULES (1 << 17)

void modules_deinit(struct modules *modules)
{
    TABLE_EACH (struct module, module, &modules->table) {
        free(module->path);
        plan_cache_destroy(module->plans);
        module_rules_destroy(module->rules);
        if (module->file >= 0)
            close(module->file);
    }
    table_deinit(&modules->table);
    free(modules->rows);
}

uint32_t modules_find_or_add(struct modules *modules, uint64_t key, const struct image *image)
{
    uint32_t row = table_find(&modules->table, key);
    if (row != TABLE_NONE || modules->table.count == MOST_MODULES ||
        (row = table_add(&modules->table, key)) == TABLE_NONE)
        return row + 1;
    struct module *module = modules_get(modules, row + 1);
    module->image = *image;
    module->image.name = NULL;
    module->file = -1;
    module->number = row + 1;
    return row + 1;
}

bool module_is_vdso(const char *path)
{
    return path && (!strcmp(path, "[vdso]") || !strcmp(path, "linux-vdso.so.1"));
}

struct elf_source module_vdso(void)
{
    return (struct elf_source){-1, getauxval(AT_SYSINFO_EHDR), SIZE_MAX, true, NULL};
}

struct module_rules *modules_rules(struct modules *modules, uint32_t number)
{
    struct module *module = modules_get(modules, number);
    if (!modules->files->find_in_file || (module->file < 0 && !module_is_vdso(module->path)))
        return NULL;
    struct elf_source source =
        module->file < 0 ? module_vdso() : (struct elf_source){.file = module->file, .read = module->read};
    if (module->rules)
        module->rules->code.source = source;
    else
        module->rules = module_rules_create(&module->image, source);
    return module->rules;
}

bool module_debug_path(const struct image *image, char path[MODULE_DEBUG_PATH_BYTES])
{
    char *end = stpcpy(path, "/usr/lib/debug/.build-id/");
    for (size_t i = 0; i < image->fingerprint_bytes; i++)
        end += snprintf(end, 4, "%02x%s", image->fingerprint[i], i ? "" : "/");
    stpcpy(end, ".debug");
    return image->has_build_id;
}

/* The section holds a path, a terminator and a build id. */
bool module_supplement_paths(struct elf_source debug_file, char paths[2][MODULE_SUPPLEMENT_PATH_BYTES])
{
    Elf64_Shdr section;
    char link[MODULE_SUPPLEMENT_PATH_BYTES - sizeof "/usr/lib/debug/"] = "";
    if (!elf_source_exists(debug_file) ||
        !symtab_find_section(debug_file, ".gnu_debugaltlink", 0, &section) ||
        section.sh_size >= sizeof link ||
        !elf_source_read(debug_file, link, section.sh_size, section.sh_offset))
        return false;
    size_t path_bytes = strlen(link) + 1;
    if (section.sh_size <= path_bytes || section.sh_size - path_bytes > FINGERPRINT_BYTES)
        return false;
    struct image supplement = {.has_build_id = true,
                               .fingerprint_bytes = (uint8_t)(section.sh_size - path_bytes)};
    memcpy(supplement.fingerprint, link + path_bytes, supplement.fingerprint_bytes);
    const char *name = strstr(link, ".dwz/");
    stpcpy(stpcpy(paths[1], "/usr/lib/debug/"), name && !strstr(name, "..") ? name : "");
    return module_debug_path(&supplement, paths[0]);
}
