#include "query/deploys/succession.h"

#include <string.h>

#include "base/query_budget.h"
#include "base/sort.h"
#include "query/deploys/history.h"
#include "query/deploys/version.h"

/* To become the stable one takes this many times its process time, so that equal halves do not take turns. */
#define MAJORITY 1.5
/* And this share of what it had just before: a canary that is the last to be stopped has not replaced it. */
#define LEAST_SIZE 0.25
/* A value that becomes the stable one later than this after its deploy was a canary until then. */
#define LONGEST_DEPLOY_MS HOUR_MS

struct succession {
    struct arena *arena;
    const char *key;
    struct candidate *stable;
    int64_t until_ms; /* The end of the data. */
};

struct candidate {
    struct succession *succession;
    const char *value;
    GArray *presence;
    const struct observation *first;
    int64_t last_ms;
    /* Deploys share a side until the value stops being the stable one. That ends it, and starts the next. */
    struct deploy_side *side, *ended_side;
    int64_t covered_until_ms; /* Until then, its becoming the stable one is part of a deploy that is noted. */
};

struct note {
    int64_t time_ms;
    enum deploy_kind kind;
    const char *key;
    const struct deploy_side *base, *current;
};

/* A presence is an array of these, and says how much process time a value had in any span. Each observation's
 * is spread evenly over its own span. A step is where the number of processes changes. */
struct presence_step {
    int64_t time_ms;
    double processes;  /* From here on; until the presence is finished, only how many more. */
    double process_ms; /* Up to here. */
};

static void presence_add(GArray *presence, const struct observation *observation)
{
    struct span span = observation->span;
    double processes = observation->process_ms / (double)(span.until_ms - span.from_ms);
    struct presence_step steps[] = {{span.from_ms, .processes = processes},
                                    {span.until_ms, .processes = -processes}};
    g_array_append_vals(presence, steps, G_N_ELEMENTS(steps));
}

static double process_ms_at(const struct presence_step *step, int64_t time_ms)
{
    return step->process_ms + step->processes * (double)(time_ms - step->time_ms);
}

/* Call it once, after the last observation. */
static void presence_finish(GArray *presence)
{
    g_array_sort(presence, compare_int64);
    struct presence_step *steps = (struct presence_step *)presence->data;
    for (size_t i = 1; i < presence->len; i++) {
        steps[i].process_ms = process_ms_at(&steps[i - 1], steps[i].time_ms);
        steps[i].processes += steps[i - 1].processes;
    }
}

static double process_ms_before(GArray *presence, int64_t time_ms)
{
    size_t count = count_up_to(presence, &(struct presence_step){.time_ms = time_ms}, compare_int64);
    return count > 0 ? process_ms_at(&g_array_index(presence, struct presence_step, count - 1), time_ms) : 0;
}

static double presence_within(GArray *presence, int64_t from_ms, int64_t until_ms)
{
    return process_ms_before(presence, until_ms) - process_ms_before(presence, from_ms);
}

struct succession *succession_create(struct arena *arena, const char *key)
{
    struct succession *succession = ARENA_NEW(arena, struct succession, 1);
    *succession = (struct succession){arena, .key = key};
    return succession;
}

struct candidate *candidate_create(struct succession *succession, const char *value)
{
    struct candidate *candidate = ARENA_NEW(succession->arena, struct candidate, 1);
    *candidate = (struct candidate){succession, value,
                                    .presence = arena_array(succession->arena, sizeof(struct presence_step))};
    return candidate;
}

static void start_side(struct candidate *candidate)
{
    candidate->side = ARENA_NEW(candidate->succession->arena, struct deploy_side, 1);
    *candidate->side =
        (struct deploy_side){candidate->value, {candidate->first->span.from_ms, candidate->last_ms}};
}

static void end_side(struct candidate *candidate, int64_t time_ms)
{
    struct span *span = &candidate->side->span;
    /* One that merely came first in the data was never the stable one. */
    if (time_ms >= candidate->first->span.until_ms)
        span->until_ms = MIN(span->until_ms, time_ms);
    candidate->ended_side = candidate->side;
    candidate->covered_until_ms = 0;
    start_side(candidate);
}

static bool began_together(const struct candidate *a, const struct candidate *b)
{
    struct span one = a->first->span, other = b->first->span;
    int64_t overlap_ms = MIN(one.until_ms, other.until_ms) - MAX(one.from_ms, other.from_ms);
    return overlap_ms > 0 && ABS(one.from_ms - other.from_ms) < a->first->interval_ms;
}

static double opening_size(const struct candidate *candidate)
{
    int64_t from_ms = candidate->first->span.from_ms;
    return presence_within(candidate->presence, from_ms, from_ms + observation_window_ms(candidate->first));
}

/* By their numbers, or else by which came later. Of two that were both there from the start, the smaller is
 * taken for a canary. */
static bool is_newer(const struct candidate *a, const struct candidate *b)
{
    int order = strcmp(a->succession->key, "version") == 0 ? version_compare(a->value, b->value) : 0;
    if (order != 0)
        return order > 0;
    if (began_together(a, b) && opening_size(a) != opening_size(b))
        return opening_size(a) < opening_size(b);
    return a->first > b->first;
}

static void note_deploy(GArray *notes, struct candidate *comer, int64_t time_ms, enum deploy_kind kind)
{
    const struct candidate *stable = comer->succession->stable;
    struct note note = {time_ms, kind, comer->succession->key, stable->side, comer->side};
    if (!is_newer(comer, stable)) {
        note.kind = kind == DEPLOY_FIRST && began_together(comer, stable) ? DEPLOY_FIRST : DEPLOY_ROLLBACK;
        /* It has only just come back, and has far more data from before. */
        note.base = comer->ended_side ? comer->ended_side : comer->side;
        note.current = stable->side;
    }
    g_array_append_val(notes, note);
    comer->covered_until_ms = time_ms + LONGEST_DEPLOY_MS;
}

static bool takes_over(const struct candidate *comer, const struct observation *observation)
{
    const struct succession *succession = comer->succession;
    int64_t now_ms = observation->span.from_ms, window_ms = observation_window_ms(observation);
    /* At the end of the data, the stable one may only be late with its uploads. */
    if (now_ms + window_ms > succession->until_ms && now_ms >= comer->covered_until_ms)
        return false;
    GArray *stable = succession->stable->presence;
    double own = presence_within(comer->presence, now_ms, now_ms + window_ms);
    return own > MAJORITY * presence_within(stable, now_ms, now_ms + window_ms) &&
           own > LEAST_SIZE * presence_within(stable, now_ms - window_ms, now_ms);
}

static void follow_observation(GArray *notes, struct candidate *comer, const struct observation *observation)
{
    struct succession *succession = comer->succession;
    int64_t now_ms = observation->span.from_ms;
    if (observation == comer->first) {
        presence_finish(comer->presence);
        start_side(comer);
        if (succession->stable)
            note_deploy(notes, comer, now_ms, DEPLOY_FIRST);
        else
            succession->stable = comer;
    }
    if (comer == succession->stable || !takes_over(comer, observation))
        return;
    if (now_ms >= comer->covered_until_ms)
        note_deploy(notes, comer, now_ms, DEPLOY_ROLLOUT);
    end_side(succession->stable, now_ms);
    succession->stable = comer;
}

static void add_observation(struct candidate *candidate, const struct observation *observation)
{
    presence_add(candidate->presence, observation);
    candidate->first = candidate->first ? candidate->first : observation;
    candidate->last_ms = MAX(candidate->last_ms, observation->span.until_ms);
    candidate->succession->until_ms = MAX(candidate->succession->until_ms, candidate->last_ms);
}

void succession_follow(struct arena *arena, const GArray *observations, struct candidate *const *by_release,
                       GArray *deploys)
{
    const struct observation *all = (const struct observation *)observations->data;
    for (size_t i = 0; i < observations->len; i++)
        if (by_release[all[i].release])
            add_observation(by_release[all[i].release], &all[i]);

    GArray *notes = arena_array(arena, sizeof(struct note));
    for (size_t i = 0; i < observations->len && query_budget_has_room(0); i++)
        if (by_release[all[i].release])
            follow_observation(notes, by_release[all[i].release], &all[i]);

    for (size_t i = 0; i < notes->len; i++) {
        struct note note = g_array_index(notes, struct note, i);
        struct deploy deploy = {note.time_ms, note.kind, note.key, *note.base, *note.current};
        g_array_append_val(deploys, deploy);
    }
}
