#include "plan/sections.h"

#include <string.h>

#include "plan/scratch.h"

/* A wrong size must not cost the memory that it asks for, so the last byte is tried first. */
static void *load(struct elf_source source, uint64_t offset, uint64_t size_bytes)
{
    if (!size_bytes || size_bytes > UINT32_MAX ||
        (size_bytes > MIB && !elf_source_read(source, &(char){0}, 1, offset + size_bytes - 1)))
        return NULL;
    char *content = scratch_resize(NULL, size_bytes + 1);
    content[size_bytes] = '\0';
    if (elf_source_read(source, content, size_bytes, offset))
        return content;
    scratch_free(content);
    return NULL;
}

void sections_init(struct sections *sections, struct elf_source source)
{
    Elf64_Ehdr header;
    *sections = (struct sections){.source = source};
    if (!elf_source_exists(source) || !elf_source_read(source, &header, sizeof header, 0) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !(sections->headers = load(source, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr))))
        return;
    sections->count = header.e_shnum;
    if (header.e_shstrndx < sections->count &&
        (sections->names = sections_load(sections, &sections->headers[header.e_shstrndx])))
        sections->names_bytes = sections->headers[header.e_shstrndx].sh_size;
}

const Elf64_Shdr *sections_of_type(const struct sections *sections, uint32_t type)
{
    for (size_t i = 0; i < sections->count; i++)
        if (sections->headers[i].sh_type == type)
            return &sections->headers[i];
    return NULL;
}

const Elf64_Shdr *sections_named(const struct sections *sections, const char *name)
{
    for (size_t i = 0; i < sections->count; i++)
        if (sections->headers[i].sh_name < sections->names_bytes &&
            strcmp(sections->names + sections->headers[i].sh_name, name) == 0)
            return &sections->headers[i];
    return NULL;
}

const Elf64_Shdr *sections_linked(const struct sections *sections, const Elf64_Shdr *section)
{
    return section && section->sh_link < sections->count ? &sections->headers[section->sh_link] : NULL;
}

void *sections_load(const struct sections *sections, const Elf64_Shdr *section)
{
    return section ? load(sections->source, section->sh_offset, section->sh_size) : NULL;
}
