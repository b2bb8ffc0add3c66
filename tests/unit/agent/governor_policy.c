#include "collect/governor_policy.h"

#include "base/clock.h"
#include "unit.h"

static const struct window second = {SECOND_NS, SECOND_NS, .hook_ps = 4000, .budget_permyriad = 200};

/* How many calls cost this share of that second. */
static uint64_t calls_for(double percent)
{
    return (uint64_t)(percent / 100 * SECOND_NS * 1000 /
                      (double)policy_cost_ns((struct sled_work){1000, 0}, second.hook_ps));
}

#define CALLS(count) .calls = (count), .all_calls = (count)

START_TEST(what_is_affordable_stays)
{
    struct sled_function functions[] = {{CALLS(calls_for(0.7))}, {CALLS(calls_for(0.7))}};
    ck_assert_int_eq(policy_drop(functions, 2, &second), VERDICT_AFFORDABLE);
    ck_assert(!functions[0].is_dropped && !functions[1].is_dropped);
}
END_TEST

START_TEST(the_hottest_and_shortest_go_until_the_rest_fit)
{
    struct sled_function functions[] = {{CALLS(calls_for(0.6)), .mean_ns = 900},
                                        {CALLS(calls_for(20)), .mean_ns = 50},
                                        {CALLS(calls_for(0.6)), .mean_ns = 10}};
    ck_assert_int_eq(policy_drop(functions, 3, &second), VERDICT_DROPPED);
    ck_assert(!functions[0].is_dropped && functions[1].is_dropped && functions[2].is_dropped);
}
END_TEST

START_TEST(rare_and_chosen_functions_stay_at_any_cost)
{
    struct sled_function functions[] = {
        {CALLS(calls_for(50)), .is_pinned = true},
        {.calls = POLICY_SAFE_CALLS_PER_S - 1, .all_calls = 1000000, .slow_steps = 1000000},
        {CALLS(POLICY_SAFE_CALLS - 1)}};
    ck_assert_int_eq(policy_drop(functions, 3, &second), VERDICT_TOO_SOON);
    ck_assert(!functions[0].is_dropped && !functions[1].is_dropped && !functions[2].is_dropped);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("governor_policy");
    tcase_add_test(cases, what_is_affordable_stays);
    tcase_add_test(cases, the_hottest_and_shortest_go_until_the_rest_fit);
    tcase_add_test(cases, rare_and_chosen_functions_stay_at_any_cost);
    Suite *suite = suite_create("governor_policy");
    suite_add_tcase(suite, cases);
    return suite;
}
