#include "symbols/xray_map.h"

#include <inttypes.h>

#include "base/varint.h"
#include "symbols/readers.h"

#define SECTION "xray_instr_map"

/* A sled is a place that XRay patches: its address, its function's, two flags and a version. */
#define SLED_WORDS 4
#define FIRST_RELATIVE_VERSION 2

bool xray_map_exists(const struct elf_file *program)
{
    return elf_file_find_section(program, SECTION);
}

static uint64_t function_of(struct cursor sled, uint64_t sled_address, size_t word_bytes)
{
    cursor_fixed(&sled, word_bytes);
    uint64_t function = cursor_fixed(&sled, word_bytes);
    cursor_fixed(&sled, 2);
    if (cursor_fixed(&sled, 1) >= FIRST_RELATIVE_VERSION)
        function += sled_address + word_bytes;
    return word_bytes == 4 ? (uint32_t)function : function;
}

static void append_name(const struct debug_tables *tables, uint64_t address, GString *out)
{
    uint32_t name = debug_tables_symbol_at(tables, address).name;
    if (name)
        g_string_append_printf(out, "%s\n", debug_tables_text(tables, name));
    else
        g_string_append_printf(out, "0x%" PRIx64 "\n", address);
}

/* The runtime counts the runs of sleds that have the same function. */
bool xray_map_list(const struct elf_file *program, const struct elf_file *debug_file, GString *out,
                   GError **error)
{
    SCOPED_ARENA(arena);
    Elf_Scn *section = elf_file_find_section(program, SECTION);
    const Elf_Data *sleds = elf_getdata(section, NULL);
    size_t word_bytes = gelf_getclass(program->elf) == ELFCLASS32 ? 4 : 8,
           sled_bytes = SLED_WORDS * word_bytes;
    GElf_Shdr header;
    if (!sleds || !gelf_getshdr(section, &header) || sleds->d_size % sled_bytes != 0)
        return FAIL(error, FAILURE_DEBUG_FILE, "its " SECTION " section is damaged");
    struct debug_tables *tables = debug_tables_create(&arena);
    if (!read_symtab(debug_file, tables, &(size_t){0}, error))
        return false;

    uint64_t last = 0;
    for (size_t at = 0; at < sleds->d_size; at += sled_bytes) {
        struct cursor sled = cursor_over((const char *)sleds->d_buf + at, sled_bytes);
        uint64_t function = function_of(sled, header.sh_addr + at, word_bytes);
        if (function == 0)
            return FAIL(error, FAILURE_DEBUG_FILE,
                        "its " SECTION " section has no addresses; build it with clang 11 or later");
        if (function != last)
            append_name(tables, function, out);
        last = function;
    }
    return true;
}
