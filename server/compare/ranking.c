#include "compare/ranking.h"

#include <math.h>

#include "base/intern.h"
#include "compare/blame.h"
#include "compare/ranking.h"

/* Of a function's change: what it must answer for itself to be an origin, and what an origin must answer for
 * to have it in its group. */
#define ORIGIN_SHARE 0.25
#define MEMBER_SHARE 0.5
#define MOST_MEMBERS 5
/* If it answers for this much, its own part needs no test. */
#define WHOLE_SHARE 0.9

struct ranker {
    struct arena *arena;
    const struct changes *changes;
    const struct comparison *comparison;
    const struct edges *edges;
    bool is_strict;      /* Otherwise noise is no objection... */
    double least_change; /* ...and this is large enough. */
    const bool *is_suspect;
    struct blame blame;
};

static bool is_enough(const struct ranker *ranker, struct difference difference)
{
    return ranker->is_strict ? difference.is_large && difference.p_value < FAMILY_P_VALUE
                             : fabs(difference_share(difference)) > ranker->least_change;
}

static double change_at(const double *const by_side[SIDES], uint32_t path)
{
    return by_side[CURRENT][path] - by_side[BASE][path];
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    bool a_rose = a->explained > 0, b_rose = b->explained > 0;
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
    const uint32_t *holders = ranker->blame.holders;
    const double *held = sparse_table_gather(&comparison->costs, ranker->arena, holders, changes->count);
    struct finding *findings = ARENA_NEW(ranker->arena, struct finding, changes->count);
    for (size_t row = 0; row < changes->count; row++) {
        const struct change *change = &changes->items[row];
        if (!ranker->is_suspect[row])
            continue;
        struct difference own = difference_of_cost(comparison, held + row * comparison->slice_count);
        double share = difference_size(own) / difference_size(change->cost);
        bool is_origin = share >= WHOLE_SHARE || (share >= ORIGIN_SHARE && is_enough(ranker, own));
        findings[row] =
            (struct finding){change, is_origin ? change : NULL, .is_significant = ranker->is_strict,
                             .leads = true, .explained = difference_size(own)};
    }
    for (uint32_t path = 1; path < comparison->merge->paths->count; path++)
        if (holders[path] != NO_ROW && holders[path] == changes_row_of(changes, path))
            note_path(&findings[holders[path]], comparison, path);
    return findings;
}

/* One for each suspect that is no origin and each origin above it, sorted. */
static GArray *find_members(const struct ranker *ranker, const struct finding *origins, const bool *is_told)
{
    const struct changes *changes = ranker->changes;
    struct intern_table *pairs = intern_table_create(ranker->arena);
    GArray *members = arena_array(ranker->arena, sizeof(struct finding));
    for (uint32_t path = 1; path < ranker->comparison->merge->paths->count; path++) {
        const uint32_t row = changes_row_of(changes, path), holder = ranker->blame.holders[path],
                       key[] = {row, holder};
        if (row == NO_ROW || holder == NO_ROW || !changes->is_outermost[path] || !ranker->is_suspect[row] ||
            is_told[row] || origins[row].origin || !origins[holder].origin)
            continue;
        uint32_t number = intern(pairs, key, sizeof key);
        if (number == members->len)
            g_array_append_vals(
                members,
                &(struct finding){&changes->items[row], origins[holder].origin, .is_significant = true}, 1);
        struct finding *member = &g_array_index(members, struct finding, number);
        member->explained += change_at(ranker->comparison->totals, path);
        note_path(member, ranker->comparison, path);
    }
    g_array_sort(members, compare_findings);
    return members;
}

static bool is_callers_doing(const struct ranker *ranker, uint32_t path)
{
    const struct changes *changes = ranker->changes;
    const struct merge *merge = ranker->comparison->merge;
    uint32_t row = changes_row_of(changes, path),
             caller = changes_row_of(changes, merge->paths->paths[path].parent);
    if (ranker->edges->is_third_party[merge_leaf(merge, path)])
        return row == NO_ROW || !ranker->blame.is_spread_above[row];
    if (row == NO_ROW || caller == NO_ROW)
        return false;
    double share = difference_share(changes->items[caller].cost), least = ranker->comparison->least_change;
    return (changes->items[row].cause == CAUSE_NEW && share > -least) ||
           (changes->items[row].cause == CAUSE_GONE && share < least);
}

/* A library's function, or a new one, can have changed by far more than the large one that calls it. */
static struct finding with_own_origin(const struct ranker *ranker, struct finding finding)
{
    const struct changes *changes = ranker->changes;
    uint32_t path = finding.path;
    while (path && is_callers_doing(ranker, path))
        path = ranker->comparison->merge->paths->paths[path].parent;
    if (changes_row_of(changes, path) != NO_ROW)
        finding.origin = &changes->items[changes_row_of(changes, path)];
    return finding;
}

static void append_group(GArray *all, const struct ranker *ranker, struct finding origin,
                         const GArray *members)
{
    struct finding first = with_own_origin(ranker, origin);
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

static void append_hidden(GArray *ranked, const struct changes *changes, const struct finding *origins)
{
    SCOPED_ARENA(scratch);
    size_t first = ranked->len;
    hidden_changes_find(changes, origins, ranked);
    struct finding **by_row = ARENA_NEW(&scratch, struct finding *, changes->count);
    for (size_t i = first; i < ranked->len; i++)
        by_row[g_array_index(ranked, struct finding, i).change - changes->items] =
            &g_array_index(ranked, struct finding, i);
    const double *costs = changes->comparison->totals[CURRENT];
    for (uint32_t path = 1; path < changes->comparison->merge->paths->count && first < ranked->len; path++) {
        struct finding *finding =
            changes_row_of(changes, path) == NO_ROW ? NULL : by_row[changes_row_of(changes, path)];
        if (finding && (!finding->path || costs[path] > costs[finding->path]))
            finding->path = path;
    }
}

static void mark_rows(bool *by_row, const struct changes *changes, const GArray *findings)
{
    for (size_t i = 0; i < findings->len; i++)
        by_row[g_array_index(findings, struct finding, i).change - changes->items] = true;
}

/* The strict tier has what is significant. Another has what else has changed by `least_change`. */
static void append_tier(GArray *all, const struct changes *changes, const struct edges *edges, bool is_strict,
                        double least_change)
{
    SCOPED_ARENA(arena);
    bool *is_suspect = ARENA_NEW(&arena, bool, changes->count),
         *is_told = ARENA_NEW(&arena, bool, changes->count);
    struct ranker ranker = {&arena,    changes,      changes->comparison,     edges,
                            is_strict, least_change, .is_suspect = is_suspect};
    for (size_t row = 0; row < changes->count; row++) {
        const struct change *change = &changes->items[row];
        bool is_significant = change_is_significant(change, MEASURE_COST);
        is_suspect[row] = is_significant || (!is_strict && is_enough(&ranker, change->cost));
        is_told[row] = is_significant && !is_strict;
    }
    ranker.blame = blame_paths(&arena, changes, edges, is_suspect);

    const struct finding *origins = find_origins(&ranker);
    GArray *ranked = arena_array(&arena, sizeof(struct finding));
    if (is_strict)
        append_hidden(ranked, changes, origins);
    mark_rows(is_told, changes, all);
    mark_rows(is_told, changes, ranked);
    for (size_t row = 0; row < changes->count; row++)
        if (origins[row].origin && !is_told[row])
            g_array_append_val(ranked, origins[row]);
    g_array_sort(ranked, compare_findings);

    const GArray *members = is_strict ? find_members(&ranker, origins, is_told) : arena_array(&arena, 1);
    for (size_t i = 0; i < ranked->len; i++)
        append_group(all, &ranker, g_array_index(ranked, struct finding, i), members);
}

GArray *ranking_list(struct changes *changes)
{
    SCOPED_ARENA(scratch);
    const struct edges edges = edges_find(&scratch, changes);
    edges_pass_down_tests(&edges, changes);
    GArray *all = arena_array(changes->comparison->arena, sizeof(struct finding));
    append_tier(all, changes, &edges, true, 0);
    append_tier(all, changes, &edges, false, changes->comparison->least_change);
    if (all->len == 0)
        append_tier(all, changes, &edges, false, 0);
    return all;
}
