#include "sources/heap/byte_sampler.h"

#include <math.h>

#include "base/clock.h"
#include "unit.h"

/* Each test has a process of its own, and so a fresh sampling period. */
static struct byte_sampler sampler;
static struct heap_load load = {.now_ns = SECOND_NS};
static uint64_t random_state, samples;

static uint64_t weigh(unsigned stratum, size_t size)
{
    uint64_t weight = byte_sampler_pass(&sampler, stratum, size)
                          ? 0
                          : byte_sampler_weigh(&sampler, stratum, size, &load, &random_state);
    samples += weight > 0;
    return weight;
}

/* At 4 MiB a millisecond. */
static void churn(uint64_t time_ms)
{
    for (uint64_t block = 0; block < time_ms * 64; block++, load.now_ns += MILLISECOND_NS / 64)
        weigh(0, 64 * KIB);
}

/* Each pair takes turns in one stratum, in a rhythm that divides the period or not. */
static const size_t pairs[][2] = {
    {64, 64}, {1 * KIB, 3 * KIB}, {24, 1000}, {100 * KIB, 300 * KIB}, {8, 2 * MIB}};

START_TEST(every_site_gets_its_share_and_the_total_is_right_to_a_few_periods)
{
    uint64_t truth[2] = {0}, estimate[2] = {0};
    for (; truth[0] + truth[1] < 2000 * PERIOD_USUAL_BYTES; load.now_ns += pairs[_i][1] * 4) {
        for (unsigned site = 0; site < 2; site++) {
            truth[site] += pairs[_i][site];
            estimate[site] += weigh(0, pairs[_i][site]);
        }
    }
    const double period = PERIOD_USUAL_BYTES;
    ck_assert_double_eq_tol(estimate[0] + estimate[1], truth[0] + truth[1], 8 * period);
    ck_assert_double_eq_tol(estimate[0], truth[0], period + 4 * sqrt((double)truth[0] * period));
}
END_TEST

START_TEST(weights_are_unbiased_while_the_period_jumps_and_stretches_are_cut_short)
{
    static const size_t sizes[] = {24, 200, 3000, 70 * KIB};
    double truth[ARRAY_LEN(sizes)] = {0}, sum[ARRAY_LEN(sizes)] = {0}, squares[ARRAY_LEN(sizes)] = {0};
    for (unsigned i = 0; i < 2000000; i++) {
        load.now_ns += SECOND_NS;
        load.live_samples = i / 7 % 9 * 256;
        unsigned site = i % 101 ? i % 3 : 3;
        double error = (double)weigh(0, sizes[site]) - (double)sizes[site];
        truth[site] += (double)sizes[site];
        sum[site] += error;
        squares[site] += error * error;
        if (i % 37 == 0)
            byte_sampler_restart(&sampler);
    }
    for (unsigned site = 0; site < ARRAY_LEN(sizes); site++)
        ck_assert_double_le(fabs(sum[site]), MIN(4 * sqrt(squares[site]), 0.03 * truth[site]));
}
END_TEST

START_TEST(a_busy_thread_is_held_to_its_rate_and_the_period_comes_back_down)
{
    churn(1000);
    ck_assert_uint_lt(samples, 3500);
    samples = 0;
    churn(1000);
    ck_assert_double_eq_tol(samples, 1000, 100);

    load.now_ns += 60 * SECOND_NS;
    ck_assert_uint_eq(byte_sampler_period(&sampler.rate, 0, &load), PERIOD_SHORTEST_BYTES);
    load.live_samples = 10000;
    ck_assert_uint_eq(byte_sampler_period(&(struct thread_rate){0}, 0, &load), 4 * PERIOD_USUAL_BYTES);
}
END_TEST

START_TEST(a_quiet_site_is_measured_well_beside_a_busy_one)
{
    uint64_t estimate = 0;
    for (unsigned i = 0; i < 1000; i++) {
        churn(1);
        estimate += weigh(1, 100);
    }
    ck_assert_double_eq_tol(estimate, 100000, 1000);
}
END_TEST

START_TEST(a_full_queue_gets_few_more_samples)
{
    load.queue_eighths = 5;
    for (unsigned i = 0; i < 10000; i++)
        weigh(0, 100);
    ck_assert_uint_lt(samples, 20);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("byte_sampler");
    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, every_site_gets_its_share_and_the_total_is_right_to_a_few_periods, 0,
                        CASE_COUNT(pairs));
    tcase_add_test(cases, weights_are_unbiased_while_the_period_jumps_and_stretches_are_cut_short);
    tcase_add_test(cases, a_busy_thread_is_held_to_its_rate_and_the_period_comes_back_down);
    tcase_add_test(cases, a_quiet_site_is_measured_well_beside_a_busy_one);
    tcase_add_test(cases, a_full_queue_gets_few_more_samples);
    Suite *suite = suite_create("byte_sampler");
    suite_add_tcase(suite, cases);
    return suite;
}
