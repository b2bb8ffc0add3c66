/* Which function a comparison blames, for programs whose paths cost what a table says. */
#include "compare/ranking.h"
#include "profile/builder.h"
#include "unit.h"

#define START_MS INT64_C(1700006400000)
#define INTERVAL_MS (10 * SECOND_MS)
#define INTERVALS 20
#define REQUESTS 3000
#define SAMPLE_MS 10
#define NOISE 0.05
#define SEEDS 40

/* For each request: a path's calls, and its own CPU time. A path with no calls is only sampled. */
struct path_cost {
    const char *stack;
    double calls[SIDES], ms[SIDES];
};

static struct arena arena;

static void clear(void)
{
    arena_clear(&arena);
}

static struct profile upload(GRand *dice, const GArray *program, enum side side, int number)
{
    struct builder *builder = builder_create(&arena);
    uint32_t series = builder_series(builder, (struct labels){0}),
             cpu = builder_metric(builder, &(struct metric){.name = "cpu", .unit = "ns"}),
             calls = builder_metric(builder, &(struct metric){.name = "calls", .unit = "count"});
    struct profile profile = {.start_ms = START_MS + number * INTERVAL_MS,
                              .duration_ns = INTERVAL_MS * NS_PER_MS};
    for (size_t i = 0; i < program->len; i++) {
        struct path_cost cost = g_array_index(program, struct path_cost, i);
        uint32_t path = 0;
        for (char *rest = arena_text(&arena, cost.stack); rest;) {
            const char *name = strsep(&rest, ";");
            struct frame frame = {.kind = rest || cost.calls[side] ? FRAME_COUNTED : FRAME_CODE,
                                  .symbol = builder_text(builder, name, strlen(name))};
            path = builder_path(builder, path, builder_frame(builder, &frame));
        }
        uint64_t samples =
            lround(REQUESTS * cost.ms[side] / SAMPLE_MS * g_rand_double_range(dice, 1 - NOISE, 1 + NOISE));
        profile.health[HEALTH_CPU_SAMPLES] += samples;
        builder_add(builder, series, cpu, path, (amount)samples * SAMPLE_MS * NS_PER_MS);
        builder_add(builder, series, calls, path, lround(REQUESTS * cost.calls[side]));
    }
    ck_assert(builder_finish(builder, &profile, NULL));
    ((struct stacks *)profile.stacks)->id = number + 1;
    return profile;
}

/* The significant findings, each as FUNCTION or FUNCTION<ORIGIN, with spaces between. */
static const char *blame(const GArray *program, int seed)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(seed);
    struct profile uploads[SIDES][INTERVALS];
    struct slices slices[SIDES];
    for (enum side side = BASE; side < SIDES; side++) {
        slices[side] = slices_create(&arena, 1, 2, INTERVAL_MS + 1);
        for (int i = 0; i < INTERVALS; i++) {
            uploads[side][i] = upload(dice, program, side, (int)side * INTERVALS + i);
            slices_add_profile(&slices[side], &uploads[side][i]);
        }
    }
    struct merge *merge = merge_create(&arena, frames_create(&arena, NULL), NO_FUNCTION, "cpu");
    struct comparison *comparison = comparison_create(merge, slices, BASIS_PROCESS_SECOND, false);
    for (enum side side = BASE; side < SIDES; side++) {
        comparison->reading = side;
        for (int i = 0; i < INTERVALS; i++)
            comparison_add_profile(comparison, &uploads[side][i]);
    }
    comparison_finish(comparison, "ns");
    struct changes changes = changes_find(comparison);
    const GArray *findings = ranking_list(&changes);

    GString *text = arena_string(&arena);
    for (size_t i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        if (!finding->is_significant)
            continue;
        g_string_append_printf(text, " %s", function_name(merge->functions, finding->change->function));
        if (finding->origin != finding->change)
            g_string_append_printf(text, "<%s", function_name(merge->functions, finding->origin->function));
    }
    return g_strchug(text->str);
}

static const struct path_cost shop[] = {
    {"handle", {1, 1}, {1, 1}},
    {"handle;parse", {1, 1}, {3, 3}},
    {"handle;parse;malloc", {0, 0}, {1, 1}},
    {"handle;price", {1, 1}, {1, 1}},
    {"handle;price;tax", {4, 4}, {2, 2}},
    {"handle;price;escape", {10, 10}, {2, 2}},
    {"handle;render", {1, 1}, {3, 3}},
    {"handle;render;malloc", {0, 0}, {1, 1}},
    {"handle;render;escape", {10, 10}, {2, 2}},
};

static const struct {
    const char *name, *want;
    struct path_cost added[4]; /* To the shop's. */
} shop_cases[] = {
    {"nothing changes", "", {{0}}},
    {"a function's own code", "parse", {{"handle;parse", {0, 0}, {0, 5}}}},
    {"a shared function, under one caller",
     "render escape<render",
     {{"handle;render;escape", {0, 0}, {0, 5}}}},
    {"a shared function, under all",
     "escape",
     {{"handle;render;escape", {0, 0}, {0, 3}}, {"handle;price;escape", {0, 0}, {0, 3}}}},
    {"more calls from one caller",
     "escape put<escape",
     {{"handle;render;escape", {0, 20}, {0, 4}},
      {"handle;render;escape;put", {100, 300}, {3, 9}},
      {"handle;price;escape;put", {10, 10}, {0.3, 0.3}}}},
    {"the allocator, under one caller", "render malloc<render", {{"handle;render;malloc", {0, 0}, {0, 3}}}},
    {"the allocator, under all",
     "malloc",
     {{"handle;render;malloc", {0, 0}, {0, 2}}, {"handle;parse;malloc", {0, 0}, {0, 2}}}},
    {"a new call", "parse copy<parse", {{"handle;parse;copy", {0, 1}, {0, 4}}}},
    {"a new call, in a caller that has barely changed",
     "copy<render",
     {{"handle;render;copy", {0, 1}, {0, 3}}, {"handle;render;layout", {1, 1}, {50, 50}}}},
    {"a leaf that is not counted", "inflate", {{"handle;parse;inflate", {0, 0}, {1, 30}}}},
    {"one under each callee",
     "render tax parse",
     {{"handle;parse", {0, 0}, {0, 6}},
      {"handle;price;tax", {0, 0}, {0, 7}},
      {"handle;render", {0, 0}, {0, 9}}}},
};

START_TEST(blames_the_function_where_a_change_comes_from)
{
    GArray *program = g_array_append_vals(arena_array(&arena, sizeof *shop), shop, G_N_ELEMENTS(shop));
    for (const struct path_cost *cost = shop_cases[_i].added; cost->stack; cost++)
        g_array_append_vals(program, cost, 1);
    const char *got = blame(program, _i);
    ck_assert_msg(strcmp(got, shop_cases[_i].want) == 0, "%s: got \"%s\"", shop_cases[_i].name, got);
}
END_TEST

/* A tree of functions f0, f1 and so on, each with one caller, whose costs do not change. */
static GArray *random_program(GRand *dice)
{
    GArray *program = arena_array(&arena, sizeof(struct path_cost));
    for (int number = 0, count = g_rand_int_range(dice, 5, 30); number < count; number++) {
        const char *caller =
            number ? g_array_index(program, struct path_cost, g_rand_int_range(dice, 0, number)).stack
                   : "main";
        double calls = g_rand_int_range(dice, 1, 20), ms = g_rand_double_range(dice, 1, 4);
        struct path_cost cost = {arena_printf(&arena, "%s;f%d", caller, number), {calls, calls}, {ms, ms}};
        g_array_append_val(program, cost);
    }
    return program;
}

START_TEST(one_function_that_gets_slower_or_faster_is_the_only_one_named)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(_i);
    GArray *program = random_program(dice);
    ck_assert_str_eq(blame(program, _i), "");

    int cause = g_rand_int_range(dice, 0, (int)program->len);
    g_array_index(program, struct path_cost, cause).ms[_i % SIDES] *= g_rand_double_range(dice, 3, 30);
    ck_assert_str_eq(blame(program, _i), arena_printf(&arena, "f%d", cause));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("blame");
    TCase *tests = tcase_create("blame");
    tcase_add_checked_fixture(tests, NULL, clear);
    tcase_add_loop_test(tests, blames_the_function_where_a_change_comes_from, 0, CASE_COUNT(shop_cases));
    tcase_add_loop_test(tests, one_function_that_gets_slower_or_faster_is_the_only_one_named, 0, SEEDS);
    suite_add_tcase(suite, tests);
    return suite;
}
