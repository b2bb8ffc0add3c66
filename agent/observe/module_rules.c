#include "observe/module_rules.h"

#include <stdlib.h>

#include "unwind/inference.h"

#define LARGEST_EH_FRAME_BYTES (64 * MIB)
#define LARGEST_SEARCHED_BYTES (8 * MIB)
#define LARGEST_FUNCTION_BYTES (64 * KIB)
#define SMALLEST_DESCRIPTION_BYTES 16
#define WORD ((int32_t)sizeof(uintptr_t))

/* On x86-64 a frame is topped by its record. On aarch64 the return address is at its foot, and the frame
 * pointer below that. */
static struct row row_of_go(const struct go_function *function, int32_t depth, bool pc_is_exact)
{
    if (function->is_outermost)
        return (struct row){.kind = ROW_OUTERMOST};
    if (function->switches_stacks && (depth || !pc_is_exact))
        return (struct row){.kind = ROW_SWITCHED};
    if (depth < 0 || depth > (MACHINE_RECORD_TOPS_FRAME ? 1 << 28 : INT16_MAX - WORD))
        return (struct row){.kind = ROW_MISSING};
    int32_t return_offset = MACHINE_RECORD_TOPS_FRAME ? -WORD : -depth;
    return (struct row){ROW_FROM_SP, (uint32_t)(depth + (MACHINE_RECORD_TOPS_FRAME ? WORD : 0)),
                        (int16_t)return_offset, (int16_t)(depth ? return_offset - WORD : 0)};
}

static void find_entries(struct module_rules *rules, const struct module_segment *text)
{
    uint8_t *bytes = text->size_bytes <= LARGEST_SEARCHED_BYTES ? malloc(text->size_bytes) : NULL;
    rules->text = text;
    if (bytes && module_code_copy(&rules->code, bytes, text->offset, text->size_bytes) &&
        (rules->entries = calloc(text->size_bytes / NBBY + 1, 1)))
        inference_mark_entries(bytes, text->size_bytes, text->offset, rules->entries);
    free(bytes);
}

/* Code that has no symbol either is shown by where its function starts. */
static void find_function(struct module_rules *rules, struct location *location)
{
    const struct module_segment *segment = module_code_segment_at(&rules->code, location->pc);
    if (segment && !rules->text)
        find_entries(rules, segment);
    if (!segment || segment != rules->text || !rules->entries)
        return;
    for (uint32_t at = location->pc;
         at > MAX(location->function, segment->offset) && location->pc - at < LARGEST_FUNCTION_BYTES; at--)
        if (isset(rules->entries, at - segment->offset))
            location->function = at;
}

static struct row find_row(struct fallback_rules *fallback, struct location *location, bool pc_is_exact)
{
    struct module_rules *rules = (struct module_rules *)fallback;
    struct module_code *code = &rules->code;
    struct go_function function;
    uint64_t address = code->first_address + location->pc;
    if (go_table_find(&rules->go, code->source, address, &function)) {
        location->function = (uint32_t)(function.address - code->first_address);
        return row_of_go(&function, go_table_depth_at(&rules->go, code->source, &function, address),
                         pc_is_exact);
    }
    find_function(rules, location);
    uint8_t window[KIB];
    struct memory_reader reader = {.window = window, .window_bytes = sizeof window, .foreign = &code->memory};
    return inference_find_row(&reader, location->pc + !pc_is_exact, pc_is_exact);
}

static int compare_entries(const void *left, const void *right)
{
    int32_t a = ((const struct cfi_entry *)left)->function, b = ((const struct cfi_entry *)right)->function;
    return (a > b) - (a < b);
}

static struct cfi_index make_index(struct module_code *code)
{
    Elf64_Shdr section;
    if (!symtab_find_section(code->source, ".eh_frame", SHF_ALLOC, &section) ||
        section.sh_size > LARGEST_EH_FRAME_BYTES)
        return (struct cfi_index){0};
    uint8_t window[4 * KIB];
    struct memory_reader reader = {.window = window, .window_bytes = sizeof window, .foreign = &code->memory};
    uintptr_t start = section.sh_addr - code->first_address;
    uint32_t most = (uint32_t)(section.sh_size / SMALLEST_DESCRIPTION_BYTES);
    struct cfi_index index = {calloc(most + 1, sizeof *index.entries), 0};
    if (!index.entries)
        return index;
    index.count = cfi_list_functions((struct cursor){&reader, start, start + section.sh_size, false},
                                     code->first_address, index.entries, most);
    qsort(index.entries, index.count, sizeof *index.entries, compare_entries);
    return index;
}

struct module_rules *module_rules_create(const struct image *image, struct elf_source source)
{
    struct module_rules *rules = calloc(1, sizeof *rules);
    if (!rules || !module_code_init(&rules->code, source))
        return rules;
    rules->fallback = (struct fallback_rules){
        image->unwind_index ? (struct cfi_index){0} : make_index(&rules->code), find_row};
    go_table_init(&rules->go, source);
    return rules;
}

void module_rules_destroy(struct module_rules *rules)
{
    if (!rules)
        return;
    free(rules->fallback.index.entries);
    free(rules->entries);
    go_table_deinit(&rules->go);
    free(rules);
}
