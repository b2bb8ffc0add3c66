#include "sources/patch/code_mappings.h"

#include <fcntl.h>
#include <string.h>

#include "base/kernel.h"
#include "base/maps.h"

#define MAPPED_FILES "/proc/self/map_files/"

static struct code_mapping mappings[256];
static size_t added_count;

struct code_mapping *code_mappings_find(uintptr_t address)
{
    for (size_t i = MIN(added_count, ARRAY_LEN(mappings)); i-- > 0;)
        if (address >= mappings[i].span.start && address < mappings[i].span.end)
            return &mappings[i];
    return NULL;
}

static void note_region(void *context, struct region region)
{
    struct span *span = context;
    if (region_contains(region, span->start) && region.protection == PROT_CODE)
        *span = (struct span){region.start, region.end};
}

struct code_mapping *code_mappings_add(struct span page)
{
    struct code_mapping *mapping = &mappings[added_count++ % ARRAY_LEN(mappings)];
    *mapping = (struct code_mapping){.span = page};
    maps_each(note_region, &mapping->span);
    return mapping;
}

static char *put_hex(char *at, uintptr_t number)
{
    for (int shift = (63 - __builtin_clzl(number | 1)) & ~3; shift >= 0; shift -= 4)
        *at++ = "0123456789abcdef"[number >> shift & 15];
    return at;
}

/* /proc names each mapping of a file by its bounds. Reading one link is far quicker than reading the maps. */
bool code_mapping_is_intact(struct code_mapping *mapping)
{
    if (mapping->is_checked)
        return mapping->is_intact;
    char path[sizeof MAPPED_FILES "-" + 4 * sizeof(uintptr_t)] = MAPPED_FILES, target;
    char *dash = put_hex(path + strlen(MAPPED_FILES), mapping->span.start);
    *dash = '-';
    put_hex(dash + 1, mapping->span.end);
    mapping->is_checked = true;
    return mapping->is_intact = KERNEL(readlinkat, AT_FDCWD, path, &target, 1) > 0;
}

void code_mappings_end_change(void)
{
    for (struct code_mapping *mapping = mappings; mapping < mappings + MIN(added_count, ARRAY_LEN(mappings));
         mapping++) {
        mapping->expected_writes = 0;
        mapping->is_checked = false;
    }
}

void code_mappings_forget(uintptr_t start, uintptr_t end)
{
    for (size_t i = 0; i < MIN(added_count, ARRAY_LEN(mappings)); i++)
        if (mappings[i].span.start < end && start < mappings[i].span.end)
            mappings[i] = (struct code_mapping){0};
}
