#include "compare/outliers/levels.h"

#include <math.h>

#include "unit.h"

enum {
    SLICES = 12,
    TRIALS = 400
};

static double draw_factor(GRand *random, double spread)
{
    double normal = sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * M_PI * g_rand_double(random));
    return exp(spread * normal);
}

struct kind {
    const char *name;
    size_t hosts;
    double spread, burst; /* Each host has one slice that is so many times as high. */
};

/* The first host's last slices are multiplied by `fault`. */
static const struct assessment *test_fleet(struct arena *arena, GRand *random, struct kind kind, double fault,
                                           size_t fault_slices)
{
    static const struct metric_info metric = {.name = "cpu"};
    struct fleet fleet = {.query = &(struct query){.metric = &metric},
                          .members = g_array_set_size(arena_array(arena, sizeof(struct member)), kind.hosts),
                          .slice_count = SLICES,
                          .quantum = 1};
    for (size_t host = 0; host < kind.hosts; host++) {
        struct cell *cells = fleet_member(&fleet, host)->cells;
        double level = 5000 * draw_factor(random, kind.spread);
        for (size_t slice = 0; slice < SLICES; slice++)
            cells[slice] = (struct cell){1, level * draw_factor(random, 0.1), 5000};
        cells[g_rand_int_range(random, 0, SLICES)].value *= kind.burst;
        for (size_t slice = SLICES - fault_slices; host == 0 && slice < SLICES; slice++)
            cells[slice].value *= fault;
    }
    return levels_test(arena, &fleet);
}

static const struct kind kinds[] = {
    {"three", 3, 0.1, 1},   {"a few, unequal", 6, 0.25, 1}, {"very unequal", 12, 0.5, 1},
    {"bursts", 12, 0.1, 4}, {"many", 100, 0.2, 1},
};

START_TEST(natural_differences_are_seldom_outliers)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double alarms = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        SCOPED_ARENA(arena);
        const struct assessment *assessments = test_fleet(&arena, random, kinds[_i], 1, 0);
        bool has_any = false;
        for (size_t host = 0; host < kinds[_i].hosts; host++)
            has_any |= assessments[host].is_outlier;
        alarms += has_any;
    }
    ck_assert_msg(alarms / TRIALS <= 0.05, "%s: %g false alarms", kinds[_i].name, alarms);
}
END_TEST

static const struct {
    struct kind kind;
    double fault;
    size_t slices;
} faults[] = {
    {{"one of three is hot", 3, 0.1, 1}, 4, SLICES},
    {{"one of thirty is hot", 30, 0.1, 1}, 2, SLICES},
    {{"one of a few unequal ones stalls at the end", 6, 0.25, 1}, 0.02, 1},
    {{"one stalls among bursts", 12, 0.1, 4}, 0.02, 3},
};

START_TEST(a_fault_is_found_and_never_called_alike)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double finds = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        SCOPED_ARENA(arena);
        struct assessment first =
            *test_fleet(&arena, random, faults[_i].kind, faults[_i].fault, faults[_i].slices);
        finds += first.is_outlier && (first.deviation > 0) == (faults[_i].fault > 1);
        ck_assert_msg(first.is_outlier || first.doubt != DOUBT_NONE, "%s: called alike",
                      faults[_i].kind.name);
    }
    ck_assert_msg(finds / TRIALS >= 0.95, "%s: found %g", faults[_i].kind.name, finds);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("levels");
    tcase_add_loop_test(tests, natural_differences_are_seldom_outliers, 0, CASE_COUNT(kinds));
    tcase_add_loop_test(tests, a_fault_is_found_and_never_called_alike, 0, CASE_COUNT(faults));
    Suite *suite = suite_create("levels");
    suite_add_tcase(suite, tests);
    return suite;
}
