#include "perf/kernel_code.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "record/sample.h"

#define MODULE_PATH "[kernel.kallsyms]"
/* Code that is further than this past the last symbol has been loaded since. */
#define LARGEST_FUNCTION_BYTES (64 * KIB)

struct kernel_symbol {
    uint64_t address;
    long name_at;
};

static struct {
    uint32_t module;
    struct table symbols; /* by address */
    char *names;
} kernel = {.symbols.row_bytes = sizeof(struct kernel_symbol)};

/* "ADDRESS TYPE NAME", and perhaps a module. Of aliases the last is kept, as for system calls it is the one
 * that says most. */
static void add_symbol(char *line, FILE *names)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || strlen(rest) < strlen(" t x") || !strchr("tTwW", rest[1]) ||
        !strncmp(rest + 3, "__pfx_", 6))
        return;
    struct kernel_symbol *symbol = table_find_or_add(&kernel.symbols, address);
    if (!symbol)
        return;
    symbol->name_at = ftell(names);
    fwrite(rest + 3, 1, strcspn(rest + 3, "\t\n"), names);
    fputc('\0', names);
}

static bool read_symbols(void)
{
    size_t names_bytes;
    FILE *list = fopen("/proc/kallsyms", "re"), *names = open_memstream(&kernel.names, &names_bytes);
    for (char line[KIB]; list && names && fgets(line, sizeof line, list);)
        add_symbol(line, names);
    if (list)
        fclose(list);
    table_sort(&kernel.symbols);
    bool is_whole = names && !ferror(names);
    return names && fclose(names) == 0 && is_whole && kernel.symbols.count;
}

static void look_up(struct module *module, struct symtab_query *queries, size_t count)
{
    (void)module;
    for (struct symtab_query *query = queries; query < queries + count; query++) {
        const struct kernel_symbol *symbol = table_row(&kernel.symbols, (uint32_t)query->address - 1);
        query->name = strdup(kernel.names + symbol->name_at);
    }
}

bool kernel_code_load(struct modules *modules)
{
    if (!read_symbols() || !(kernel.module = modules_find_or_add(modules, 0, &(struct image){0})))
        return false;
    struct module *module = modules_get(modules, kernel.module);
    module->path = strdup(MODULE_PATH);
    module->look_up = look_up;
    return true;
}

struct location kernel_code_locate(uintptr_t address)
{
    const struct kernel_symbol *symbols = kernel.symbols.rows;
    size_t after =
        kernel.module ? lower_bound(symbols, kernel.symbols.count, sizeof *symbols, address + 1) : 0;
    return after && address - symbols[after - 1].address < LARGEST_FUNCTION_BYTES
               ? (struct location){.image = kernel.module, .function = (uint32_t)after}
               : LOCATION_KERNEL;
}
