#include "collect/missed_calls.h"

#include <math.h>

#include "unit.h"

#define TURN_NS 30e6

static double uniform(uint64_t *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

/* Each gives the calls in one turn. */

static double steady(unsigned turn, uint64_t *random)
{
    (void)turn;
    return 1e5 * (0.8 + 0.4 * uniform(random));
}

static double rising(unsigned turn, uint64_t *random)
{
    return steady(turn, random) * (1 + turn / 100.0);
}

static double in_phases(unsigned turn, uint64_t *random)
{
    return steady(turn, random) * (turn % 70 < 25 ? 1 : 0.05);
}

static double in_spikes(unsigned turn, uint64_t *random)
{
    return uniform(random) < 0.2 ? steady(turn, random) : 0;
}

static double (*const programs[])(unsigned, uint64_t *) = {steady, rising, in_phases, in_spikes};

START_TEST(estimates_have_no_bias_and_their_intervals_hold_the_truth)
{
    enum {
        RUNS = 400,
        TURNS = 1000
    };
    uint64_t random = 1;
    double ratios = 0;
    unsigned held = 0;
    for (unsigned run = 0; run < RUNS; run++) {
        struct missed_calls missed = {0};
        double truth = 0, gap_ns = 0;
        for (unsigned turn = 0, next = (unsigned)(uniform(&random) * 15); turn < TURNS; turn++) {
            double calls = programs[_i](turn, &random);
            if (turn < next) {
                truth += calls;
                gap_ns += TURN_NS;
                continue;
            }
            missed_calls_add_burst(&missed, (struct burst){(uint64_t)calls, TURN_NS, gap_ns, 0});
            gap_ns = 0;
            next = turn + 10 + (unsigned)(uniform(&random) * 11);
        }
        missed_calls_add_gap(&missed, gap_ns);
        struct estimate estimate = missed_calls_take(&missed, UINT64_MAX);
        ratios += (double)estimate.value / truth;
        held += fabs((double)estimate.value - truth) <= 1.96 * sqrt(estimate.variance);
    }
    ck_assert_double_eq_tol(ratios / RUNS, 1, 0.03);
    ck_assert_uint_ge(held, RUNS * 93 / 100);
}
END_TEST

START_TEST(the_time_that_counting_took_is_left_out_of_the_rate)
{
    struct missed_calls missed = {0};
    missed_calls_add_burst(&missed,
                           (struct burst){.calls = 1000, .length_ns = 1250, .gap_ns = 5000, .cost_ns = 250});
    ck_assert_uint_eq(missed_calls_take(&missed, UINT64_MAX).value, 5000);
}
END_TEST

START_TEST(nodes_take_shares_by_their_calls)
{
    struct missed_calls missed = {.calls = 900, .variance = 90, .counted = 30};
    struct estimate first = missed_calls_take(&missed, 10), second = missed_calls_take(&missed, 20);
    ck_assert(first.value == 300 && second.value == 600);
    ck_assert_double_eq_tol(first.variance + second.variance, 90, 1e-9);
    ck_assert_uint_eq(missed_calls_take(&missed, UINT64_MAX).value, 0);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("missed_calls");
    tcase_add_loop_test(cases, estimates_have_no_bias_and_their_intervals_hold_the_truth, 0,
                        ARRAY_LEN(programs));
    tcase_add_test(cases, the_time_that_counting_took_is_left_out_of_the_rate);
    tcase_add_test(cases, nodes_take_shares_by_their_calls);
    Suite *suite = suite_create("missed_calls");
    suite_add_tcase(suite, cases);
    return suite;
}
