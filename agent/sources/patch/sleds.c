#include "sources/patch/sleds.h"

#include <string.h>

#include "base/warning.h"
#include "elf/files.h"
#include "sources/patch/code_writer.h"
#include "sources/patch/machine.h"

#define SLED_VERSION 2

/* A row of xray_instr_map, as clang 11 and later write it. Each address counts from itself. The section may
 * start at any address. */
struct __attribute__((packed)) sled {
    int64_t address, function;
    uint8_t kind, is_always_instrumented, version, unused[13];
};

static uintptr_t sled_address(const struct sled *sled)
{
    return (uintptr_t)sled + offsetof(struct sled, address) + (uintptr_t)sled->address;
}

/* A segment of code that has sleds, and where they lead. */
static struct sled_segment {
    uintptr_t start, end;
    uintptr_t routes[SLED_KINDS];
} segments[IMAGES_MAX_SEGMENTS];
static size_t segment_count;

/* An image's xray_instr_map, where it is loaded, and one of the image's segments of code. */
struct map {
    uintptr_t code_start, code_end;
    const struct sled *start, *end;
    uint32_t image;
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
    return (struct map){code->start, code->end, first, first + section.sh_size / sizeof *first, code->image};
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

static bool is_whole(const struct map *map, const struct sled *first, const struct sled *end)
{
    for (const struct sled *sled = first; sled < end; sled++)
        if (function_of(sled) != function_of(first) || !is_usable(map, sled))
            return false;
    return is_entry(first) && end - first <= UINT16_MAX;
}

/* A function's rows are together, and its entry is the first. Returns false if there is no memory. */
static bool add_functions(const struct map *map)
{
    for (const struct sled *first = map->start, *end; first < map->end; first = end) {
        for (end = first + 1; end < map->end && !is_entry(end);)
            end++;
        /* A linker may have folded identical functions into one. */
        if (!is_whole(map, first, end) || functions_find(function_of(first)))
            continue;
        struct counted_function *function = functions_add(map->image, function_of(first));
        if (!function)
            return false;
        function->sleds = first;
        function->site_count = (uint16_t)(end - first);
        function->logs_argument = first->kind == SLED_ENTRY_WITH_ARGUMENT;
        function->is_pinned = first->is_always_instrumented || function->logs_argument;
        function->wanted_level = LEVEL_PATHS;
    }
    return true;
}

static bool has_sleds(const struct map *map)
{
    for (const struct sled *sled = map->start; sled < map->end; sled++)
        if (sled->version != SLED_VERSION || is_in_segment(map, sled))
            return true;
    return false;
}

static void add_segment(const struct map *map)
{
    struct sled_segment *segment = &segments[segment_count++];
    *segment = (struct sled_segment){.start = map->code_start, .end = map->code_end};
    for (enum sled_kind kind = 0; kind < SLED_KINDS; kind++)
        segment->routes[kind] = sled_trampoline(kind);
    uint32_t count = LOAD_RELAXED(counted_functions.count);
    if (!sled_find_routes(map->code_start, map->code_end, segment->routes))
        warning_post(WARNING_PATCHES, "calls are not being counted: cannot map code near the XRay sleds: %s",
                     strerrordesc_np(errno));
    else if (!add_functions(map))
        warning_post(WARNING_PATCHES,
                     "some calls are not being counted: there is no memory for all the functions with XRay "
                     "sleds. Raise EMBERLINE_MEMORY or -fxray-instruction-threshold");
    else if (count == LOAD_RELAXED(counted_functions.count))
        warning_post(WARNING_PATCHES,
                     "some XRay sleds are left alone: they are from a clang before 11, or XRay's "
                     "own runtime has patched them");
}

void sleds_load(void)
{
    for (const struct segment *code = images_segments(); code->image; code++) {
        struct map map = find_map(code);
        if (has_sleds(&map))
            add_segment(&map);
    }
}

/* One of a function's sleds: where it is, and how it reads once patched. */
struct patch {
    uint8_t *code;
    enum sled_kind kind;
    uint8_t patched[SLED_BYTES];
};

/* Returns false for a sled that marks an event, which is not ours to patch. */
static bool patch_of(const struct counted_function *function, unsigned index, struct patch *patch)
{
    const struct sled *sled = &function->sleds[index];
    const struct sled_segment *segment = segments;
    while (sled_address(sled) - segment->start >= segment->end - segment->start)
        segment++;
    if (sled->kind >= SLED_KINDS)
        return false;
    patch->code = (uint8_t *)sled_address(sled);
    patch->kind = sled->kind;
    uint32_t number = function->number | (sled->kind == SLED_TAIL_CALL ? SLED_IS_TAIL_CALL : 0);
    sled_encode(patch->patched, patch->kind, sled_address(sled), number, segment->routes[sled->kind]);
    return true;
}

static bool has_our_body(const struct patch *patch)
{
    const size_t skipped = sizeof(sled_switch);
    return memcmp(patch->code + skipped, patch->patched + skipped, SLED_BYTES - skipped) == 0;
}

static enum refusal set_switch(const struct patch *patch, bool is_on)
{
    sled_switch on, off = sled_off(patch->kind), now = LOAD_RELAXED(*(_Atomic sled_switch *)patch->code);
    memcpy(&on, patch->patched, sizeof on);
    if (!sled_is_off(patch->kind, now) && !(now == on && has_our_body(patch)))
        return REFUSAL_CHANGED;
    if (!code_open(patch->code, SLED_BYTES))
        return REFUSAL_PROTECTED;
    /* Written once: a thread may still be in a sled that has just been switched off. */
    if (is_on && !has_our_body(patch)) {
        memcpy(patch->code + sizeof on, patch->patched + sizeof on, SLED_BYTES - sizeof on);
        __builtin___clear_cache((char *)patch->code, (char *)patch->code + SLED_BYTES);
    }
    code_replace(patch->code, (const uint8_t *)(is_on ? &on : &off), sizeof on);
    return REFUSAL_NONE;
}

enum refusal sleds_switch(const struct counted_function *function, unsigned site, bool is_on)
{
    struct patch patch;
    return patch_of(function, site, &patch) ? set_switch(&patch, is_on) : REFUSAL_NONE;
}

bool sleds_are_overwritten(const struct counted_function *function)
{
    struct patch entry;
    return patch_of(function, 0, &entry) && !has_our_body(&entry);
}

uintptr_t sleds_follow_route(uintptr_t pc)
{
    for (size_t i = 0; i < segment_count; i++)
        for (enum sled_kind kind = 0; kind < SLED_KINDS; kind++)
            if (segments[i].routes[kind] == pc)
                return sled_trampoline(kind);
    return pc;
}
