#include "heap/meter.h"

#include <math.h>

#include "base/clock.h"
#include "unit.h"

static uint64_t weigh(struct meter *meter, size_t size, uint64_t *random)
{
    return meter_pass(meter, size) ? 0 : meter_weigh(meter, size, random);
}

/* Each pair takes turns, in a rhythm that divides the period or not. */
static const size_t pairs[][2] = {
    {64, 64}, {1 * KIB, 3 * KIB}, {24, 1000}, {100 * KIB, 300 * KIB}, {8, 2 * MIB}};

START_TEST(every_site_gets_its_share_and_the_total_is_right_to_a_period)
{
    const uint64_t periods = 2000;
    struct meter meter = {0};
    uint64_t random = (uint64_t)_i, truth[2] = {0}, estimate[2] = {0};
    while (truth[0] + truth[1] < periods * METER_USUAL_PERIOD_BYTES) {
        for (unsigned site = 0; site < 2; site++) {
            truth[site] += pairs[_i][site];
            estimate[site] += weigh(&meter, pairs[_i][site], &random);
        }
    }
    const double period = METER_USUAL_PERIOD_BYTES;
    ck_assert_double_eq_tol(estimate[0] + estimate[1], truth[0] + truth[1], period);
    ck_assert_double_eq_tol(estimate[0], truth[0], period + 4 * sqrt((double)truth[0] * period));
}
END_TEST

START_TEST(the_period_follows_the_rate_and_the_live_samples)
{
    struct meter meter = {.period_bytes = METER_USUAL_PERIOD_BYTES};
    uint64_t now_ns = 0;
    /* 4 MiB a millisecond. */
    for (unsigned sample = 0; sample < 1000; sample++)
        meter_pace(&meter, now_ns += meter.period_bytes * MILLISECOND_NS / (4 * MIB), 0);
    ck_assert_uint_eq(meter.period_bytes, 4 * MIB);
    meter_pace(&meter, now_ns += 10 * SECOND_NS, 0);
    ck_assert_uint_eq(meter.period_bytes, METER_USUAL_PERIOD_BYTES);
    meter_pace(&meter, now_ns + 10 * SECOND_NS, 10000);
    ck_assert_uint_eq(meter.period_bytes, 4 * METER_USUAL_PERIOD_BYTES);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("meter");
    tcase_add_loop_test(cases, every_site_gets_its_share_and_the_total_is_right_to_a_period, 0,
                        CASE_COUNT(pairs));
    tcase_add_test(cases, the_period_follows_the_rate_and_the_live_samples);
    Suite *suite = suite_create("meter");
    suite_add_tcase(suite, cases);
    return suite;
}
