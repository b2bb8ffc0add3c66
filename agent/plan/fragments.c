#include "plan/fragments.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "plan/names.h"

/* The key is where a fragment starts. Or else it is where a function does, and `owned` is a fragment of that.
 */
struct link {
    uint64_t key;
    uint32_t owned;
};

static struct fragments {
    uint64_t file;
    struct link *links; /* by key */
    size_t count;
} kept[32];
static size_t added_count;

struct piece {
    uint64_t stem; /* its hash */
    uint32_t offset;
    bool is_fragment;
};

struct listing {
    ARRAY(struct piece) pieces;
    ARRAY(struct link) links;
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

static void find_owners(struct listing *listing, const struct symbols *symbols)
{
    struct piece *pieces = listing->pieces.items;
    size_t count = listing->pieces.count;
    qsort(pieces, count, sizeof *pieces, compare_keys);
    ARRAY_EACH (const struct symbol, symbol, symbols->all) {
        if (is_split_off(symbol) || is_cold(symbol))
            continue;
        uint64_t stem = hash_stem(symbol);
        size_t first = lower_bound(pieces, count, sizeof *pieces, stem);
        for (size_t i = first; i < count && pieces[i].stem == stem; i++) {
            pieces[i].is_fragment = true;
            if (i < first + PLAN_MOST_PARTS)
                *ARRAY_ADD(listing->links) = (struct link){symbol->offset, pieces[i].offset};
        }
    }
}

static struct fragments list_fragments(const struct object *object, uint64_t file)
{
    struct symbols symbols = symbols_read(object);
    struct listing listing = {0};
    ARRAY_EACH (const struct symbol, symbol, symbols.all)
        if (is_cold(symbol) || is_split_off(symbol))
            *ARRAY_ADD(listing.pieces) = (struct piece){hash_stem(symbol), symbol->offset, is_cold(symbol)};
    if (listing.pieces.count)
        find_owners(&listing, &symbols);
    ARRAY_EACH (const struct piece, piece, listing.pieces)
        if (piece->is_fragment)
            *ARRAY_ADD(listing.links) = (struct link){piece->offset, 0};
    struct fragments fragments = {file, calloc(listing.links.count + 1, sizeof(struct link)),
                                  listing.links.count};
    if (!fragments.links)
        scratch_abandon();
    for (size_t i = 0; i < fragments.count; i++)
        fragments.links[i] = listing.links.items[i];
    qsort(fragments.links, fragments.count, sizeof *fragments.links, compare_keys);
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
    free(place->links);
    *place = fresh;
    return place;
}

/* Returns how many have that key. */
static size_t find_links(const struct object *object, uint32_t offset, const struct link **first)
{
    const Elf64_Shdr *table = sections_of_type(&object->debug_sections, SHT_SYMTAB);
    if (!table && !(table = sections_of_type(&object->sections, SHT_SYMTAB)))
        return 0;
    const struct fragments *fragments = fragments_of(object, table);
    size_t at = lower_bound(fragments->links, fragments->count, sizeof **first, offset);
    *first = &fragments->links[at];
    return lower_bound(fragments->links, fragments->count, sizeof **first, offset + 1UL) - at;
}

bool fragments_include(const struct object *object, uint32_t offset)
{
    const struct link *links;
    size_t count = find_links(object, offset, &links);
    for (size_t i = 0; i < count; i++)
        if (!links[i].owned)
            return true;
    return false;
}

void fragments_add_part(uint32_t parts[PLAN_MOST_PARTS], uint32_t offset)
{
    size_t at = 0;
    while (at < PLAN_MOST_PARTS && parts[at] && parts[at] != offset)
        at++;
    if (at < PLAN_MOST_PARTS)
        parts[at] = offset;
}

void fragments_add_owned(const struct object *object, uint32_t function, uint32_t parts[PLAN_MOST_PARTS])
{
    const struct link *links;
    size_t count = find_links(object, function, &links);
    for (size_t i = 0; i < count; i++)
        fragments_add_part(parts, links[i].owned);
}
