#include "symbols/readers.h"

#include <dwarf.h>

#include "base/sort.h"
#include "symbols/origins.h"
#include "symbols/unit.h"
#include <elfutils/libdw.h>
#include <string.h>
#include <zstd.h>

/* Of entries within each other. The walk recurses. */
#define MAX_NESTING 2048
/* DW_AT_GNU_discriminator, which dwarf.h lacks. */
#define CALL_DISCRIMINATOR 0x2136

struct reader {
    struct debug_tables *tables;
    struct origins *origins;
    enum dwarf_gap gap;
    GArray *executable;    /* struct span, for each section of code. */
    GHashTable *described; /* For the address of each body that has been read, its last unit. */
    struct unit unit;
};

/* What an entry lies within. */
struct context {
    struct owner *owner;
    uint32_t scope;
    unsigned scope_depth, nesting;
};

static GArray *list_executable(struct arena *arena, const struct elf_file *file)
{
    GArray *spans = arena_array(arena, sizeof(struct span));
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        struct span span = {section.header.sh_addr, section.header.sh_addr + section.header.sh_size, 0};
        if (section.header.sh_flags & SHF_EXECINSTR)
            g_array_append_val(spans, span);
    }
    g_array_sort(spans, compare_uint64);
    return spans;
}

static bool is_executable(const struct reader *reader, uint64_t address)
{
    size_t count = rows_up_to(reader->executable, address);
    return count > 0 && address < g_array_index(reader->executable, struct span, count - 1).end;
}

/* Adds the entry's ranges that are in the program, and points `out` at them. */
static bool add_spans(struct reader *reader, Dwarf_Die *die, struct span **out, size_t *count)
{
    GArray *spans = reader->unit.spans;
    size_t first = spans->len;
    Dwarf_Addr base, start, end;
    ptrdiff_t position = 0;
    while ((position = dwarf_ranges(die, position, &base, &start, &end)) > 0) {
        if (start < end && is_executable(reader, start))
            g_array_append_vals(spans, &(struct span){start, end, 0}, 1);
        else if (start == 0)
            reader->unit.dropped_until = MAX(reader->unit.dropped_until, end);
    }
    *count = spans->len - first;
    *out = *count ? &g_array_index(spans, struct span, first) : NULL;
    return position == 0;
}

static uint64_t number_of(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : otherwise;
}

/* Until every unit has been read, a scope's name is the number of its origin. */
static uint32_t add_scope(struct reader *reader, Dwarf_Die *die, uint32_t parent, uint32_t symbol)
{
    uint32_t origin = origins_add(reader->origins, die, symbol);
    struct scope scope = {parent, origin, origin_start_line(reader->origins, origin), {0}};
    if (parent)
        scope.call =
            (struct place){unit_file(&reader->unit, number_of(die, DW_AT_call_file, UINT64_MAX)),
                           number_of(die, DW_AT_call_line, 0), number_of(die, CALL_DISCRIMINATOR, 0)};
    /* gcc splits a function in two and may inline the rest back, as if its first line had called itself. */
    if (parent && origin == debug_tables_scope(reader->tables, parent)->name &&
        scope.call.line == scope.start_line)
        return parent;
    return g_array_append_val(reader->tables->scopes, scope)->len - 1;
}

/* Every unit that uses an inline function or a template may describe the one copy that the linker kept. */
static uint32_t add_body(struct reader *reader, Dwarf_Die *die, uint64_t address)
{
    struct symbol_row symbol = debug_tables_symbol_at(reader->tables, address);
    uint32_t name = symbol.address == address ? symbol.name : 0;
    if (g_hash_table_insert(reader->described, GSIZE_TO_POINTER(address), reader->unit.die.addr))
        return add_scope(reader, die, 0, name);
    return SCOPE_ELSEWHERE;
}

/* Makes `inner` the context of what lies within a function or an inlined call. */
static bool enter_code(struct reader *reader, Dwarf_Die *die, bool is_inlined, struct context *inner)
{
    struct span *spans;
    size_t count;
    if (!add_spans(reader, die, &spans, &count))
        return false;
    if (!is_inlined)
        inner->scope = inner->scope_depth = 0;
    if (count == 0)
        return true;
    /* An assembler describes a function once for each of its names. */
    if (!is_inlined &&
        g_hash_table_lookup(reader->described, GSIZE_TO_POINTER(spans->address)) == reader->unit.die.addr) {
        g_array_set_size(reader->unit.spans, reader->unit.spans->len - count);
        return true;
    }

    uint32_t scope =
        is_inlined ? add_scope(reader, die, inner->scope, 0) : add_body(reader, die, spans->address);
    for (size_t i = 0; i < count; i++)
        spans[i].scope = scope;
    inner->scope = scope == SCOPE_ELSEWHERE ? 0 : scope;
    inner->scope_depth++;
    return true;
}

static bool read_children(struct reader *reader, Dwarf_Die *parent, struct context context);

static bool read_entry(struct reader *reader, Dwarf_Die *die, struct context context)
{
    struct owner as_owner = {.die = *die, .outer = context.owner};
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        if (context.owner)
            origins_note_owner(reader->origins, die, context.owner);
        context.owner = &as_owner;
        if (dwarf_hasattr(die, DW_AT_declaration) && !dwarf_haschildren(die))
            return true;
        return enter_code(reader, die, false, &context) && read_children(reader, die, context);
    case DW_TAG_inlined_subroutine:
        if (!context.scope || context.scope_depth == MAX_SCOPE_DEPTH || reader->gap == GAP_SUPPLEMENT)
            return true;
        return enter_code(reader, die, true, &context) && read_children(reader, die, context);
    case DW_TAG_namespace:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        context.owner = &as_owner;
        return read_children(reader, die, context);
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_module:
        return read_children(reader, die, context);
    case DW_TAG_invalid:
        return false;
    default:
        return true;
    }
}

static bool read_children(struct reader *reader, Dwarf_Die *parent, struct context context)
{
    if (++context.nesting > MAX_NESTING)
        return true;
    Dwarf_Die die;
    int result = dwarf_child(parent, &die);
    for (; result == 0; result = dwarf_siblingof(&die, &die))
        if (!read_entry(reader, &die, context))
            return false;
    return result > 0;
}

/* The unit's own ranges come first, for code that has lines and belongs to no function that it describes. */
static bool read_unit(struct reader *reader, Dwarf_Die die)
{
    SCOPED_ARENA(arena);
    unit_init(&reader->unit, &arena, reader->tables, die);
    return add_spans(reader, &die, &(struct span *){NULL}, &(size_t){0}) &&
           read_children(reader, &die, (struct context){0}) && unit_add_rows(&reader->unit);
}

static bool read_units(struct reader *reader, Dwarf *dwarf, GError **error)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Die die;
    uint8_t type;
    int result;
    while ((result = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, NULL)) == 0) {
        if (type == DW_UT_skeleton && reader->gap == GAP_NONE)
            reader->gap = GAP_SPLIT;
        if (!die.addr || !read_unit(reader, die))
            break;
    }
    return result > 0 ||
           FAIL(error, FAILURE_DEBUG_FILE,
                "the DWARF is damaged (%s); for names alone, send a copy made with strip --strip-debug",
                dwarf_errmsg(-1));
}

static bool is_blank(const struct code_row *row)
{
    return row->scope == 0 && row->place.line == 0;
}

/* Where one unit's code ends at the address at which another's starts, the end comes first. */
static int compare_code(const void *left, const void *right)
{
    int order = compare_uint64(left, right);
    return order ? order : is_blank(right) - is_blank(left);
}

static void finish_tables(struct reader *reader)
{
    struct debug_tables *tables = reader->tables;
    const uint32_t *names = origins_name_all(reader->origins);
    for (uint32_t i = 1; i < tables->scopes->len; i++)
        debug_tables_scope(tables, i)->name = names[debug_tables_scope(tables, i)->name];

    g_array_sort(tables->code, compare_code);
    struct code_row *rows = (struct code_row *)tables->code->data;
    size_t kept = 0;
    for (size_t i = 0; i < tables->code->len; i++)
        if (i + 1 == tables->code->len || rows[i + 1].address != rows[i].address)
            rows[kept++] = rows[i];
    g_array_set_size(tables->code, kept);
}

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which elf.h has from glibc 2.37. */

/* The others, which describe variables and macros, are often half of the file. */
static const char *const needed[] = {
    "abbrev", "addr", "info", "line", "line_str", "ranges", "rnglists", "str", "str_offsets", "types", NULL,
};

/* libelf does this itself only from 0.189. */
static bool expand_zstd(const struct elf_file *file, struct elf_section *section)
{
    GElf_Chdr header;
    Elf_Data *data = elf_getdata(section->handle, NULL);
    if (!data || !gelf_getchdr(section->handle, &header) || header.ch_type != COMPRESSED_WITH_ZSTD)
        return false;
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    g_autofree void *plain = g_try_malloc(header.ch_size);
    if (!plain || ZSTD_decompress(plain, header.ch_size, (const char *)data->d_buf + skipped,
                                  data->d_size - skipped) != header.ch_size)
        return false;
    data->d_buf = g_steal_pointer(&plain);
    data->d_size = header.ch_size;
    data->d_type = ELF_T_BYTE;
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    return gelf_update_shdr(section->handle, &section->header);
}

/* Readies a file's sections for libdw, which would inflate all of them, and ignore any that it cannot.
 *
 * Changes the file's headers in memory. Nothing that it makes is freed: it is for a process that soon exits.
 */
static bool sections_begin_dwarf(const struct elf_file *file, Dwarf **out, GError **error)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        if (!g_str_has_prefix(section.name, ".debug_") || section.header.sh_type == SHT_NOBITS)
            continue;
        if (!g_strv_contains(needed, section.name + strlen(".debug_"))) {
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        } else if ((section.header.sh_flags & SHF_COMPRESSED) && elf_compress(section.handle, 0, 0) < 0 &&
                   !expand_zstd(file, &section)) {
            return FAIL(error, FAILURE_DEBUG_FILE, "the section %s is damaged, or too large to decompress",
                        section.name);
        }
    }
    *out = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return *out || FAIL(error, FAILURE_DEBUG_FILE, "the DWARF is damaged: %s", dwarf_errmsg(-1));
}

bool read_dwarf(const struct elf_file *file, const struct elf_file *supplement, struct debug_tables *tables,
                enum dwarf_gap *gap, GError **error)
{
    SCOPED_ARENA(arena);
    bool has_supplement = file->supplement_id || elf_file_find_section(file, ".debug_sup");
    struct reader reader = {.tables = tables,
                            .origins = origins_create(&arena, tables),
                            .gap = has_supplement && !supplement ? GAP_SUPPLEMENT : GAP_NONE,
                            .executable = list_executable(&arena, file),
                            .described = arena_hash_table(&arena, NULL, NULL)};

    Dwarf *dwarf, *shared;
    if (!sections_begin_dwarf(file, &dwarf, error))
        return false;
    if (supplement) {
        /* One that holds only strings has no units. */
        if (!sections_begin_dwarf(supplement, &shared, error) ||
            (supplement->level == DEBUG_DWARF && !read_units(&reader, shared, error)))
            return FAIL_IN(error, "the supplement: ");
        dwarf_setalt(dwarf, shared);
    }
    if (!read_units(&reader, dwarf, error))
        return false;
    finish_tables(&reader);
    *gap = reader.gap;
    return true;
}
