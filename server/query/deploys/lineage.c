#include "query/deploys/history.h"

#include <string.h>

#include "base/query_budget.h"

#define NO_RELEASE UINT32_MAX
/* The spans of a process and of the one that is started after it may overlap by so much. */
#define RESTART_OVERLAP_MS SECOND_MS
/* A build that outlives another's arrival by more was not replaced by it. */
#define LONGEST_ROLLOUT_MS HOUR_MS

struct tracer {
    const struct release *releases;
    uint32_t release_count;
    bool has_versions; /* More than one. */
    uint32_t *lineages;
    GArray *latest_by_host; /* const struct observation *: the one that ends last. */
    uint32_t only_lineage;  /* NO_LINEAGE unless there is exactly one. */
};

static bool has_versions(const struct release *releases, size_t count)
{
    const char *known = "";
    for (const struct release *release = releases; release < releases + count; release++) {
        if (*known && *release->version && strcmp(known, release->version) != 0)
            return true;
        known = *known ? known : release->version;
    }
    return false;
}

/* A change of version is a deploy already. */
static bool may_follow(const struct tracer *tracer, uint32_t earlier, uint32_t later)
{
    const struct release *a = &tracer->releases[earlier], *b = &tracer->releases[later];
    return tracer->lineages[earlier] != NO_LINEAGE && strcmp(a->build, b->build) != 0 &&
           (!*a->version || !*b->version || strcmp(a->version, b->version) == 0);
}

/* The one build that ended as this one began. Pods change their names, so no host has run both. */
static uint32_t find_replaced(const struct tracer *tracer, const struct observation *first)
{
    struct span own = tracer->releases[first->release].seen;
    int64_t window_ms = observation_window_ms(first);
    uint32_t found = NO_RELEASE;
    for (uint32_t other = 0; other < tracer->release_count && query_budget_has_room(0); other++) {
        struct span seen = tracer->releases[other].seen;
        int64_t overlap_ms = seen.until_ms - own.from_ms;
        if (overlap_ms < -LONGEST_ROLLOUT_MS ||
            overlap_ms > MIN(own.from_ms - seen.from_ms, LONGEST_ROLLOUT_MS) ||
            (overlap_ms > RESTART_OVERLAP_MS && seen.until_ms + window_ms > own.until_ms) ||
            !may_follow(tracer, other, first->release))
            continue;
        if (found != NO_RELEASE && tracer->lineages[found] != tracer->lineages[other])
            return NO_RELEASE;
        found = other;
    }
    return found;
}

static uint32_t choose_lineage(const struct tracer *tracer, const struct observation *first,
                               const struct observation *on_host)
{
    uint32_t own = first->release;
    if (on_host && on_host->span.until_ms <= first->span.from_ms + RESTART_OVERLAP_MS &&
        may_follow(tracer, on_host->release, own))
        return tracer->lineages[on_host->release];
    if (tracer->has_versions)
        return own;
    uint32_t replaced = find_replaced(tracer, first);
    if (replaced != NO_RELEASE)
        return tracer->lineages[replaced];
    /* With no version to say otherwise, a build that comes later on a host of its own is a canary. */
    uint32_t only = tracer->only_lineage;
    bool is_canary =
        !on_host && !*tracer->releases[own].version && only != NO_LINEAGE &&
        first->span.from_ms >= tracer->releases[only].seen.from_ms + observation_window_ms(first);
    return is_canary ? only : own;
}

/* Returns what was the latest on its host until now, or NULL. */
static const struct observation *note_on_host(struct tracer *tracer, const struct observation *observation)
{
    if (observation->host == NO_HOST)
        return NULL;
    if (observation->host >= tracer->latest_by_host->len)
        g_array_set_size(tracer->latest_by_host, observation->host + 1);
    const struct observation **latest =
        &g_array_index(tracer->latest_by_host, const struct observation *, observation->host);
    const struct observation *before = *latest;
    if (!before || observation->span.until_ms >= before->span.until_ms)
        *latest = observation;
    return before;
}

const uint32_t *lineage_trace(struct arena *arena, const GArray *releases, const GArray *observations)
{
    struct tracer tracer = {.releases = (const struct release *)releases->data,
                            .release_count = releases->len,
                            .lineages = ARENA_NEW(arena, uint32_t, releases->len),
                            .latest_by_host = arena_array(arena, sizeof(const struct observation *)),
                            .only_lineage = NO_LINEAGE};
    tracer.has_versions = has_versions(tracer.releases, releases->len);
    for (size_t i = 0; i < releases->len; i++)
        tracer.lineages[i] = NO_LINEAGE;

    size_t lineage_count = 0;
    for (size_t i = 0; i < observations->len; i++) {
        const struct observation *observation = &g_array_index(observations, struct observation, i);
        const struct observation *on_host = note_on_host(&tracer, observation);
        uint32_t release = observation->release;
        if (tracer.lineages[release] != NO_LINEAGE || !*tracer.releases[release].build)
            continue;
        tracer.lineages[release] = choose_lineage(&tracer, observation, on_host);
        if (tracer.lineages[release] == release)
            tracer.only_lineage = lineage_count++ == 0 ? release : NO_LINEAGE;
    }
    return tracer.lineages;
}
