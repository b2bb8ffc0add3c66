#include "plan/symbols.h"

#include <string.h>

#define SYMBOLS_PER_READ 2048

static void add(struct symbols *symbols, const struct object *object, const Elf64_Sym *entry,
                const char *name)
{
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    uint32_t offset = object_offset_of(object, entry->st_value);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && entry->st_size);
    uint32_t size_bytes = type == STT_NOTYPE ? 0 : (uint32_t)MIN(entry->st_size, UINT32_MAX);
    if (is_function && entry->st_shndx != SHN_UNDEF && object_is_code(object, offset))
        *ARRAY_ADD(symbols->all) = (struct symbol){
            name, offset, size_bytes, ELF64_ST_BIND(entry->st_info) != STB_LOCAL, type == STT_GNU_IFUNC};
}

static bool read_table(struct symbols *symbols, const struct object *object, const struct sections *sections,
                       uint32_t type)
{
    const Elf64_Shdr *table = sections_of_type(sections, type), *strings = sections_linked(sections, table);
    const char *names = sections_load(sections, strings);
    Elf64_Sym block[SYMBOLS_PER_READ];
    for (uint64_t done = 0; names && done < table->sh_size / sizeof *block; done += SYMBOLS_PER_READ) {
        size_t count = MIN(table->sh_size / sizeof *block - done, SYMBOLS_PER_READ);
        if (!elf_source_read(sections->source, block, count * sizeof *block,
                             table->sh_offset + done * sizeof *block))
            break;
        for (size_t i = 0; i < count; i++)
            if (block[i].st_name && block[i].st_name < strings->sh_size)
                add(symbols, object, &block[i], names + block[i].st_name);
    }
    return symbols->all.count;
}

struct symbols symbols_read(const struct object *object)
{
    struct symbols symbols = {0};
    if (!read_table(&symbols, object, &object->debug_sections, SHT_SYMTAB) &&
        !read_table(&symbols, object, &object->sections, SHT_SYMTAB))
        read_table(&symbols, object, &object->sections, SHT_DYNSYM);
    return symbols;
}

bool symbol_is_better(const struct symbol *symbol, const struct symbol *other)
{
    if (symbol->is_global != other->is_global)
        return symbol->is_global;
    return strspn(symbol->name, "_") < strspn(other->name, "_");
}
