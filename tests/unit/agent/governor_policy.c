#include "collect/governor_policy.h"

#include <math.h>
#include <string.h>

#include "unit.h"

enum {
    MOST = 300
};

static const struct budget budget = {.allowed = 0.012, .paths_part = 0.15, .switch_cost = 0.0005};

static double uniform(uint64_t *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

static struct share costing(double flat_cost)
{
    return (struct share){
        .flat_cost = flat_cost, .paths_cost = 4 * flat_cost, .importance = 1, .level = LEVEL_FLAT};
}

static void share_out(struct share *shares, size_t count)
{
    struct share *pointers[MOST];
    for (size_t i = 0; i < count; i++)
        pointers[i] = &shares[i];
    policy_share(pointers, count, budget);
}

static double cost_when_on(const struct share *share)
{
    return share->level == LEVEL_PATHS ? share->paths_cost : share->flat_cost;
}

START_TEST(the_cheap_get_paths_the_next_an_exact_count_and_the_rest_turns)
{
    struct share shares[] = {costing(0.2), costing(0.00001), costing(0.00046), costing(0.05)};
    share_out(shares, ARRAY_LEN(shares));
    ck_assert(shares[1].level == LEVEL_PATHS && shares[1].duty == 1);
    ck_assert(shares[2].level == LEVEL_FLAT && shares[2].duty == 1);
    ck_assert(shares[0].level == LEVEL_FLAT && shares[3].level == LEVEL_FLAT);
    ck_assert_double_eq_tol(shares[3].duty / shares[0].duty, 2, 0.05);
}
END_TEST

START_TEST(all_get_paths_if_that_is_affordable)
{
    struct share shares[] = {costing(0.001), costing(0.0005), costing(0.0004)};
    share_out(shares, ARRAY_LEN(shares));
    for (size_t i = 0; i < ARRAY_LEN(shares); i++)
        ck_assert(shares[i].level == LEVEL_PATHS && shares[i].duty == 1);
}
END_TEST

START_TEST(rare_functions_keep_their_paths_and_so_do_those_with_values)
{
    struct share shares[] = {costing(0.01), costing(0.1)};
    shares[0].is_rare = shares[1].needs_paths = true;
    share_out(shares, ARRAY_LEN(shares));
    ck_assert(shares[0].level == LEVEL_PATHS && shares[0].duty == 1);
    ck_assert(shares[1].level == LEVEL_PATHS && shares[1].duty > 0 && shares[1].duty < 0.01);
}
END_TEST

START_TEST(a_debt_is_paid_by_those_that_take_turns)
{
    struct share clear[] = {costing(0.2), costing(0.00001), costing(0.00046)}, owing[3];
    memcpy(owing, clear, sizeof owing);
    share_out(clear, ARRAY_LEN(clear));
    struct budget indebted = budget;
    indebted.owed = budget.allowed / 2;
    policy_share((struct share *[]){&owing[0], &owing[1], &owing[2]}, ARRAY_LEN(owing), indebted);
    ck_assert(owing[1].level == LEVEL_PATHS && owing[1].duty == 1 && owing[2].duty == 1);
    ck_assert_double_eq_tol((clear[0].duty - owing[0].duty) * 0.2, indebted.owed, 0.0001);
}
END_TEST

START_TEST(any_program_spends_the_budget_and_no_more_and_each_function_has_its_turns)
{
    enum {
        TURNS = 20000
    };
    uint64_t random = (uint64_t)_i;
    struct share shares[MOST];
    size_t count = 20 + random_next(&random) % (MOST - 20);
    for (size_t i = 0; i < count; i++)
        shares[i] = costing(i ? pow(10, -6 + 4.5 * uniform(&random)) : 0.3);
    share_out(shares, count);
    share_out(shares, count);

    double spent = 0;
    unsigned turns[MOST] = {0};
    for (unsigned turn = 0; turn < TURNS; turn++) {
        double load = 0;
        for (size_t i = 0; i < count; i++) {
            bool is_exact = shares[i].duty == 1;
            bool is_on = is_exact || policy_takes_turn(&shares[i], budget.allowed, &load, &random);
            turns[i] += is_on;
            spent += is_on ? cost_when_on(&shares[i]) + (is_exact ? 0 : budget.switch_cost) : 0;
        }
    }
    ck_assert_double_le(spent / TURNS, 1.03 * budget.allowed);
    ck_assert_double_ge(spent / TURNS, 0.8 * budget.allowed);
    for (size_t i = 0; i < count; i++)
        ck_assert_double_eq_tol(turns[i], shares[i].duty * TURNS, 2 + 0.03 * turns[i]);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("governor_policy");
    tcase_add_test(cases, the_cheap_get_paths_the_next_an_exact_count_and_the_rest_turns);
    tcase_add_test(cases, all_get_paths_if_that_is_affordable);
    tcase_add_test(cases, rare_functions_keep_their_paths_and_so_do_those_with_values);
    tcase_add_test(cases, a_debt_is_paid_by_those_that_take_turns);
    tcase_add_loop_test(cases, any_program_spends_the_budget_and_no_more_and_each_function_has_its_turns, 0,
                        10);
    Suite *suite = suite_create("governor_policy");
    suite_add_tcase(suite, cases);
    return suite;
}
