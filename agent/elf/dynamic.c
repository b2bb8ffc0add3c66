#include "elf/dynamic.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef bool copier(void *to, uintptr_t address, size_t bytes);

/* 0 if it cannot be read. */
static uint32_t word_at(copier *copy, uintptr_t table, size_t index)
{
    uint32_t word;
    return copy(&word, table + index * sizeof word, sizeof word) ? word : 0;
}

/* Symbols are in the order of their buckets, and the hash of a bucket's last is odd. */
static size_t count_by_gnu_hash(copier *copy, uintptr_t table)
{
    size_t first_hashed = word_at(copy, table, 1), buckets = 4 + 2 * (size_t)word_at(copy, table, 2);
    size_t hashes = buckets + word_at(copy, table, 0), last = 0;
    for (size_t bucket = hashes; !last && bucket > buckets;)
        last = word_at(copy, table, --bucket);
    if (!last)
        return first_hashed;
    for (uint32_t hash; (hash = word_at(copy, table, hashes + last - first_hashed)) && hash % 2 == 0;)
        last++;
    return last + 1;
}

/* The loader has relocated the addresses in a dynamic section, unless that is read-only. */
static uintptr_t relocated(uintptr_t address, uintptr_t bias)
{
    return address && address < bias ? address + bias : address;
}

static struct relocations relocations_at(uintptr_t address, size_t bytes, size_t skipped)
{
    size_t count = bytes / sizeof(Elf64_Rela);
    return address && skipped < count
               ? (struct relocations){(const Elf64_Rela *)address + skipped, count - skipped}
               : (struct relocations){0};
}

bool dynamic_read(copier *copy, uintptr_t section, uintptr_t bias, struct dynamic *out)
{
    uintptr_t values[DT_NUM] = {0}, gnu_hash = 0, relative_count = 0;
    for (Elf64_Dyn entry = {.d_tag = DT_NUM}; entry.d_tag != DT_NULL; section += sizeof entry) {
        if (!copy(&entry, section, sizeof entry))
            return false;
        if ((uint64_t)entry.d_tag < DT_NUM)
            values[entry.d_tag] = entry.d_un.d_val;
        else if (entry.d_tag == DT_GNU_HASH)
            gnu_hash = relocated(entry.d_un.d_ptr, bias);
        else if (entry.d_tag == DT_RELACOUNT)
            relative_count = entry.d_un.d_val;
    }
    uintptr_t hash = relocated(values[DT_HASH], bias);
    *out = (struct dynamic){
        .symbols = (const Elf64_Sym *)relocated(values[DT_SYMTAB], bias),
        .strings = (const char *)relocated(values[DT_STRTAB], bias),
        .symbol_count = hash       ? word_at(copy, hash, 1)
                        : gnu_hash ? count_by_gnu_hash(copy, gnu_hash)
                                   : 0,
        .strings_bytes = values[DT_STRSZ],
        .gnu_hash = (const uint32_t *)gnu_hash,
        .data = relocations_at(relocated(values[DT_RELA], bias), values[DT_RELASZ], relative_count),
        .calls = relocations_at(relocated(values[DT_JMPREL], bias), values[DT_PLTRELSZ], 0),
    };
    return out->symbols && out->strings;
}

static bool copy_in_place(void *to, uintptr_t address, size_t bytes)
{
    return memcpy(to, (const void *)address, bytes);
}

bool dynamic_of(const struct dl_phdr_info *file, struct dynamic *out)
{
    for (const Elf64_Phdr *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum;
         segment++) {
        uintptr_t section = file->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            return link_map_at(section) && dynamic_read(copy_in_place, section, file->dlpi_addr, out);
    }
    return false;
}

bool dynamic_of_loading(const struct link_map *library, struct dynamic *out)
{
    return dynamic_read(copy_in_place, (uintptr_t)library->l_ld, library->l_addr, out);
}

static bool is_named(const struct dynamic *dynamic, size_t number, const char *name)
{
    return strcmp(dynamic->strings + dynamic->symbols[number].st_name, name) == 0;
}

const Elf64_Sym *dynamic_find_export(const struct dynamic *dynamic, const char *name)
{
    const uint32_t *table = dynamic->gnu_hash, *buckets = table ? table + 4 + 2 * (size_t)table[2] : NULL;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    size_t number = !table ? 1 : table[0] ? buckets[hash % table[0]] : 0;
    for (; number && number < dynamic->symbol_count; number++) {
        uint32_t symbols_hash = table ? buckets[table[0] + number - table[1]] : hash & ~1U;
        if ((symbols_hash | 1) == (hash | 1) && dynamic->symbols[number].st_shndx != SHN_UNDEF &&
            is_named(dynamic, number, name))
            return &dynamic->symbols[number];
        if (symbols_hash % 2)
            break;
    }
    return NULL;
}

static bool refers_to(const struct dynamic *dynamic, struct relocations relocations, const char *name)
{
    for (size_t i = 0; i < relocations.count; i++)
        if (is_named(dynamic, ELF64_R_SYM(relocations.first[i].r_info), name))
            return true;
    return false;
}

/* A file that exports nothing does not say how many symbols it has. */
bool dynamic_imports(const struct dynamic *dynamic, const char *name)
{
    return refers_to(dynamic, dynamic->calls, name) || refers_to(dynamic, dynamic->data, name);
}

/* As the loader has left it. */
static int protection_of(const struct dl_phdr_info *file, uintptr_t page, size_t page_bytes)
{
    int protection = PROT_NONE;
    for (const Elf64_Phdr *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum;
         segment++) {
        uintptr_t start = file->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (start >= page + page_bytes || end <= page)
            continue;
        if (segment->p_type == PT_GNU_RELRO && end >= page + page_bytes)
            return PROT_READ;
        if (segment->p_type == PT_LOAD)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

/* Code on the same page stays executable throughout. */
bool dynamic_overwrite(const struct dl_phdr_info *file, uintptr_t address, uintptr_t value)
{
    size_t page_bytes = (size_t)getpagesize();
    uintptr_t page = address & ~(page_bytes - 1);
    int protection = protection_of(file, page, page_bytes);
    bool is_read_only = !(protection & PROT_WRITE);
    if (is_read_only && mprotect((void *)page, page_bytes, protection | PROT_WRITE) != 0)
        return false;
    STORE_RELEASE(*(_Atomic uintptr_t *)address, value);
    if (is_read_only)
        mprotect((void *)page, page_bytes, protection);
    return true;
}
