#include "plan/matches.h"

#include <stdlib.h>

#include "plan/names.h"
#include "plan/part.h"

static void add(struct matches *matches, struct match match)
{
    *ARRAY_ADD(matches->all) = match;
    match.query->has_matched = true;
}

/* Which of them the loader was given depends on the processor, and the others never run. */
static bool add_versions(struct matches *matches, struct object *object, struct match match)
{
    struct extent extent;
    struct part resolver;
    size_t count = matches->all.count;
    if (!frames_find(object, match.symbol->offset, &extent) || !part_init(&resolver, object, extent))
        return false;
    ARRAY_EACH (const struct step, step, resolver.steps) {
        match.offset = step->reference;
        if (!step->loads_reference && frames_find(object, step->reference, &extent) &&
            extent.start == step->reference && !part_holds(&resolver, extent.start))
            add(matches, match);
    }
    part_deinit(&resolver);
    return matches->all.count > count;
}

static void add_symbol(struct matches *matches, struct object *object, struct query *query,
                       const struct symbol *symbol)
{
    const struct pattern *pattern = &query->pattern;
    bool is_copy = symbol->name[name_stem_length(symbol->name)] == '.';
    struct match match = {symbol->offset, query, symbol,
                          is_copy ? pattern_spells(pattern, symbol->name) : !pattern->has_wildcard};
    if (symbol->is_indirect && pattern->is_everything)
        return;
    if (!symbol->is_indirect || !add_versions(matches, object, match))
        add(matches, match);
}

void matches_add(struct matches *matches, struct object *object, struct query *query)
{
    if (!query->pattern.text)
        return add(matches, (struct match){.offset = query->offset, .query = query, .is_wanted = true});
    if (!matches->has_symbols)
        matches->symbols = symbols_read(object);
    matches->has_symbols = true;
    ARRAY_EACH (const struct symbol, symbol, matches->symbols.all)
        if (pattern_matches(&query->pattern, symbol->name))
            add_symbol(matches, object, query, symbol);
    for (uint32_t i = 0, count = query->pattern.is_everything ? frames_count(object) : 0; i < count; i++)
        if (object_is_code(object, frames_start(object, i)))
            add(matches, (struct match){.offset = frames_start(object, i), .query = query});
}

static int compare_matches(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    if (a->offset != b->offset)
        return compare_keys(a, b);
    if (!a->symbol || !b->symbol)
        return !a->symbol - !b->symbol;
    if (a->is_wanted != b->is_wanted)
        return b->is_wanted - a->is_wanted;
    return symbol_is_better(b->symbol, a->symbol) - symbol_is_better(a->symbol, b->symbol);
}

void matches_sort(struct matches *matches)
{
    if (matches->all.count)
        qsort(matches->all.items, matches->all.count, sizeof *matches->all.items, compare_matches);
}
