#include "rollup/plan.h"

#include <inttypes.h>

#include "store/backend.h"
#include "store/levels.h"
#include "unit.h"

/* Where a rollup of every level starts. */
#define T0 (614 * 32 * DAY_MS)
#define TRIALS 3000

/* A database with only a list of rollups. A rollup's id is its level. */
struct fake {
    struct snapshot snapshot;
    GError *error;
    GArray *rollups;  /* struct rollup; those of one level are in order of time. */
    GString *scanned; /* The times whose uploads were asked for, in minutes from T0. */
};

static bool lies_within(struct span inner, struct span outer)
{
    return inner.from_ms >= outer.from_ms && inner.until_ms <= outer.until_ms;
}

static void list_rollups(struct snapshot *snapshot, struct arena *arena, const struct service *service,
                         unsigned level, struct span span, GArray *out)
{
    (void)arena, (void)service;
    const GArray *all = ((struct fake *)snapshot)->rollups;
    for (size_t i = 0; i < all->len; i++) {
        struct rollup rollup = g_array_index(all, struct rollup, i);
        if (rollup.id == level && lies_within(rollup.span, span))
            g_array_append_val(out, rollup);
    }
}

static void list_dictionaries(struct snapshot *snapshot, int64_t service_id, struct span starts, GArray *out)
{
    (void)service_id, (void)out;
    g_string_append_printf(((struct fake *)snapshot)->scanned, "[%" PRId64 ",%" PRId64 ")",
                           (starts.from_ms - T0) / MINUTE_MS, (starts.until_ms - T0) / MINUTE_MS);
}

static struct fake *fake_create(struct arena *arena)
{
    static const struct backend backend = {.list_rollups = list_rollups,
                                           .list_dictionaries = list_dictionaries};
    struct fake *fake = ARENA_NEW(arena, struct fake, 1);
    *fake = (struct fake){{&backend, .error = &fake->error},
                          .rollups = arena_array(arena, sizeof(struct rollup)),
                          .scanned = arena_string(arena)};
    return fake;
}

static const struct service service = {.name = "s"};
static const char *const keys[] = {"host", "pod", "thread"};
enum {
    HOST = 1,
    POD = 2
};

/* What a query asks for. Sets of labels have a bit for each of `keys`. */
struct question {
    struct span range;
    struct needs needs;
    unsigned grouped, matched;
};

static struct labels labels_of(struct arena *arena, unsigned set)
{
    struct label *items = ARENA_NEW(arena, struct label, G_N_ELEMENTS(keys));
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (set >> i & 1)
            items[count++] = (struct label){keys[i], i % 2 ? HIDDEN_UNSEEN : HIDDEN_AND_SEEN};
    return (struct labels){count, items};
}

static void add_rollup(struct fake *fake, struct arena *arena, unsigned level, int64_t time_ms,
                       unsigned hidden, bool is_old_version)
{
    struct rollup rollup = {level, span_around(time_ms, levels[level].width_ms),
                            labels_of(arena, levels[level].all_labels ? 0 : hidden), is_old_version};
    g_array_append_val(fake->rollups, rollup);
}

static struct selection plan(struct fake *fake, struct arena *arena, struct question question)
{
    GArray *grouped = arena_array(arena, sizeof(const char *));
    GString *match = arena_string(arena);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (question.grouped >> i & 1)
            g_array_append_val(grouped, keys[i]);
        if (question.matched >> i & 1)
            g_string_append_printf(match, "%s%s!=x", match->len ? "," : "", keys[i]);
    }
    struct matchers *matchers = NULL;
    ck_assert(!question.matched || matchers_parse(arena, match->str, &matchers, NULL));
    question.needs.keys = question.grouped ? grouped : NULL;
    struct selection selection = {&service, question.range.from_ms, question.range.until_ms,
                                  .matchers = matchers};
    ck_assert(plan_rollups(&fake->snapshot, arena, question.needs, &selection, NULL));
    return selection;
}

static const struct metric_info running_total = {.aggregation = AGGREGATION_LATEST},
                                gauge = {.aggregation = AGGREGATION_AVERAGE, .longest_span_ms = HOUR_MS},
                                long_gauge = {.aggregation = AGGREGATION_AVERAGE,
                                              .longest_span_ms = HOUR_MS + 1};

#define FIRST(ms)                                                                                            \
    {                                                                                                        \
        T0, T0 + (ms)                                                                                        \
    }

/* The store has every rollup of the first two days. They hide `host`, and that of level 7 is of an old
 * version. */
static const struct {
    const char *name;
    struct question question;
    const char *want; /* The levels of the chosen ones, in order of time. */
} cases[] = {
    {"all time", {.range = {TIME_MIN_MS, TIME_MAX_MS}}, "7"},
    {"an empty range", {.range = FIRST(0)}, ""},
    {"just under a minute", {.range = FIRST(MINUTE_MS - 1)}, ""},
    {"narrower ones at the end", {.range = FIRST(16 * HOUR_MS + 6 * MINUTE_MS)}, "54210"},
    {"narrower ones at the start",
     {.range = {T0 + 2 * HOUR_MS - 6 * MINUTE_MS - 1, T0 + 6 * HOUR_MS}},
     "0124"},
    {"a match on a label that is kept", {FIRST(DAY_MS), .matched = POD}, "55"},
    {"a match on a hidden label", {FIRST(13 * HOUR_MS + 5 * MINUTE_MS), .matched = HOST}, "63"},
    {"grouping by a hidden label", {FIRST(DAY_MS), .grouped = HOST | POD}, "66"},
    {"all labels", {FIRST(DAY_MS), .needs.all_labels = true}, "66"},
    {"addresses", {FIRST(3 * HOUR_MS), .needs.addresses = true}, "222"},
    {"only the current version", {FIRST(2 * DAY_MS), .needs.current_version = true}, "5555"},
    {"steps as wide as a level", {FIRST(6 * HOUR_MS), .needs.step_ms = 3 * HOUR_MS}, "44"},
    {"a step that starts inside one",
     {FIRST(6 * HOUR_MS), .needs = {.step_ms = 6 * HOUR_MS, .origin_ms = T0 + HOUR_MS}},
     "2224"},
    {"the inputs of a rollup", {FIRST(12 * HOUR_MS), .needs.narrower_than_ms = 12 * HOUR_MS}, "4444"},
    {"a gauge", {FIRST(DAY_MS), .needs.metric = &gauge}, "55"},
    {"a gauge that holds too long", {FIRST(DAY_MS), .needs.metric = &long_gauge}, ""},
    {"a running total", {FIRST(DAY_MS), .needs.metric = &running_total}, ""},
};

START_TEST(chooses_the_widest_that_give_the_answer)
{
    SCOPED_ARENA(arena);
    struct fake *fake = fake_create(&arena);
    for (unsigned level = 0; level <= 7; level++)
        for (int64_t time_ms = T0; time_ms < T0 + 2 * DAY_MS; time_ms += levels[level].width_ms)
            add_rollup(fake, &arena, level, time_ms, HOST, level == 7);
    struct selection selection = plan(fake, &arena, cases[_i].question);
    GString *got = arena_string(&arena);
    for (size_t i = 0; i < selection.rollup_count; i++)
        g_string_append_printf(got, "%" PRId64, selection.rollups[i].id);
    ck_assert_msg(g_str_equal(got->str, cases[_i].want), "%s: got \"%s\"", cases[_i].name, got->str);
}
END_TEST

START_TEST(a_failed_read_is_not_an_empty_plan)
{
    SCOPED_ARENA(arena);
    struct fake *fake = fake_create(&arena);
    g_autoptr(GError) failure = g_error_new(FAILURE_DOMAIN, FAILURE_UNAVAILABLE, "down"), error = NULL;
    fake->error = failure;
    struct selection selection = {&service, T0, .until_ms = T0 + DAY_MS};
    ck_assert(!plan_rollups(&fake->snapshot, &arena, (struct needs){0}, &selection, &error));
    ck_assert_str_eq(error->message, "down");
}
END_TEST

static int64_t draw(GRand *random, int64_t count)
{
    return (int64_t)(g_rand_double(random) * (double)count);
}

static int64_t draw_width(GRand *random)
{
    return levels[draw(random, LEVEL_COUNT)].width_ms;
}

/* On the edge of a rollup near the instant, or a millisecond off it. */
static int64_t draw_edge(GRand *random, int64_t near_ms)
{
    int64_t width_ms = draw_width(random);
    return span_around(near_ms, width_ms).from_ms + (draw(random, 7) - 3) * width_ms +
           (draw(random, 5) - 2) / 2;
}

/* Some of the rollups around the instant, of about half of the levels. */
static void draw_rollups(GRand *random, struct fake *fake, struct arena *arena, int64_t near_ms)
{
    for (unsigned level = 0; level < LEVEL_COUNT; level++) {
        double share = g_rand_boolean(random) ? g_rand_double(random) : 0;
        for (int64_t step = -4; step <= 4; step++)
            if (g_rand_double(random) < share)
                add_rollup(fake, arena, level, near_ms + step * levels[level].width_ms, draw(random, 8),
                           !draw(random, 4));
    }
}

static struct question draw_question(GRand *random, int64_t near_ms)
{
    int64_t one = draw_edge(random, near_ms), other = draw_edge(random, near_ms);
    struct question question = {.range = {MIN(one, other), MAX(one, other)}};
    question.range.from_ms = draw(random, 8) ? question.range.from_ms : TIME_MIN_MS;
    question.range.until_ms = draw(random, 8) ? question.range.until_ms : TIME_MAX_MS;
    question.grouped = draw(random, 4) ? 0 : draw(random, 8);
    question.matched = draw(random, 4) ? 0 : draw(random, 8);
    question.needs.all_labels = !draw(random, 6);
    question.needs.addresses = !draw(random, 6);
    question.needs.current_version = !draw(random, 4);
    question.needs.narrower_than_ms = draw(random, 4) ? 0 : draw_width(random);
    if (!draw(random, 3)) {
        question.needs.step_ms = draw_width(random);
        question.needs.step_ms += draw(random, 5) * question.needs.step_ms / 2;
        question.needs.origin_ms = draw_edge(random, near_ms);
    }
    return question;
}

static int64_t step_number(const struct needs *needs, int64_t time_ms)
{
    return (int64_t)floor((double)(time_ms - needs->origin_ms) / (double)needs->step_ms);
}

/* Whether the rollup gives the answer that its uploads would. */
static bool is_fit(const struct rollup *rollup, const struct question *question)
{
    const struct needs *needs = &question->needs;
    const struct level *level = &levels[rollup->id];
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if ((question->grouped | question->matched) >> i & 1 && *labels_get(rollup->hidden, keys[i]))
            return false;
    if (needs->step_ms &&
        step_number(needs, rollup->span.from_ms) != step_number(needs, rollup->span.until_ms - 1))
        return false;
    return lies_within(rollup->span, question->range) && !(needs->all_labels && !level->all_labels) &&
           !(needs->addresses && level->by_name) && !(needs->current_version && rollup->is_old_version) &&
           !(needs->narrower_than_ms && level->width_ms >= needs->narrower_than_ms);
}

/* Best are those of an hour or more with few labels, then those with all labels, then the rest. Of one kind,
 * the wider is the better. */
static int64_t merit(const struct rollup *rollup)
{
    const struct level *level = &levels[rollup->id];
    int64_t kind = level->width_ms < HOUR_MS ? 0 : level->all_labels ? 1 : 2;
    return kind * 1000 * DAY_MS + level->width_ms;
}

/* Whether it was chosen, or a better one that overlaps it was. */
static bool is_accounted_for(const struct rollup *rollup, const struct selection *selection)
{
    for (size_t i = 0; i < selection->rollup_count; i++) {
        const struct rollup *chosen = &selection->rollups[i];
        if (chosen->span.from_ms < rollup->span.until_ms && rollup->span.from_ms < chosen->span.until_ms &&
            merit(chosen) >= merit(rollup))
            return true;
    }
    return false;
}

START_TEST(any_plan_is_fit_ordered_and_the_best)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    size_t chosen_by_level[LEVEL_COUNT] = {0};
    for (int trial = 0; trial < TRIALS; trial++) {
        SCOPED_ARENA(arena);
        struct fake *fake = fake_create(&arena);
        int64_t near_ms = T0 + draw(random, 32 * DAY_MS);
        draw_rollups(random, fake, &arena, near_ms);
        struct question question = draw_question(random, near_ms);
        struct selection selection = plan(fake, &arena, question);

        for (size_t i = 0; i < selection.rollup_count; i++) {
            const struct rollup *chosen = &selection.rollups[i];
            if (!is_fit(chosen, &question))
                ck_abort_msg("trial %d: one of level %" PRId64 " is not fit", trial, chosen->id);
            if (i > 0 && chosen[-1].span.until_ms > chosen->span.from_ms)
                ck_abort_msg("trial %d: two overlap, or are out of order", trial);
            chosen_by_level[chosen->id]++;
        }
        for (size_t i = 0; i < fake->rollups->len; i++) {
            const struct rollup *rollup = &g_array_index(fake->rollups, struct rollup, i);
            if (is_fit(rollup, &question) && !is_accounted_for(rollup, &selection))
                ck_abort_msg("trial %d: one of level %" PRId64 " was passed over", trial, rollup->id);
        }
    }
    for (unsigned level = 0; level < LEVEL_COUNT; level++)
        ck_assert_msg(chosen_by_level[level] >= 50, "the trials seldom reach level %u", level);
}
END_TEST

/* The range is from minute 0 to minute 240, and one rollup covers a part of it. */
static const struct {
    const char *name;
    int64_t longest_span_ms;
    int from_minute, until_minute;
    const char *want;
} gauge_cases[] = {
    {"gauges with spans need no neighbours", MINUTE_MS, 60, 120, ""},
    {"each gap, with its neighbours", MAX_GAUGE_HOLD_MS, 60, 120, "[-30,75)[90,255)"},
    {"no time twice", MAX_GAUGE_HOLD_MS, 60, 65, "[-30,75)[75,255)"},
    {"an empty gap", MAX_GAUGE_HOLD_MS, 0, 180, "[150,255)"},
};

START_TEST(gauges_are_read_around_the_gaps)
{
    SCOPED_ARENA(arena);
    struct fake *fake = fake_create(&arena);
    struct metric_info metric = {"g", "bytes", AGGREGATION_AVERAGE,
                                 .longest_span_ms = gauge_cases[_i].longest_span_ms};
    struct rollup rollup = {.span = {T0 + gauge_cases[_i].from_minute * MINUTE_MS,
                                     T0 + gauge_cases[_i].until_minute * MINUTE_MS}};
    struct selection selection = {&service, T0, T0 + 4 * HOUR_MS, .rollup_count = 1, .rollups = &rollup};
    ck_assert(plan_gauge_spans(&fake->snapshot, &selection, &metric,
                               gauge_spans_create(&arena, metric.name, metric.aggregation), NULL));
    ck_assert_msg(g_str_equal(fake->scanned->str, gauge_cases[_i].want), "%s: read %s", gauge_cases[_i].name,
                  fake->scanned->str);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("plan");
    tcase_add_loop_test(tests, chooses_the_widest_that_give_the_answer, 0, CASE_COUNT(cases));
    tcase_add_test(tests, a_failed_read_is_not_an_empty_plan);
    tcase_add_test(tests, any_plan_is_fit_ordered_and_the_best);
    tcase_add_loop_test(tests, gauges_are_read_around_the_gaps, 0, CASE_COUNT(gauge_cases));
    Suite *suite = suite_create("plan");
    suite_add_tcase(suite, tests);
    return suite;
}
