/* All that reads a module's file: its headers, its unwind rules, and both ends of outside/symbol_child.h. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector.h"
#include "observe/module_rules.h"
#include "outside/symbol_reader.h"

#define QUERIES 64

static struct symtab_query *ask(struct symtab_query queries[QUERIES])
{
    for (size_t i = 0; i < QUERIES; i++)
        queries[i] = (struct symtab_query){.address = 64 * i};
    return queries;
}

static void read_rules(struct elf_source source)
{
    struct image image = {0};
    uint8_t window[256];
    struct module_rules *rules = module_rules_create(&image, source);
    if (rules && rules->fallback.find_row && module_code_read_image(&rules->code, &image)) {
        module_code_copy(&rules->code, window, module_code_offset_of(&rules->code, 0), sizeof window);
        for (uint32_t i = 0; i < 8; i++)
            rules->fallback.find_row(&rules->fallback, &(struct location){.pc = image.code_start + 37 * i},
                                     i % 2);
    }
    module_rules_destroy(rules);
}

void fuzz_symbols(const uint8_t *bytes, size_t size)
{
    struct symtab_query queries[QUERIES];
    int file = memfd_create("fuzzed", 0);
    if (write(file, bytes, size) != (ssize_t)size)
        abort();
    symtab_lookup((struct elf_source){.file = file}, ask(queries), QUERIES);
    symtab_forget_names(queries, QUERIES);
    read_rules((struct elf_source){.file = file});
    close(file);
    if (symbol_reader_decode((const char *)bytes, size, ask(queries), QUERIES))
        symtab_forget_names(queries, QUERIES);
}
