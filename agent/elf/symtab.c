#include "elf/symtab.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/event.h"
#include "base/memory_reader.h"
#include "elf/go_table.h"

enum {
    SYMBOLS_PER_READ = 2048,
    SECTIONS_PER_READ = 64,
};

static ssize_t read_up_to(struct elf_source source, void *buffer, size_t bytes, uint64_t offset)
{
    progress_note();
    if (!source.address)
        return pread(source.file, buffer, bytes, (off_t)offset);
    bytes = MIN(bytes, source.size_bytes - MIN(offset, source.size_bytes));
    return memory_copy(buffer, source.address + offset, bytes) ? (ssize_t)bytes : -1;
}

bool elf_source_read(struct elf_source source, void *buffer, size_t bytes, uint64_t offset)
{
    return source.read ? source.read(source, buffer, bytes, offset)
                       : read_up_to(source, buffer, bytes, offset) == (ssize_t)bytes;
}

static bool read_section(struct elf_source source, const Elf64_Ehdr *header, uint32_t number,
                         Elf64_Shdr *section)
{
    return elf_source_read(source, section, sizeof *section, header->e_shoff + number * sizeof *section);
}

/* The full table, or else the dynamic one. */
static bool find_tables(struct elf_source source, Elf64_Shdr *symbols, Elf64_Shdr *strings)
{
    Elf64_Ehdr header;
    if (!elf_source_read(source, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;

    Elf64_Shdr section;
    *symbols = (Elf64_Shdr){0};
    for (uint32_t i = 0; i < header.e_shnum && read_section(source, &header, i, &section); i++)
        if (section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && !symbols->sh_type))
            *symbols = section;
    return symbols->sh_type && read_section(source, &header, symbols->sh_link, strings);
}

/* Of a function's aliases, the best is the one that a programmer would write: "read", not "__read".
 * In the vDSO it is the other, which the C library does not have too. */
static int rank_of(struct elf_source source, const Elf64_Shdr *strings, const Elf64_Sym *symbol)
{
    char start[4] = "";
    read_up_to(source, start, sizeof start - 1, strings->sh_offset + symbol->st_name);
    int underscores = (int)strspn(start, "_");
    return (ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ? 4 : 12) +
           (source.is_vdso ? underscores : -underscores);
}

static void offer(struct elf_source source, const Elf64_Shdr *strings, const Elf64_Sym *symbol,
                  struct symtab_query *queries, size_t count)
{
    /* An undefined symbol with a value is a library function's address in a non-PIE program. */
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    bool is_assembly = type == STT_NOTYPE && symbol->st_size;
    if ((type != STT_FUNC && !is_assembly) || !symbol->st_value)
        return;
    int rank = 0;
    for (size_t i = lower_bound(queries, count, sizeof *queries, symbol->st_value);
         i < count && queries[i].address - symbol->st_value < MAX(symbol->st_size, 1); i++) {
        rank = rank ? rank : rank_of(source, strings, symbol);
        if (symbol->st_value > queries[i].function ||
            (symbol->st_value == queries[i].function && rank > queries[i].rank)) {
            queries[i].function = symbol->st_value;
            queries[i].rank = rank;
            queries[i].name_offset = symbol->st_name;
        }
    }
}

/* Leaves out a version, as in "puts@GLIBC_2.2.5". */
static char *read_name(struct elf_source source, uint64_t offset)
{
    char name[SYMTAB_MOST_NAME_BYTES];
    ssize_t length = read_up_to(source, name, 512, offset);
    if (length > 0 && !memchr(name, '\0', (size_t)length))
        length = read_up_to(source, name, sizeof name, offset);
    if (length <= 0)
        return NULL;
    size_t end = strnlen(name, (size_t)length);
    const char *version = memchr(name, '@', end);
    return strndup(name, version ? (size_t)(version - name) : end);
}

/* A linker's stubs have no symbols. */
static void name_stubs(struct elf_source source, struct symtab_query *queries, size_t count)
{
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    if (!elf_source_read(source, &header, sizeof header, 0) ||
        !read_section(source, &header, header.e_shstrndx, &names))
        return;
    for (uint32_t i = 0; i < header.e_shnum && read_section(source, &header, i, &section); i++) {
        size_t at = section.sh_flags & SHF_EXECINSTR
                        ? lower_bound(queries, count, sizeof *queries, section.sh_addr)
                        : count;
        char start[4];
        for (; at < count && queries[at].address - section.sh_addr < section.sh_size && !queries[at].name;
             at++) {
            if (!elf_source_read(source, start, sizeof start, names.sh_offset + section.sh_name) ||
                memcmp(start, ".plt", sizeof start) != 0)
                break;
            queries[at].function = section.sh_addr;
            queries[at].name = strdup("[plt]");
        }
    }
}

static void search(struct elf_source table, Elf64_Shdr symbols, struct elf_source names, Elf64_Shdr strings,
                   struct symtab_query *queries, size_t count)
{
    Elf64_Sym block[SYMBOLS_PER_READ];
    for (uint64_t done = 0, total = symbols.sh_size / sizeof *block; done < total; done += SYMBOLS_PER_READ) {
        size_t block_count = MIN(total - done, SYMBOLS_PER_READ);
        if (!elf_source_read(table, block, block_count * sizeof *block,
                             symbols.sh_offset + done * sizeof *block))
            return;
        for (size_t i = 0; i < block_count; i++)
            offer(names, &strings, &block[i], queries, count);
    }

    for (struct symtab_query *query = queries; query < queries + count; query++) {
        if (query > queries && query->function == query[-1].function)
            query->name = query[-1].name;
        else if (query->rank && query->name_offset < strings.sh_size)
            query->name = read_name(names, strings.sh_offset + query->name_offset);
    }
}

/* A stretch of a string table. Linkers write names in about the order of their symbols. */
struct name_window {
    uint64_t start, end;
    char text[4096];
};

/* Cut to 127 bytes or more. */
static const char *name_at(struct elf_source source, struct name_window *window, uint64_t offset)
{
    if (offset < window->start || offset + 128 > window->end) {
        ssize_t length = read_up_to(source, window->text, sizeof window->text - 1, offset);
        window->start = offset;
        window->end = offset + (length > 0 ? (size_t)length : 0);
        window->text[window->end - offset] = '\0';
    }
    return window->text + (offset - window->start);
}

void symtab_find_functions(struct elf_source source, const char *const *names, uint64_t *addresses,
                           size_t count)
{
    Elf64_Shdr symbols, strings;
    Elf64_Sym block[SYMBOLS_PER_READ / 8];
    struct name_window window = {0};
    size_t total = find_tables(source, &symbols, &strings) ? symbols.sh_size / sizeof *block : 0;
    for (size_t done = 0; done < total; done += ARRAY_LEN(block)) {
        const Elf64_Sym *end = block + MIN(total - done, ARRAY_LEN(block));
        if (!elf_source_read(source, block, (size_t)(end - block) * sizeof *block,
                             symbols.sh_offset + done * sizeof *block))
            return;
        for (const Elf64_Sym *symbol = block; symbol < end; symbol++)
            for (size_t i = 0;
                 i < count && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
                 i++)
                if (strcmp(name_at(source, &window, strings.sh_offset + symbol->st_name), names[i]) == 0)
                    addresses[i] = symbol->st_value;
    }
}

/* Returns whether the file has Go's table. */
static bool name_go_functions(struct elf_source source, struct symtab_query *queries, size_t count)
{
    struct go_table table;
    struct go_function function;
    if (!go_table_init(&table, source))
        return false;
    for (struct symtab_query *query = queries; query < queries + count; query++) {
        if (query->name || !go_table_find(&table, source, query->address, &function))
            continue;
        query->function = function.address;
        query->name = query > queries && query[-1].function == function.address
                          ? query[-1].name
                          : read_name(source, function.name);
    }
    go_table_deinit(&table);
    return true;
}

bool symtab_lookup(struct elf_source source, struct symtab_query *queries, size_t count)
{
    Elf64_Shdr symbols = {0}, strings;
    qsort(queries, count, sizeof *queries, compare_keys);
    bool has_symbols = find_tables(source, &symbols, &strings);
    if (has_symbols) {
        search(source, symbols, source, strings, queries, count);
        name_stubs(source, queries, count);
    }
    return (symbols.sh_type != SHT_SYMTAB && name_go_functions(source, queries, count)) || has_symbols;
}

void symtab_lookup_exports(const struct dynamic *dynamic, struct symtab_query *queries, size_t count)
{
    struct elf_source table = {-1, (uintptr_t)dynamic->symbols, dynamic->symbol_count * sizeof(Elf64_Sym),
                               false, NULL};
    struct elf_source names = {-1, (uintptr_t)dynamic->strings, dynamic->strings_bytes, false, NULL};
    qsort(queries, count, sizeof *queries, compare_keys);
    search(table, (Elf64_Shdr){.sh_size = table.size_bytes}, names, (Elf64_Shdr){.sh_size = names.size_bytes},
           queries, count);
}

void symtab_forget_names(struct symtab_query *queries, size_t count)
{
    for (size_t i = count; i-- > 0; queries[i].name = NULL)
        if (!i || queries[i].name != queries[i - 1].name)
            free(queries[i].name);
}

static bool has_name(struct elf_source source, const Elf64_Shdr *names, const Elf64_Shdr *section,
                     const char *name)
{
    char own[32];
    size_t bytes = strlen(name) + 1;
    return elf_source_read(source, own, bytes, names->sh_offset + section->sh_name) &&
           memcmp(own, name, bytes) == 0;
}

/* Nearly every file lacks the section, and nearly every table of section names is short. */
static bool may_have_name(struct elf_source source, const Elf64_Shdr *names, const char *name)
{
    char text[2 * KIB];
    return names->sh_size > sizeof text || !elf_source_read(source, text, names->sh_size, names->sh_offset) ||
           memmem(text, names->sh_size, name, strlen(name) + 1);
}

/* Every library of a process is asked as it starts, so this makes few system calls. */
bool symtab_find_section(struct elf_source source, const char *name, uint64_t flags, Elf64_Shdr *section)
{
    Elf64_Ehdr header;
    Elf64_Shdr names, block[SECTIONS_PER_READ];
    if (!elf_source_read(source, &header, sizeof header, 0) ||
        !read_section(source, &header, header.e_shstrndx, &names) || !may_have_name(source, &names, name))
        return false;
    for (size_t done = 0; done < header.e_shnum; done += SECTIONS_PER_READ) {
        size_t count = MIN(header.e_shnum - done, SECTIONS_PER_READ);
        if (!elf_source_read(source, block, count * sizeof *block, header.e_shoff + done * sizeof *block))
            return false;
        for (size_t i = 0; i < count; i++) {
            *section = block[i];
            if ((section->sh_type == SHT_PROGBITS || section->sh_type == SHT_X86_64_UNWIND) &&
                (section->sh_flags & (flags | SHF_EXECINSTR)) == flags &&
                has_name(source, &names, section, name))
                return true;
        }
    }
    return false;
}
