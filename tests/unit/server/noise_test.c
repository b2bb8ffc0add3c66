#include "compare/noise.h"

#include <glib.h>
#include <math.h>

#include "unit.h"

/* Critical values from the tables of Student's distribution. */
static const struct {
    double t;
    unsigned freedom;
    double p_value;
} tails[] = {{12.706, 1, 0.05},  {9.925, 2, 0.01},   {5.841, 3, 0.01}, {2.228, 10, 0.05},
             {4.073, 15, 0.001}, {3.646, 30, 0.001}, {0, 7, 1}};

START_TEST(the_tails_are_those_of_the_tables)
{
    ck_assert_double_eq_tol(student_p_value(-tails[_i].t, tails[_i].freedom), tails[_i].p_value,
                            tails[_i].p_value / 500);
}
END_TEST

enum {
    SLICES = 24,
    TRIALS = 4000
};

/* A rate of 100 with noise of 10, each slice keeping so much of the one before. */
static struct rate draw_rate(GRand *random, double memory)
{
    double amounts[SLICES], exposures[SLICES], noise = 0;
    for (int i = -20; i < SLICES; i++) {
        double normal = sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * M_PI * g_rand_double(random));
        noise = memory * noise + sqrt(1 - memory * memory) * normal;
        exposures[MAX(i, 0)] = 1 + (i & 1);
        amounts[MAX(i, 0)] = (100 + 10 * noise) * exposures[MAX(i, 0)];
    }
    return rate_estimate(amounts, exposures, SLICES, true);
}

static const struct {
    double memory, most_alarms;
} drifts[] = {{0, 0.013}, {0.5, 0.03}};

START_TEST(noise_alone_seldom_passes_a_test_at_one_percent)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double alarms = 0, misses = 0, finds = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct rate rates[] = {draw_rate(random, drifts[_i].memory), draw_rate(random, drifts[_i].memory)};
        const struct sampling exact = {0};
        alarms += rates_p_value(rates, &exact) < 0.01;
        misses += rates[CURRENT].value - rates[BASE].value + rates_margin(rates, &exact) < 0;
        rates[CURRENT].value += 30;
        finds += rates_p_value(rates, &exact) < 0.01;
    }
    ck_assert_double_le(alarms / TRIALS, drifts[_i].most_alarms);
    ck_assert_double_eq_tol(misses / TRIALS, 0.05, 0.02);
    ck_assert_double_ge(finds / TRIALS, 0.95);
}
END_TEST

START_TEST(a_few_samples_that_happen_to_be_even_are_no_change)
{
    const double none[] = {0, 0, 0, 0}, one_each[] = {1, 1, 1, 1};
    struct rate rates[] = {rate_estimate(none, one_each, 4, true),
                           rate_estimate(one_each, one_each, 4, true)};
    ck_assert_double_lt(rates_p_value(rates, &(struct sampling){0}), 1e-9);
    ck_assert_double_gt(rates_p_value(rates, &(struct sampling){.quantum = 1, .whole = 100}), 0.01);
    rates[BASE] = rate_estimate(none, one_each, 3, true);
    ck_assert_double_infinite(rates_margin(rates, &(struct sampling){0}));
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("noise");
    tcase_add_loop_test(tests, the_tails_are_those_of_the_tables, 0, CASE_COUNT(tails));
    tcase_add_loop_test(tests, noise_alone_seldom_passes_a_test_at_one_percent, 0, CASE_COUNT(drifts));
    tcase_add_test(tests, a_few_samples_that_happen_to_be_even_are_no_change);
    Suite *suite = suite_create("noise");
    suite_add_tcase(suite, tests);
    return suite;
}
