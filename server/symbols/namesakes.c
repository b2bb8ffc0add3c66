#include "symbols/namesakes.h"

#include <stdlib.h>
#include <string.h>

#include "base/query_budget.h"
#include "base/text.h"
#include "symbols/signature.h"

/* Names that are still alike after so many additions, or that differ only deeper down, are given in full. */
#define MAX_ROUNDS 12
#define MAX_DEPTH 6
/* Parameters that take no more than this are all shown, which reads better than "…". */
#define SHORT_PARAMETERS_SIZE 20

struct namesake {
    const char *text; /* What is shown so far. */
    struct term *root;
    size_t index;
    bool is_stuck;
};

/* The list that each of some namesakes has in one place, or NULL where it has none. */
struct column {
    struct term_list **lists;
    unsigned depth;
};

/* The search for a difference between namesakes that are alike so far. */
struct difference_search {
    struct arena *arena; /* Of the signatures. */
    struct arena *scratch;
    size_t count;
    bool with_scopes;
    GArray *columns; /* Shallowest first. */
};

static struct term *term_at(const struct term_list *list, size_t index)
{
    return list && index < list->term_count ? &list->terms[index] : NULL;
}

static int compare_places(const struct term_list *a, const struct term_list *b)
{
    /* Templates come before parameters. */
    return a->offset != b->offset ? (a->offset > b->offset) - (a->offset < b->offset) : *b->start - *a->start;
}

/* Adds a column for each place at which any of the terms, which may be NULL, has a list. */
static void add_columns(struct difference_search *search, struct term *const *terms, unsigned depth)
{
    size_t *taken = ARENA_NEW(search->scratch, size_t, search->count);
    while (query_budget_has_room(0)) {
        struct term_list *first = NULL;
        for (size_t i = 0; i < search->count; i++)
            if (terms[i] && taken[i] < terms[i]->list_count &&
                (!first || compare_places(&terms[i]->lists[taken[i]], first) < 0))
                first = &terms[i]->lists[taken[i]];
        if (!first)
            return;
        struct column column = {ARENA_NEW(search->scratch, struct term_list *, search->count), depth};
        for (size_t i = 0; i < search->count; i++)
            if (terms[i] && taken[i] < terms[i]->list_count &&
                compare_places(&terms[i]->lists[taken[i]], first) == 0)
                signature_open_list(search->arena, column.lists[i] = &terms[i]->lists[taken[i]++]);
        g_array_append_val(search->columns, column);
    }
}

static size_t longest(const struct difference_search *search, struct column column)
{
    size_t most = 0;
    for (size_t i = 0; i < search->count; i++)
        most = MAX(most, column.lists[i] ? column.lists[i]->term_count : 0);
    return most;
}

static void add_nested_columns(struct difference_search *search, struct column column)
{
    struct term **terms = ARENA_NEW(search->scratch, struct term *, search->count);
    for (size_t index = 0, count = longest(search, column); index < count && query_budget_has_room(0);
         index++) {
        for (size_t i = 0; i < search->count; i++)
            terms[i] = term_at(column.lists[i], index);
        add_columns(search, terms, column.depth + 1);
    }
}

static guint hash_term(const struct difference_search *search, const struct term *term)
{
    return term ? g_str_hash(term->text) * 31 + (search->with_scopes ? g_str_hash(term->scope) : 0) : 0;
}

/* How many different lists it has, leaving aside the lists within them. */
static size_t count_variants(const struct difference_search *search, struct column column)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < search->count; i++) {
        const struct term_list *list = column.lists[i];
        guint hash = list ? g_str_hash(list->qualifiers) : 0;
        for (size_t index = 0; term_at(list, index); index++)
            hash = hash * 1000003 + hash_term(search, term_at(list, index));
        g_hash_table_add(seen, GUINT_TO_POINTER(hash));
    }
    return g_hash_table_size(seen);
}

/* Of the shallowest columns that vary, the one that varies most. It has no lists if there is none. */
static struct column find_difference(struct difference_search *search)
{
    struct column best = {0};
    for (size_t next = 0, most = 1; next < search->columns->len && query_budget_has_room(0); next++) {
        struct column column = g_array_index(search->columns, struct column, next);
        if (best.lists && column.depth > best.depth)
            break;
        size_t variants = count_variants(search, column);
        if (variants > most) {
            best = column;
            most = variants;
        }
        if (!best.lists && !search->with_scopes && column.depth < MAX_DEPTH)
            add_nested_columns(search, column);
    }
    return best;
}

/* The index of the first term that is not the same in all the lists that there are; SIZE_MAX for none. */
static size_t first_varying_term(const struct difference_search *search, struct column column)
{
    for (size_t index = 0, count = longest(search, column); index < count; index++) {
        const struct term_list *previous = NULL;
        for (size_t i = 0; i < search->count; i++) {
            const struct term_list *list = column.lists[i];
            if (list && previous &&
                hash_term(search, term_at(list, index)) != hash_term(search, term_at(previous, index)))
                return index;
            previous = list ? list : previous;
        }
    }
    return SIZE_MAX;
}

static void show_list(struct term_list *list)
{
    size_t size = 0;
    for (size_t i = 0; i < list->term_count; i++)
        size += strlen(list->terms[i].text);
    bool is_short = *list->start == '(' ? size <= SHORT_PARAMETERS_SIZE : list->term_count == 1;
    for (size_t i = 0; i < list->term_count && is_short; i++)
        list->terms[i].is_shown = true;
    for (; list; list = list->parent->parent)
        list->is_shown = list->parent->is_shown = true;
}

/* False if nothing that can be shown differs. */
static bool show_difference(struct arena *arena, struct namesake *alike, size_t count)
{
    SCOPED_ARENA(scratch);
    struct difference_search search = {arena, &scratch, count, false,
                                       arena_array(&scratch, sizeof(struct column))};
    struct term **roots = ARENA_NEW(&scratch, struct term *, count);
    for (size_t i = 0; i < count; i++)
        roots[i] = alike[i].root;
    add_columns(&search, roots, 0);
    struct column column = find_difference(&search);
    search.with_scopes = !column.lists;
    column = column.lists ? column : find_difference(&search);
    if (!column.lists)
        return false;

    size_t index = first_varying_term(&search, column);
    GString *text = arena_string(&scratch);
    for (size_t i = 0; i < count; i++) {
        struct term *term = term_at(column.lists[i], index);
        if (term) {
            term->is_shown = true;
            term->shows_scope |= search.with_scopes;
        }
        if (column.lists[i])
            show_list(column.lists[i]);
        signature_append(g_string_truncate(text, 0), alike[i].root);
        alike[i].text = arena_copy(arena, text->str, text->len);
    }
    return true;
}

/* In a sorted array: how many from the first on have its text. */
static size_t count_alike(const struct namesake *first, const struct namesake *end)
{
    size_t count = 1;
    while (first + count < end && strcmp(first[count].text, first->text) == 0)
        count++;
    return count;
}

/* Whether any has changed. Leaves them sorted either way. */
static bool refine(struct arena *arena, struct namesake *all, size_t count)
{
    bool has_changed = false;
    for (size_t first = 0, alike; first < count && query_budget_has_room(0); first += alike) {
        alike = count_alike(&all[first], all + count);
        if (alike > 1 && !all[first].is_stuck) {
            bool has_difference = show_difference(arena, &all[first], alike);
            for (size_t i = first; i < first + alike; i++)
                all[i].is_stuck = !has_difference;
            has_changed |= has_difference;
        }
    }
    qsort(all, count, sizeof *all, text_compare);
    return has_changed;
}

const char **namesakes_tell_apart(struct arena *arena, const char *short_name, const char *const *names,
                                  size_t count)
{
    SCOPED_ARENA(scratch);
    const char **results = (const char **)arena_copy(arena, names, count * sizeof *names);
    struct namesake *all = ARENA_NEW(&scratch, struct namesake, count);
    for (size_t i = 0; i < count; i++) {
        if (!query_budget_has_room(0))
            return results;
        all[i] = (struct namesake){short_name, signature_parse(&scratch, names[i], short_name), .index = i};
    }
    for (int round = 0; round < MAX_ROUNDS && refine(&scratch, all, count); round++)
        continue;
    for (size_t first = 0, alike; first < count; first += alike) {
        alike = count_alike(&all[first], all + count);
        if (alike == 1)
            results[all[first].index] = arena_text(arena, all[first].text);
    }
    return results;
}
