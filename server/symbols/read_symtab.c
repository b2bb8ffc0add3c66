#include "symbols/readers.h"

#include "base/sort.h"
#include <string.h>

struct function_symbol {
    uint64_t address, end;
    const char *name;
    bool is_local;
};

/* Of the aliases of a function, the first that is not local names it, as in the agent. */
static int compare_symbols(const void *left, const void *right)
{
    const struct function_symbol *a = left, *b = right;
    return a->address != b->address ? compare_uint64(a, b) : a->is_local - b->is_local;
}

static bool list_functions(const struct elf_file *file, Elf_Scn *table, GArray *out, GError **error)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(table, NULL);
    if (!gelf_getshdr(table, &header) || !data)
        return FAIL(error, FAILURE_DEBUG_FILE, "the symbol table is damaged: %s", elf_errmsg(-1));
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        bool is_assembly = type == STT_NOTYPE && symbol.st_size > 0;
        /* An undefined symbol with a value is a library function's address in a non-PIE program. */
        if ((type != STT_FUNC && !is_assembly) || symbol.st_value == 0)
            continue;
        struct function_symbol function = {symbol.st_value, symbol.st_value + MAX(symbol.st_size, 1),
                                           elf_strptr(file->elf, header.sh_link, symbol.st_name),
                                           GELF_ST_BIND(symbol.st_info) == STB_LOCAL};
        if (!function.name || function.end < function.address)
            return FAIL(error, FAILURE_DEBUG_FILE, "the symbol table is damaged at symbol %d", i);
        if (*function.name)
            g_array_append_val(out, function);
    }
    return true;
}

bool read_symtab(const struct elf_file *file, struct debug_tables *tables, size_t *function_count,
                 GError **error)
{
    SCOPED_ARENA(arena);
    GArray *functions = arena_array(&arena, sizeof(struct function_symbol));
    Elf_Scn *table = elf_file_find_section(file, ".symtab");
    if (table && !list_functions(file, table, functions, error))
        return false;
    g_array_sort(functions, compare_symbols);

    const struct function_symbol *all = (const struct function_symbol *)functions->data;
    *function_count = 0;
    for (size_t i = 0, next; i < functions->len; i = next, ++*function_count) {
        uint64_t end = 0;
        for (next = i; next < functions->len && all[next].address == all[i].address; next++)
            end = MAX(end, all[next].end);
        /* Without its version, as in "puts@GLIBC_2.2.5". */
        struct symbol_row row = {all[i].address,
                                 debug_tables_add_text(tables, all[i].name, strcspn(all[i].name, "@"))};
        g_array_append_val(tables->symbols, row);
        if (next == functions->len || end < all[next].address)
            g_array_append_vals(tables->symbols, &(struct symbol_row){end, 0}, 1);
    }
    return true;
}
