#include "compare/ranking.h"

#include <math.h>

#include "base/intern.h"
#include "compare/blame.h"
#include "compare/library.h"

/* Of a function's change: what it must answer for itself to be an origin, and what an origin must answer for
 * to have it in its group. */
#define ORIGIN_SHARE 0.25
#define MEMBER_SHARE 0.5
#define MOST_MEMBERS 5

struct ranker {
    struct arena *arena;
    const struct changes *changes;
    const struct comparison *comparison;
    bool is_strict; /* Otherwise noise is no objection. */
    const bool *is_suspect;
    const uint32_t *holders;
};

static double change_at(const double *const by_side[SIDES], uint32_t path)
{
    return by_side[CURRENT][path] - by_side[BASE][path];
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    bool a_rose = a->is_significant && a->explained > 0, b_rose = b->is_significant && b->explained > 0;
    if (a_rose != b_rose)
        return b_rose - a_rose;
    int order = (fabs(a->explained) < fabs(b->explained)) - (fabs(a->explained) > fabs(b->explained));
    return order ? order : (a->path > b->path) - (a->path < b->path);
}

static void note_path(struct finding *finding, const struct comparison *comparison, uint32_t path)
{
    double sign = difference_size(finding->change->cost);
    if (!finding->path ||
        sign * change_at(comparison->totals, path) > sign * change_at(comparison->totals, finding->path))
        finding->path = path;
}

/* By row. Those that are no origins have a NULL for that. */
static struct finding *find_origins(const struct ranker *ranker)
{
    const struct changes *changes = ranker->changes;
    const struct comparison *comparison = ranker->comparison;
    const double *held = ledger_gather(&comparison->costs, ranker->arena, ranker->holders, changes->count);
    struct finding *findings = ARENA_NEW(ranker->arena, struct finding, changes->count);
    for (size_t row = 0; row < changes->count; row++) {
        const struct change *change = &changes->items[row];
        struct difference own = comparison_test_cost(comparison, held + row * comparison->slice_count);
        bool is_origin = ranker->is_suspect[row] && fabs(difference_share(own)) >= LEAST_CHANGE &&
                         difference_size(own) / difference_size(change->cost) >= ORIGIN_SHARE &&
                         (own.p_value < FAMILY_P_VALUE || !ranker->is_strict);
        findings[row] = (struct finding){
            change, is_origin ? change : NULL, ranker->is_strict, difference_size(own), 0, true};
    }
    for (uint32_t path = 1; path < comparison->merge->paths->count; path++)
        if (ranker->holders[path] != NO_ROW && ranker->holders[path] == changes_row_of(changes, path))
            note_path(&findings[ranker->holders[path]], comparison, path);
    return findings;
}

/* One for each suspect that is no origin and each origin above it, sorted. */
static GArray *find_members(const struct ranker *ranker, const struct finding *origins)
{
    const struct changes *changes = ranker->changes;
    struct intern_table *pairs = intern_table_create(ranker->arena);
    GArray *members = arena_array(ranker->arena, sizeof(struct finding));
    for (uint32_t path = 1; path < ranker->comparison->merge->paths->count; path++) {
        const uint32_t row = changes_row_of(changes, path), holder = ranker->holders[path],
                       key[] = {row, holder};
        if (row == NO_ROW || holder == NO_ROW || !changes->is_outermost[path] || !ranker->is_suspect[row] ||
            origins[row].origin || !origins[holder].origin)
            continue;
        uint32_t number = intern(pairs, key, sizeof key);
        if (number == members->len)
            g_array_append_vals(
                members, &(struct finding){&changes->items[row], origins[holder].origin, true, 0, 0, false},
                1);
        struct finding *member = &g_array_index(members, struct finding, number);
        member->explained += change_at(ranker->comparison->totals, path);
        note_path(member, ranker->comparison, path);
    }
    g_array_sort(members, compare_findings);
    return members;
}

static bool is_callers_doing(const struct changes *changes, uint32_t path)
{
    const struct merge *merge = changes->comparison->merge;
    if (function_is_library(merge->functions, merge_leaf(merge, path)))
        return true;
    uint32_t row = changes_row_of(changes, path),
             caller = changes_row_of(changes, merge->paths->paths[path].parent);
    if (row == NO_ROW || caller == NO_ROW)
        return false;
    double share = difference_share(changes->items[caller].cost);
    return (changes->items[row].cause == CAUSE_NEW && share > -LEAST_CHANGE) ||
           (changes->items[row].cause == CAUSE_GONE && share < LEAST_CHANGE);
}

/* A library's function, or a new one, can have changed by far more than the large one that calls it. */
static struct finding with_own_origin(const struct changes *changes, struct finding finding)
{
    const struct merge *merge = changes->comparison->merge;
    uint32_t path = finding.path;
    while (path && is_callers_doing(changes, path))
        path = merge->paths->paths[path].parent;
    if (changes_row_of(changes, path) != NO_ROW)
        finding.origin = &changes->items[changes_row_of(changes, path)];
    return finding;
}

static void append_group(GArray *all, const struct changes *changes, struct finding origin,
                         const GArray *members)
{
    struct finding first = with_own_origin(changes, origin);
    g_array_append_val(all, first);
    for (size_t i = 0, count = 0; i < members->len && count < MOST_MEMBERS; i++) {
        struct finding member = g_array_index(members, struct finding, i);
        if (member.origin == origin.change &&
            member.explained / difference_size(member.change->cost) > MEMBER_SHARE) {
            member.origin = first.origin;
            g_array_append_val(all, member);
            count++;
        }
    }
}

/* Leaves out the origins in `is_told`, unless that is NULL. */
static void append_tier(GArray *all, const struct changes *changes, const bool *is_suspect,
                        const bool *is_told)
{
    SCOPED_ARENA(arena);
    const struct ranker ranker = {&arena,   changes,    changes->comparison,
                                  !is_told, is_suspect, blame_paths(&arena, changes, is_suspect)};
    const struct finding *origins = find_origins(&ranker);
    GArray *ranked = arena_array(&arena, sizeof(struct finding));
    for (size_t row = 0; row < changes->count; row++)
        if (origins[row].origin && !(is_told && is_told[row]))
            g_array_append_val(ranked, origins[row]);
    g_array_sort(ranked, compare_findings);

    const GArray *members = ranker.is_strict ? find_members(&ranker, origins) : arena_array(&arena, 1);
    for (size_t i = 0; i < ranked->len; i++)
        append_group(all, changes, g_array_index(ranked, struct finding, i), members);
}

GArray *ranking_list(const struct changes *changes, double p_value)
{
    struct arena *arena = changes->comparison->arena;
    bool *is_large = ARENA_NEW(arena, bool, changes->count),
         *is_significant = ARENA_NEW(arena, bool, changes->count);
    for (size_t row = 0; row < changes->count; row++) {
        is_large[row] = fabs(difference_share(changes->items[row].cost)) >= LEAST_CHANGE;
        is_significant[row] = is_large[row] && changes->items[row].cost.p_value < p_value;
    }
    GArray *all = arena_array(arena, sizeof(struct finding));
    append_tier(all, changes, is_significant, NULL);
    append_tier(all, changes, is_large, is_significant);
    return all;
}
