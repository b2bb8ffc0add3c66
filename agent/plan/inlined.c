#include "plan/inlined.h"

#include <dwarf.h>
#include <string.h>

#include "plan/names.h"

#define LITTLE_DWARF_BYTES (2 * MIB)
#define USUAL_COMPRESSION 4
#define DEEPEST_NESTING 256
#define MOST_REPORTED 100

struct search {
    struct query *queries;
    size_t query_count;
    ARRAY(char *) names;   /* that some query matches */
    uint64_t recent[1024]; /* a function is often inlined many times */
};

static bool is_by_name(const struct query *query)
{
    return query->pattern.text && !query->pattern.is_everything;
}

static const char *name_of(Dwarf_Die *die)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    const char *name = NULL;
    for (size_t i = 0; i < ARRAY_LEN(kinds) && !name; i++)
        name = dwarf_formstring(dwarf_attr_integrate(die, kinds[i], &(Dwarf_Attribute){0}));
    return name;
}

static void add_name(struct search *search, const char *name)
{
    size_t length = name_stem_length(name);
    for (size_t i = 0; i < search->names.count; i++)
        if (strncmp(search->names.items[i], name, length) == 0 && !search->names.items[i][length])
            return;
    if (search->names.count < MOST_REPORTED)
        *ARRAY_ADD(search->names) = scratch_text(name, length);
}

static void consider(struct search *search, Dwarf_Die *call)
{
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(call, DW_AT_abstract_origin, &(Dwarf_Attribute){0}), &origin))
        return;
    uint64_t key = dwarf_dieoffset(&origin), *recent = &search->recent[key % ARRAY_LEN(search->recent)];
    const char *name = *recent == key ? NULL : name_of(&origin);
    *recent = key;
    bool is_wanted = false;
    for (size_t i = 0; name && i < search->query_count && !is_wanted; i++)
        is_wanted = is_by_name(&search->queries[i]) && pattern_matches(&search->queries[i].pattern, name);
    if (is_wanted)
        add_name(search, name);
}

static void search_under(struct search *search, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die die;
    for (int status = depth < DEEPEST_NESTING ? dwarf_child(parent, &die) : -1; status == 0;
         status = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine)
            consider(search, &die);
        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
            tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
            search_under(search, &die, depth + 1);
    }
}

static void search_units(struct search *search, Dwarf *dwarf)
{
    Dwarf_Die unit;
    Dwarf_Off offset = 0, next;
    for (size_t header_bytes; dwarf_nextcu(dwarf, offset, &next, &header_bytes, NULL, NULL, NULL) == 0;
         offset = next)
        if (dwarf_offdie(dwarf, offset + header_bytes, &unit))
            search_under(search, &unit, 0);
}

/* gcc gives a C++ function that is local to its file only its bare name. */
static bool has_code(const struct matches *matches, const char *name)
{
    struct pattern pattern;
    bool is_found = false;
    pattern_init(&pattern, name);
    ARRAY_EACH (const struct match, match, matches->all)
        is_found = is_found || (match->symbol && pattern_matches(&pattern, match->symbol->name));
    pattern_deinit(&pattern);
    return is_found;
}

static void report(struct search *search, const struct matches *matches, const char *symbol,
                   struct reply *reply)
{
    char name[NAME_MOST_BYTES];
    name_demangle(symbol, NAME_PLAIN, name);
    bool is_also_called = has_code(matches, symbol);
    uint64_t mask = 0;
    for (struct query *query = search->queries; query < search->queries + search->query_count; query++) {
        if (!is_by_name(query) || !pattern_matches(&query->pattern, symbol))
            continue;
        query->has_matched = true;
        mask |= query_bit(query);
        if (is_also_called)
            reply_note(reply, query->number, NOTE_ALSO_INLINED, 0, name);
    }
    if (is_also_called)
        return;
    struct plan plan = {.size_bytes = sizeof plan, .refusal = REFUSAL_INLINED};
    reply_begin_function(reply, name, mask);
    reply_add(reply, &plan, sizeof plan);
}

static bool has_little_dwarf(const struct object *object)
{
    const struct sections *sections = object_dwarf_sections(object);
    const Elf64_Shdr *section = sections ? sections_named(sections, ".debug_info") : NULL;
    return section && section->sh_size <=
                          LITTLE_DWARF_BYTES / (section->sh_flags & SHF_COMPRESSED ? USUAL_COMPRESSION : 1);
}

void inlined_report(struct object *object, const struct matches *matches, struct query *queries, size_t count,
                    bool is_thorough, struct reply *reply)
{
    bool is_worthwhile = false;
    for (const struct query *query = queries; query < queries + count; query++)
        is_worthwhile |= is_by_name(query) && (query->has_matched ? has_little_dwarf(object) : is_thorough);
    Dwarf *dwarf = is_worthwhile ? object_dwarf(object) : NULL;
    struct search search = {.queries = queries, .query_count = count};
    if (dwarf)
        search_units(&search, dwarf);
    /* gcc splits a function in order to inline its start. */
    ARRAY_EACH (const struct match, match, matches->all)
        if (match->symbol && is_by_name(match->query) && name_has_ending(match->symbol->name, ".part"))
            add_name(&search, match->symbol->name);
    for (size_t i = 0; i < search.names.count; i++)
        report(&search, matches, search.names.items[i], reply);
}
