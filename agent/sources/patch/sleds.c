#include "sources/patch/sleds.h"

#include <stdlib.h>
#include <string.h>

#include "base/warning.h"
#include "elf/files.h"

#define SLED_VERSION 2

struct sleds sleds;

/* An image's xray_instr_map, where it is loaded, and one of the image's segments of code. */
struct map {
    uintptr_t code_start, code_end;
    const struct sled *start, *end;
};

/* Nothing that is loaded says where the section is, so the file is asked. */
static struct map find_map(const struct segment *code)
{
    const struct image *image = image_get(code->image);
    uintptr_t start = LOAD_RELAXED(image->start);
    struct elf_source source = files_open(code->image, NULL);
    /* The usual paths lead nowhere if the program was started through its loader, or has no build id. */
    if (!elf_source_exists(source)) {
        files_keep_permanent();
        source = files_open(code->image, NULL);
    }
    Elf64_Shdr section;
    bool is_found = !source.is_vdso && symtab_find_section(source, "xray_instr_map", SHF_ALLOC, &section);
    files_close(source);

    uint64_t offset = is_found ? section.sh_addr - image->first_address : UINT64_MAX;
    if (offset > image->size_bytes || section.sh_size > image->size_bytes - offset)
        return (struct map){0};
    const struct sled *first = (const struct sled *)(start + offset);
    return (struct map){code->start, code->end, first, first + section.sh_size / sizeof *first};
}

static uintptr_t function_of(const struct sled *sled)
{
    return (uintptr_t)sled + offsetof(struct sled, function) + (uintptr_t)sled->function;
}

static bool is_entry(const struct sled *sled)
{
    return sled->kind == SLED_ENTRY || sled->kind == SLED_ENTRY_WITH_ARGUMENT;
}

static bool is_in_segment(const struct map *map, const struct sled *sled)
{
    return sled_address(sled) >= map->code_start && sled_address(sled) <= map->code_end - SLED_BYTES;
}

static bool is_usable(const struct map *map, const struct sled *sled)
{
    uintptr_t address = sled_address(sled);
    return sled->version == SLED_VERSION && is_in_segment(map, sled) && address % sizeof(sled_switch) == 0 &&
           (sled->kind >= SLED_KINDS || sled_is_off(sled->kind, *(const sled_switch *)address));
}

/* A function's rows are together, and its entry is the first. With NULL, only counts them. */
static uint32_t list_functions(const struct map *map, struct sled_function *functions)
{
    uint32_t count = 0;
    for (const struct sled *first = map->start, *end; first < map->end; first = end) {
        bool is_whole =
            is_entry(first) &&
            (functions ? is_usable(map, first) : first->version != SLED_VERSION || is_in_segment(map, first));
        for (end = first + 1; end < map->end && !is_entry(end); end++)
            is_whole =
                is_whole && function_of(end) == function_of(first) && (!functions || is_usable(map, end));
        if (!is_whole || end - first > UINT16_MAX)
            continue;
        if (functions)
            functions[count] = (struct sled_function){
                .address = function_of(first),
                .sleds = first,
                .sled_count = (uint16_t)(end - first),
                .logs_argument = first->kind == SLED_ENTRY_WITH_ARGUMENT,
                .is_pinned = first->is_always_instrumented || first->kind == SLED_ENTRY_WITH_ARGUMENT};
        count++;
    }
    return count;
}

static void add_image(const struct map *map)
{
    struct sled_image image = {map->code_start, map->code_end, .first = sleds.function_count};
    for (enum sled_kind kind = 0; kind < SLED_KINDS; kind++)
        image.routes[kind] = sled_trampoline(kind);
    struct sled_function *functions = sleds.functions + image.first;
    uint32_t listed = list_functions(map, functions), count = 0;
    qsort(functions, listed, sizeof *functions, compare_keys);
    /* A linker may have folded identical functions into one. */
    for (uint32_t i = 0; i < listed; i++)
        if (!count || functions[i].address != functions[count - 1].address)
            functions[count++] = functions[i];

    if (!count) {
        warning_post(WARNING_SLEDS,
                     "some XRay sleds are left alone: they are from a clang before 11, or XRay's "
                     "own runtime has patched them");
    } else if (!sled_find_routes(map->code_start, map->code_end, image.routes)) {
        warning_post(WARNING_SLEDS, "calls are not being counted: cannot map code near the XRay sleds: %s",
                     strerrordesc_np(errno));
    } else {
        image.end = sleds.function_count += count;
        sleds.images[sleds.image_count++] = image;
    }
}

void sleds_load(void)
{
    struct map maps[IMAGES_MAX_SEGMENTS];
    size_t map_count = 0, most_functions = 0;
    for (const struct segment *code = images_segments(); code->image; code++) {
        maps[map_count] = find_map(code);
        uint32_t count = list_functions(&maps[map_count], NULL);
        most_functions += count;
        map_count += count > 0;
    }
    if (!map_count)
        return;

    if (!memory_budget_take(PRIORITY_DETAIL,
                            most_functions * (sizeof *sleds.functions + sizeof(struct shared_function)), 0) ||
        !(sleds.functions = calloc(most_functions, sizeof *sleds.functions)) ||
        !(sleds.images = calloc(map_count, sizeof *sleds.images))) {
        warning_post(
            WARNING_SLEDS,
            "calls are not being counted: there is no memory for %zu functions with XRay sleds. Raise "
            "EMBERLINE_MEMORY or -fxray-instruction-threshold",
            most_functions);
        return;
    }
    qsort(maps, map_count, sizeof *maps, compare_keys);
    for (size_t i = 0; i < map_count; i++)
        add_image(&maps[i]);
}

struct sled_function *sleds_find(uintptr_t address)
{
    size_t at = lower_bound(sleds.functions, sleds.function_count, sizeof *sleds.functions, address);
    return at < sleds.function_count && sleds.functions[at].address == address ? &sleds.functions[at] : NULL;
}

uintptr_t sleds_follow_route(uintptr_t pc)
{
    for (uint32_t i = 0; i < sleds.image_count; i++)
        for (enum sled_kind kind = 0; kind < SLED_KINDS; kind++)
            if (sleds.images[i].routes[kind] == pc)
                return sled_trampoline(kind);
    return pc;
}
