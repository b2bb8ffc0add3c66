#include "report/symtab.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SYMBOLS_PER_READ = 2048,
    NAME_MAX_BYTES = 65535,
};

static bool read_at(int file, void *buffer, size_t bytes, uint64_t offset)
{
    return pread(file, buffer, bytes, (off_t)offset) == (ssize_t)bytes;
}

static bool read_section(int file, const Elf64_Ehdr *header, uint32_t number, Elf64_Shdr *section)
{
    return read_at(file, section, sizeof *section, header->e_shoff + number * sizeof *section);
}

/* The full symbol table, or in a stripped file the dynamic one. */
static bool find_tables(int file, Elf64_Shdr *symbols, Elf64_Shdr *strings)
{
    Elf64_Ehdr header;
    if (!read_at(file, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;

    Elf64_Shdr section;
    *symbols = (Elf64_Shdr){0};
    for (uint32_t i = 0; i < header.e_shnum && read_section(file, &header, i, &section); i++)
        if (section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && !symbols->sh_type))
            *symbols = section;
    return symbols->sh_type && read_section(file, &header, symbols->sh_link, strings);
}

static int compare_queries(const void *left, const void *right)
{
    uint64_t a = ((const struct symtab_query *)left)->address,
             b = ((const struct symtab_query *)right)->address;
    return (a > b) - (a < b);
}

static size_t first_at_or_after(const struct symtab_query *queries, size_t count, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (queries[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void offer(const Elf64_Sym *symbol, struct symtab_query *queries, size_t count)
{
    /* An undefined symbol with a value is a library function's address in a non-PIE program. */
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_value)
        return;
    for (size_t i = first_at_or_after(queries, count, symbol->st_value);
         i < count && queries[i].address - symbol->st_value < MAX(symbol->st_size, 1); i++) {
        int rank =
            1 + 2 * (queries[i].address == symbol->st_value) + (ELF64_ST_BIND(symbol->st_info) != STB_LOCAL);
        if (rank > queries[i].rank) {
            queries[i].rank = rank;
            queries[i].name_offset = symbol->st_name;
        }
    }
}

/* Leaves out a version, as in "puts@GLIBC_2.2.5". */
static char *read_name(int file, uint64_t offset)
{
    char name[NAME_MAX_BYTES];
    ssize_t length = pread(file, name, 512, (off_t)offset);
    if (length > 0 && !memchr(name, '\0', (size_t)length))
        length = pread(file, name, sizeof name, (off_t)offset);
    if (length <= 0)
        return NULL;
    size_t end = strnlen(name, (size_t)length);
    const char *version = memchr(name, '@', end);
    return strndup(name, version ? (size_t)(version - name) : end);
}

void symtab_lookup(int file, struct symtab_query *queries, size_t count)
{
    Elf64_Shdr symbols, strings;
    if (!count || !find_tables(file, &symbols, &strings))
        return;
    qsort(queries, count, sizeof *queries, compare_queries);

    Elf64_Sym block[SYMBOLS_PER_READ];
    for (uint64_t done = 0, total = symbols.sh_size / sizeof *block; done < total; done += SYMBOLS_PER_READ) {
        size_t block_count = MIN(total - done, SYMBOLS_PER_READ);
        if (!read_at(file, block, block_count * sizeof *block, symbols.sh_offset + done * sizeof *block))
            return;
        for (size_t i = 0; i < block_count; i++)
            offer(&block[i], queries, count);
    }

    for (size_t i = 0; i < count; i++)
        if (queries[i].rank && queries[i].name_offset < strings.sh_size)
            *queries[i].name = read_name(file, strings.sh_offset + queries[i].name_offset);
}
