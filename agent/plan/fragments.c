#include "plan/fragments.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "plan/names.h"

static struct fragments {
    uint64_t file;
    uint64_t *offsets; /* in order */
    size_t count;
} kept[32];
static size_t added_count;

struct split_part {
    uint64_t stem; /* its hash */
    uint32_t offset;
    bool has_start;
};

static uint64_t hash_stem(const struct symbol *symbol)
{
    return XXH3_64bits(symbol->name, name_stem_length(symbol->name));
}

static bool is_cold(const struct symbol *symbol)
{
    return name_has_ending(symbol->name, ".cold");
}

static bool is_split_off(const struct symbol *symbol)
{
    return name_has_ending(symbol->name, ".part");
}

static void find_starts(const struct symbols *symbols, struct split_part *parts, size_t count)
{
    qsort(parts, count, sizeof *parts, compare_keys);
    ARRAY_EACH (const struct symbol, symbol, symbols->all) {
        uint64_t stem = hash_stem(symbol);
        for (size_t i = lower_bound(parts, count, sizeof *parts, stem); i < count && parts[i].stem == stem;
             i++)
            parts[i].has_start |= !is_split_off(symbol) && !is_cold(symbol);
    }
}

static struct fragments list_fragments(const struct object *object, uint64_t file)
{
    struct symbols symbols = symbols_read(object);
    ARRAY(struct split_part) parts = {0};
    ARRAY(uint64_t) offsets = {0};
    ARRAY_EACH (const struct symbol, symbol, symbols.all) {
        if (is_cold(symbol))
            *ARRAY_ADD(offsets) = symbol->offset;
        else if (is_split_off(symbol))
            *ARRAY_ADD(parts) = (struct split_part){hash_stem(symbol), symbol->offset, false};
    }
    if (parts.count)
        find_starts(&symbols, parts.items, parts.count);
    ARRAY_EACH (const struct split_part, part, parts)
        if (part->has_start)
            *ARRAY_ADD(offsets) = part->offset;
    struct fragments fragments = {file, calloc(offsets.count + 1, sizeof *offsets.items), offsets.count};
    if (!fragments.offsets)
        scratch_abandon();
    for (size_t i = 0; i < offsets.count; i++)
        fragments.offsets[i] = offsets.items[i];
    qsort(fragments.offsets, fragments.count, sizeof *fragments.offsets, compare_keys);
    return fragments;
}

static const struct fragments *fragments_of(const struct object *object, const Elf64_Shdr *table)
{
    const struct image *image = &object->image;
    uint64_t file = XXH3_64bits_withSeed(image->fingerprint, image->fingerprint_bytes,
                                         image->file_id ^ XXH3_64bits(table, sizeof *table));
    for (size_t i = 0; i < MIN(added_count, ARRAY_LEN(kept)); i++)
        if (kept[i].file == file)
            return &kept[i];
    struct fragments fresh = list_fragments(object, file), *place = &kept[added_count++ % ARRAY_LEN(kept)];
    free(place->offsets);
    *place = fresh;
    return place;
}

bool fragments_include(const struct object *object, uint32_t offset)
{
    const Elf64_Shdr *table = sections_of_type(&object->debug_sections, SHT_SYMTAB);
    if (!table && !(table = sections_of_type(&object->sections, SHT_SYMTAB)))
        return false;
    const struct fragments *fragments = fragments_of(object, table);
    size_t at = lower_bound(fragments->offsets, fragments->count, sizeof *fragments->offsets, offset);
    return at < fragments->count && fragments->offsets[at] == offset;
}
