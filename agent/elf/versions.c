#include "elf/versions.h"

#include <string.h>

#include "elf/dynamic.h"

static const void *table_of(const struct link_map *file, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = file->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) /* The loader relocates some of these addresses and not others. */
            return (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < file->l_addr ? file->l_addr : 0));
    return NULL;
}

static const char *string_at(const struct link_map *file, size_t offset)
{
    return (const char *)table_of(file, DT_STRTAB) + offset;
}

static const void *follow(const void *from, size_t offset)
{
    return offset ? (const char *)from + offset : NULL;
}

const char *versions_library(const struct link_map *file, size_t index)
{
    for (const Elf64_Dyn *entry = file->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && index-- == 0)
            return string_at(file, entry->d_un.d_val);
    return NULL;
}

const Elf64_Vernaux *versions_first(const struct link_map *file, const char *library)
{
    for (const Elf64_Verneed *need = table_of(file, DT_VERNEED); need; need = follow(need, need->vn_next))
        if (strcmp(string_at(file, need->vn_file), library) == 0)
            return follow(need, need->vn_aux);
    return NULL;
}

const Elf64_Vernaux *versions_next(const Elf64_Vernaux *version)
{
    return follow(version, version->vna_next);
}

static bool copy_in_place(void *to, uintptr_t address, size_t bytes)
{
    return memcpy(to, (const void *)address, bytes);
}

bool versions_imports(const struct link_map *file, const char *library, const char *function,
                      const char *version)
{
    const Elf64_Vernaux *wanted = versions_first(file, library);
    while (wanted && strcmp(string_at(file, wanted->vna_name), version) != 0)
        wanted = versions_next(wanted);
    const Elf64_Versym *of_symbols = table_of(file, DT_VERSYM);
    struct dynamic dynamic;
    if (!wanted || !of_symbols || !dynamic_read(copy_in_place, (uintptr_t)file->l_ld, file->l_addr, &dynamic))
        return false;
    for (size_t i = 0; i < dynamic.symbol_count; i++)
        if (of_symbols[i] == wanted->vna_other &&
            strcmp(dynamic.strings + dynamic.symbols[i].st_name, function) == 0)
            return true;
    return false;
}
