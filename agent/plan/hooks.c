#include "plan/hooks.h"

#include <string.h>

#define HOOK "__cyg_profile_func_enter"
#define MOST_SYMBOLS (1 << 20)

struct lookup {
    struct object *object;
    uint32_t symbols, strings;
};

static uint32_t offset_of(const struct object *object, const Elf64_Shdr *section)
{
    return section ? object_offset_of(object, section->sh_addr) : 0;
}

static Elf64_Sym symbol_at(const struct lookup *lookup, uint32_t number)
{
    Elf64_Sym symbol;
    object_peek(lookup->object, lookup->symbols + number * (uint32_t)sizeof symbol, &symbol, sizeof symbol);
    return symbol;
}

static bool is_hook(const struct lookup *lookup, uint32_t number)
{
    char name[sizeof HOOK];
    return object_read(lookup->object, lookup->strings + symbol_at(lookup, number).st_name, name,
                       sizeof name) &&
           memcmp(name, HOOK, sizeof name) == 0;
}

static uint32_t word_at(struct object *object, uint32_t offset)
{
    uint32_t word;
    object_peek(object, offset, &word, sizeof word);
    return word;
}

/* Returns its number, or 0. `*hashed_from` is set to that of the first symbol that the table has. */
static uint32_t find_hashed(const struct lookup *lookup, uint32_t table, uint32_t *hashed_from)
{
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } header;
    if (!table || !object_read(lookup->object, table, &header, sizeof header) || !header.buckets)
        return 0;
    /* A table with no symbols says 1 too. */
    if (header.first_symbol > 1)
        *hashed_from = MIN(*hashed_from, header.first_symbol);
    uint32_t hash = 5381, buckets = table + (uint32_t)sizeof header + 8 * header.filter_words;
    for (const char *letter = HOOK; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    uint32_t number = word_at(lookup->object, buckets + 4 * (hash % header.buckets));
    for (uint32_t end = number + KIB; number && number < end; number++) {
        uint32_t chained =
            word_at(lookup->object, buckets + 4 * (header.buckets + number - header.first_symbol));
        if ((chained | 1) == (hash | 1) && is_hook(lookup, number))
            return number;
        if (chained & 1)
            break;
    }
    return 0;
}

static uint32_t find_slot(struct object *object, const char *name, uint32_t symbol)
{
    const Elf64_Shdr *section = sections_named(&object->sections, name);
    Elf64_Rela *entries = sections_load(&object->sections, section);
    uint32_t slot = 0;
    for (size_t i = 0; entries && i < section->sh_size / sizeof *entries && !slot; i++)
        if (ELF64_R_SYM(entries[i].r_info) == symbol)
            slot = object_offset_of(object, entries[i].r_offset);
    scratch_free(entries);
    return slot;
}

/* A program that has the static agent exports the hook, since glibc has one too. */
struct hooks hooks_find(struct object *object)
{
    const Elf64_Shdr *symbols = sections_of_type(&object->sections, SHT_DYNSYM);
    struct lookup lookup = {object, offset_of(object, symbols),
                            offset_of(object, sections_linked(&object->sections, symbols))};
    if (!lookup.symbols)
        return (struct hooks){0};
    uint32_t unhashed = (uint32_t)MIN(symbols->sh_size / sizeof(Elf64_Sym), MOST_SYMBOLS);
    uint32_t table = offset_of(object, sections_of_type(&object->sections, SHT_GNU_HASH));
    uint32_t number = find_hashed(&lookup, table, &unhashed);
    for (uint32_t i = 1; i < unhashed && !number; i++)
        number = is_hook(&lookup, i) ? i : 0;
    if (!number)
        return (struct hooks){0};
    return (struct hooks){object_offset_of(object, symbol_at(&lookup, number).st_value),
                          {find_slot(object, ".rela.plt", number), find_slot(object, ".rela.dyn", number)}};
}

static bool is_slot(const struct hooks *hooks, uint32_t offset)
{
    return offset && (offset == hooks->slots[0] || offset == hooks->slots[1]);
}

bool hooks_are_in(const struct hooks *hooks, struct object *object, const struct part *part)
{
    bool has_slot = hooks->slots[0] || hooks->slots[1];
    ARRAY_EACH (const struct step, step, part->steps) {
        if (is_slot(hooks, step->reference))
            return true;
        if (step->flow == FLOW_CALL && step->target &&
            (step->target == hooks->function ||
             (has_slot && is_slot(hooks, machine_stub_slot(object, step->target)))))
            return true;
    }
    return machine_is_sled(object, part->extent.start);
}
