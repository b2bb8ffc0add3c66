#include "plan/matches.h"

#include <stdlib.h>
#include <string.h>

#include "plan/names.h"
#include "plan/part.h"

static void add(struct matches *matches, struct match match)
{
    *ARRAY_ADD(matches->all) = match;
    match.query->has_matched |= !match.is_left_out;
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
    struct match match = {symbol->offset, query, symbol, false, !query->pattern.has_wildcard};
    match.is_left_out =
        name_has_ending(symbol->name, ".cold") && !pattern_spells(&query->pattern, symbol->name);
    if (symbol->is_indirect && query->pattern.is_everything)
        return;
    if (!symbol->is_indirect || !add_versions(matches, object, match))
        add(matches, match);
}

static bool is_split_off(const struct match *match)
{
    return name_has_ending(match->symbol->name, ".part");
}

static int compare_stems(const void *left, const void *right)
{
    const char *a = ((const struct match *)left)->symbol->name,
               *b = ((const struct match *)right)->symbol->name;
    size_t a_length = name_stem_length(a), b_length = name_stem_length(b);
    return a_length != b_length ? (a_length > b_length) - (a_length < b_length) : memcmp(a, b, a_length);
}

/* gcc splits "f.part.0" off the start of "f", which calls it. It stands for the function only where that
 * start has been inlined everywhere. */
static void leave_out_split_parts(struct match *first, struct match *end)
{
    bool has_any = false;
    for (const struct match *match = first; match < end && !has_any; match++)
        has_any = is_split_off(match);
    if (!has_any)
        return;
    qsort(first, (size_t)(end - first), sizeof *first, compare_stems);
    for (struct match *next; first < end; first = next) {
        bool has_start = false;
        for (next = first; next < end && !compare_stems(first, next); next++)
            has_start |= !next->is_left_out && !is_split_off(next);
        for (struct match *match = first; match < next; match++)
            match->is_left_out |= has_start && is_split_off(match);
    }
}

void matches_add(struct matches *matches, struct object *object, struct query *query)
{
    if (!query->pattern.text)
        return add(matches, (struct match){.offset = query->offset, .query = query, .is_wanted = true});
    if (!matches->has_symbols)
        matches->symbols = symbols_read(object);
    matches->has_symbols = true;
    size_t first = matches->all.count;
    ARRAY_EACH (const struct symbol, symbol, matches->symbols.all)
        if (pattern_matches(&query->pattern, symbol->name))
            add_symbol(matches, object, query, symbol);
    if (matches->all.count > first)
        leave_out_split_parts(matches->all.items + first, matches->all.items + matches->all.count);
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
