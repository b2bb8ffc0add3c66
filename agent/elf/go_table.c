/* The layouts are those of pcHeader, moduledata and _func in Go's runtime package. */
#include "elf/go_table.h"

#include <stdlib.h>

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    MOST_FUNCTIONS = 1 << 21,
    MOST_SEARCHED_BYTES = 64 << 20,
    MOST_HEADERS = 64,
    MOST_DEPTHS_BYTES = 4096,
    /* The words of moduledata that matter: the header, the slice of names, and the start of the code. */
    WORD_HEADER = 0,
    WORD_NAMES,
    WORD_NAMES_LENGTH,
    WORD_NAMES_CAPACITY,
    WORD_TEXT = 22,
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
};

struct go_header {
    uint32_t magic;
    uint8_t padding[2], instruction_bytes, pointer_bytes;
    uint64_t function_count, file_count, unused;
    uint64_t names, units, files, value_tables, entries; /* offsets from the header */
};

struct go_entry {
    uint32_t start, description;
};

struct go_description {
    uint32_t start, name, argument_bytes, defer_return, depths;
    uint8_t rest[24];
};

/* Or 0. */
static uint64_t file_offset_of(struct elf_source source, uint64_t address)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!elf_source_read(source, &header, sizeof header, 0))
        return 0;
    for (size_t i = 0; i < MIN(header.e_phnum, MOST_HEADERS) &&
                       elf_source_read(source, &segment, sizeof segment, header.e_phoff + i * sizeof segment);
         i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return 0;
}

static bool looks_like_module(const uint64_t *words)
{
    return words[WORD_NAMES] - words[WORD_HEADER] - sizeof(struct go_header) < 128 &&
           words[WORD_NAMES_LENGTH] && words[WORD_NAMES_LENGTH] == words[WORD_NAMES_CAPACITY];
}

static bool read_module(struct go_table *table, struct elf_source source, const uint64_t *words)
{
    struct go_header header;
    uint64_t at = file_offset_of(source, words[WORD_HEADER]);
    if (!at || !elf_source_read(source, &header, sizeof header, at) ||
        (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
        header.pointer_bytes != sizeof(uint64_t) || header.function_count > MOST_FUNCTIONS)
        return false;
    *table = (struct go_table){
        .text = words[WORD_TEXT],
        .names = at + header.names,
        .value_tables = at + header.value_tables,
        .descriptions = at + header.entries,
        .count = (uint32_t)header.function_count,
        .instruction_bytes = header.instruction_bytes,
        .flags_at = header.magic == MAGIC_1_18 ? 17 : 21,
    };
    return true;
}

/* The table has a section of its own only with some linkers, and only moduledata says where the code starts.
 */
static bool find_module(struct go_table *table, struct elf_source source)
{
    Elf64_Shdr section;
    if (!symtab_find_section(source, ".go.module", SHF_WRITE, &section) &&
        !symtab_find_section(source, ".noptrdata", SHF_WRITE, &section))
        return false;
    uint64_t words[1024];
    const size_t total = MIN(section.sh_size, MOST_SEARCHED_BYTES) / sizeof *words;
    for (size_t done = 0; done + WORD_TEXT < total; done += ARRAY_LEN(words) - WORD_TEXT) {
        size_t count = MIN(total - done, ARRAY_LEN(words));
        if (!elf_source_read(source, words, count * sizeof *words, section.sh_offset + done * sizeof *words))
            return false;
        for (size_t i = 0; i + WORD_TEXT < count; i++)
            if (looks_like_module(words + i) && read_module(table, source, words + i))
                return true;
    }
    return false;
}

bool go_table_init(struct go_table *table, struct elf_source source)
{
    *table = (struct go_table){0};
    if (!find_module(table, source))
        return false;
    size_t bytes = ((size_t)table->count + 1) * sizeof *table->entries;
    if ((table->entries = malloc(bytes)) &&
        elf_source_read(source, table->entries, bytes, table->descriptions))
        return true;
    go_table_deinit(table);
    return false;
}

void go_table_deinit(struct go_table *table)
{
    free(table->entries);
    *table = (struct go_table){0};
}

static const struct go_entry *entry_at(const struct go_table *table, uint64_t offset)
{
    if (!table->count || offset < table->entries->start || offset >= table->entries[table->count].start)
        return NULL;
    uint32_t low = 0;
    for (uint32_t high = table->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(table->entries[middle].start <= offset ? &low : &high) = middle;
    }
    return &table->entries[low];
}

bool go_table_find(const struct go_table *table, struct elf_source source, uint64_t address,
                   struct go_function *function)
{
    const struct go_entry *entry = entry_at(table, address - table->text);
    struct go_description description;
    if (!entry ||
        !elf_source_read(source, &description, sizeof description, table->descriptions + entry->description))
        return false;
    *function = (struct go_function){
        .address = table->text + entry->start,
        .name = table->names + description.name,
        .depths = description.depths ? table->value_tables + description.depths : 0,
        .is_outermost = description.rest[table->flags_at] & FLAG_TOP_FRAME,
        .switches_stacks = description.rest[table->flags_at] & FLAG_WRITES_SP,
    };
    return true;
}

static uint32_t take_varint(const uint8_t **at, const uint8_t *end)
{
    uint32_t value = 0;
    for (unsigned shift = 0; *at < end && shift < 32; shift += 7) {
        value |= (uint32_t)(**at & 0x7f) << shift;
        if (!(*(*at)++ & 0x80))
            break;
    }
    return value;
}

/* The table is pairs of a change to the value, zigzag-encoded, and the instructions that it holds for. */
int32_t go_table_depth_at(const struct go_table *table, struct elf_source source,
                          const struct go_function *function, uint64_t address)
{
    uint8_t bytes[MOST_DEPTHS_BYTES];
    if (!function->depths || !elf_source_read(source, bytes, sizeof bytes, function->depths))
        return -1;
    uint32_t depth = UINT32_MAX;
    uint64_t pc = function->address;
    for (const uint8_t *at = bytes, *end = bytes + sizeof bytes; at < end && (*at || at == bytes);) {
        uint32_t change = take_varint(&at, end);
        depth += change >> 1 ^ -(change & 1);
        pc += (uint64_t)take_varint(&at, end) * table->instruction_bytes;
        if (address < pc)
            return (int32_t)depth;
    }
    return -1;
}
