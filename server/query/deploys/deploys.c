#include "query/deploys/deploys.h"

#include "base/intern.h"
#include "base/query_budget.h"
#include "base/sort.h"
#include "query/deploys/history.h"
#include "query/deploys/succession.h"

/* At most, for each observation: itself, a copy to sort with, and the same for its steps in a presence. */
#define OBSERVATION_BYTES 256

/* All versions follow one another. */
static struct candidate **versions_by_release(struct arena *arena, const GArray *releases)
{
    struct candidate **all = ARENA_NEW(arena, struct candidate *, releases->len),
                     **distinct = ARENA_NEW(arena, struct candidate *, releases->len);
    struct succession *succession = succession_create(arena, "version");
    struct intern_table *versions = intern_table_create(arena);
    for (size_t i = 0; i < releases->len; i++) {
        const char *version = g_array_index(releases, struct release, i).version;
        struct candidate **known = &distinct[intern_text(versions, version)];
        if (*version)
            all[i] = *known = *known ? *known : candidate_create(succession, version);
    }
    return all;
}

static struct candidate **builds_by_release(struct arena *arena, const GArray *releases,
                                            const GArray *observations)
{
    const uint32_t *lineages = lineage_trace(arena, releases, observations);
    struct candidate **all = ARENA_NEW(arena, struct candidate *, releases->len);
    struct succession **successions = ARENA_NEW(arena, struct succession *, releases->len);
    for (size_t i = 0; i < releases->len; i++)
        if (lineages[i] != NO_LINEAGE && lineages[i] != i && !successions[lineages[i]])
            successions[lineages[i]] = succession_create(arena, "build");
    for (size_t i = 0; i < releases->len; i++)
        if (lineages[i] != NO_LINEAGE && successions[lineages[i]])
            all[i] =
                candidate_create(successions[lineages[i]], g_array_index(releases, struct release, i).build);
    return all;
}

/* Replaces `deploys` with those since that time. Their texts are the history's. */
static bool list_since(struct history *history, int64_t since_ms, GArray *deploys, GError **error)
{
    if (!history_refine(history, since_ms, error) ||
        !query_budget_check(history_count_observations(history) * OBSERVATION_BYTES, error))
        return false;
    SCOPED_ARENA(arena);
    const GArray *releases = history_releases(history), *observations = history_observations(history, &arena);
    g_array_set_size(deploys, 0);
    succession_follow(&arena, observations, builds_by_release(&arena, releases, observations), deploys);
    succession_follow(&arena, observations, versions_by_release(&arena, releases), deploys);
    g_array_sort(deploys, compare_int64);
    guint earlier = 0;
    while (earlier < deploys->len && g_array_index(deploys, struct deploy, earlier).time_ms < since_ms)
        earlier++;
    g_array_remove_range(deploys, 0, earlier);
    return query_budget_check(0, error);
}

static int compare_latest_first(const void *left, const void *right)
{
    return amount_descending(*(const int64_t *)left, *(const int64_t *)right);
}

static GArray *list_arrivals(struct arena *arena, const GArray *releases)
{
    GArray *times = arena_array(arena, sizeof(int64_t));
    for (size_t i = 0; i < releases->len; i++)
        g_array_append_val(times, g_array_index(releases, struct release, i).seen.from_ms);
    g_array_sort(times, compare_latest_first);
    return times;
}

bool deploys_find(struct arena *arena, const struct query *query, size_t limit, GArray **out, GError **error)
{
    const struct selection *selection = &query->selection;
    struct history *history;
    GArray *deploys = *out = arena_array(arena, sizeof(struct deploy));
    if (!history_read(arena, query, &history, error))
        return false;

    /* Not every release makes a deploy, so it may have to look further back. */
    const GArray *arrivals = list_arrivals(arena, history_releases(history));
    int64_t since_ms = TIME_MAX_MS;
    for (size_t back = limit; arrivals->len > 1 && deploys->len < limit && since_ms > selection->from_ms;
         back *= 2) {
        since_ms = back < arrivals->len ? g_array_index(arrivals, int64_t, back) : TIME_MIN_MS;
        since_ms = MAX(since_ms, selection->from_ms);
        if (!list_since(history, since_ms, deploys, error))
            return false;
    }
    if (deploys->len > limit)
        g_array_remove_range(deploys, 0, deploys->len - limit);
    return true;
}
