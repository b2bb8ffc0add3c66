/* All that reads a module's file: its headers, and both ends of outside/symbol_child.h. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector.h"
#include "observe/module_code.h"
#include "outside/symbol_reader.h"

#define QUERIES 64

static struct symtab_query *ask(struct symtab_query queries[QUERIES])
{
    for (size_t i = 0; i < QUERIES; i++)
        queries[i] = (struct symtab_query){.address = 64 * i};
    return queries;
}

void fuzz_symbols(const uint8_t *bytes, size_t size)
{
    struct symtab_query queries[QUERIES];
    int file = memfd_create("fuzzed", 0);
    if (write(file, bytes, size) != (ssize_t)size)
        abort();
    symtab_lookup((struct elf_source){.file = file}, ask(queries), QUERIES);
    symtab_forget_names(queries, QUERIES);
    struct module_code code;
    uint8_t window[256];
    if (module_code_init(&code, (struct elf_source){.file = file}, elf_source_read) &&
        module_code_read_image(&code, &(struct image){0}))
        module_code_copy(&code, window, module_code_offset_of(&code, 0), sizeof window);
    close(file);
    if (symbol_reader_decode((const char *)bytes, size, ask(queries), QUERIES))
        symtab_forget_names(queries, QUERIES);
}
