#include "collect/governor_policy.h"

#include <math.h>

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
    struct governed_function functions[] = {{CALLS(calls_for(0.7))}, {CALLS(calls_for(0.7))}};
    ck_assert_int_eq(policy_drop(functions, 2, &second), VERDICT_AFFORDABLE);
    ck_assert(!functions[0].is_dropped && !functions[1].is_dropped);
}
END_TEST

START_TEST(the_hottest_and_shortest_go_until_the_rest_fit)
{
    struct governed_function functions[] = {{CALLS(calls_for(0.6)), .mean_ns = 900},
                                            {CALLS(calls_for(20)), .mean_ns = 50},
                                            {CALLS(calls_for(0.6)), .mean_ns = 10}};
    ck_assert_int_eq(policy_drop(functions, 3, &second), VERDICT_DROPPED);
    ck_assert(!functions[0].is_dropped && functions[1].is_dropped && functions[2].is_dropped);
}
END_TEST

START_TEST(rare_and_pinned_functions_stay_at_any_cost)
{
    struct governed_function functions[] = {
        {CALLS(calls_for(50)), .is_pinned = true},
        {.calls = POLICY_SAFE_CALLS_PER_S - 1, .all_calls = 1000000, .slow_steps = 1000000},
        {CALLS(POLICY_SAFE_CALLS - 1)}};
    ck_assert_int_eq(policy_drop(functions, 3, &second), VERDICT_TOO_SOON);
    ck_assert(!functions[0].is_dropped && !functions[1].is_dropped && !functions[2].is_dropped);
}
END_TEST

enum {
    FUNCTIONS = 40,
    SEEDS = 200,
};

static uint64_t cost_of(uint64_t calls)
{
    return policy_cost_ns((struct sled_work){calls, 0}, second.hook_ps);
}

/* From 1 to 2^bits, as likely in any doubling as in any other. */
static uint64_t draw(uint64_t *random, unsigned bits)
{
    uint64_t least = (uint64_t)1 << random_next(random) % bits;
    return least + random_next(random) % least;
}

static void check_one_decision(uint64_t seed)
{
    struct governed_function functions[FUNCTIONS];
    struct window window = second;
    uint64_t random = seed, before_ns = 0, after_ns = 0;
    for (struct governed_function *function = functions; function < functions + FUNCTIONS; function++) {
        uint64_t calls = draw(&random, 14 + seed % 10);
        *function = (struct governed_function){CALLS(calls), .mean_ns = (uint32_t)draw(&random, 16)};
        function->is_pinned = random_next(&random) % 20 == 0;
        before_ns += cost_of(calls);
    }
    window.cpu_ns += before_ns;
    enum verdict verdict = policy_drop(functions, FUNCTIONS, &window);

    double most_kept = 0, least_dropped = INFINITY;
    uint64_t last_dropped_ns = 0;
    for (const struct governed_function *function = functions; function < functions + FUNCTIONS; function++) {
        bool is_safe = function->is_pinned || function->calls < POLICY_SAFE_CALLS;
        double rank = (double)cost_of(function->calls) / function->mean_ns;
        ck_assert_msg(!(is_safe && function->is_dropped), "seed %lu", seed);
        if (!function->is_dropped) {
            after_ns += cost_of(function->calls);
            most_kept = is_safe ? most_kept : MAX(most_kept, rank);
        } else if (rank < least_dropped) {
            least_dropped = rank;
            last_dropped_ns = cost_of(function->calls);
        }
    }
    /* Of a budget of 2%, 1.5% may be used, and a cut aims at 1%. */
    ck_assert_msg((verdict == VERDICT_AFFORDABLE) == (before_ns <= 15 * MILLISECOND_NS), "seed %lu", seed);
    ck_assert_msg((verdict == VERDICT_DROPPED) == (after_ns < before_ns), "seed %lu", seed);
    if (verdict != VERDICT_DROPPED)
        return;
    ck_assert_msg(least_dropped >= most_kept, "seed %lu: out of order", seed);
    ck_assert_msg(after_ns <= 10 * MILLISECOND_NS || most_kept == 0, "seed %lu: too few dropped", seed);
    ck_assert_msg(after_ns + last_dropped_ns > 10 * MILLISECOND_NS, "seed %lu: too many dropped", seed);
}

START_TEST(a_decision_drops_just_enough_in_order)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++)
        check_one_decision(seed);
}
END_TEST

/* A program that keeps one core busy, and calls each function at a steady rate. */
static struct simulation {
    struct governed_function functions[FUNCTIONS];
    uint64_t calls_per_s[FUNCTIONS], unread_calls[FUNCTIONS];
    bool is_patched[FUNCTIONS];
    struct policy policy;
    struct clocks now;
    uint64_t counting_ns, walk_ns;
    uint32_t budget_permyriad;
    unsigned walks;
} program;

static struct clocks read_clocks(struct policy *policy)
{
    (void)policy;
    return program.now;
}

static void count_calls(struct policy *policy)
{
    (void)policy;
    program.walks++;
    program.now.time_ns += program.walk_ns;
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        program.functions[i].calls += program.unread_calls[i];
        program.functions[i].all_calls += program.unread_calls[i];
        program.unread_calls[i] = 0;
    }
}

static void apply(struct policy *policy)
{
    for (unsigned i = 0; i < FUNCTIONS; i++)
        program.is_patched[i] = !policy->functions[i].is_dropped;
}

static void start_program(void)
{
    program = (struct simulation){
        .policy = {program.functions, FUNCTIONS, .read_clocks = read_clocks, count_calls, apply},
        .budget_permyriad = second.budget_permyriad,
    };
    apply(&program.policy);
    policy_begin(&program.policy);
}

static void run_to_next_check(void)
{
    uint64_t elapsed_ns = clock_advance(&program.now.time_ns, program.policy.due_ns);
    program.now.cpu_ns += elapsed_ns;
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        uint64_t calls = program.is_patched[i] ? program.calls_per_s[i] * elapsed_ns / SECOND_NS : 0;
        program.unread_calls[i] += calls;
        program.policy.recent.calls += calls;
        program.counting_ns += cost_of(calls);
        program.now.cpu_ns += cost_of(calls);
    }
    policy_check(&program.policy, SECOND_NS, program.budget_permyriad, second.hook_ps);
}

static void run_for_s(uint64_t time_s)
{
    for (uint64_t end_ns = program.now.time_ns + time_s * SECOND_NS; program.now.time_ns < end_ns;)
        run_to_next_check();
}

/* Until the first function is patched, or is not. Returns how many milliseconds that took. */
static uint64_t run_until_patched_is(bool is_patched)
{
    uint64_t start_ns = program.now.time_ns;
    while (*program.is_patched != is_patched && program.now.time_ns < start_ns + 1000 * SECOND_NS)
        run_to_next_check();
    return (program.now.time_ns - start_ns) / MILLISECOND_NS;
}

START_TEST(any_program_keeps_to_the_budget_and_counts_its_rare_functions_throughout)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        uint64_t random = seed;
        start_program();
        for (unsigned phase = 0; phase < 3; phase++) {
            program.calls_per_s[0] = POLICY_SAFE_CALLS_PER_S - 1;
            for (unsigned i = 1; i < FUNCTIONS; i++) {
                program.calls_per_s[i] = draw(&random, 23);
                program.functions[i].mean_ns = (uint32_t)draw(&random, 16);
            }
            run_for_s(100);
        }
        ck_assert_msg(program.counting_ns <= program.now.time_ns / 50, "seed %lu: %.2f%%", seed,
                      100.0 * (double)program.counting_ns / (double)program.now.time_ns);
        ck_assert_msg(program.functions[0].drop_count == 0, "seed %lu", seed);
    }
}
END_TEST

START_TEST(an_affordable_program_never_has_its_tries_walked)
{
    start_program();
    program.calls_per_s[0] = calls_for(1.4);
    run_for_s(100);
    ck_assert_uint_eq(program.walks, 0);
}
END_TEST

START_TEST(a_hot_function_is_dropped_at_once_and_retried_ever_more_rarely)
{
    static const uint64_t least_waits_s[] = {2, 4, 8, 16, 32, 64, 64, 64};
    start_program();
    program.calls_per_s[0] = calls_for(50);
    for (unsigned i = 0; i < ARRAY_LEN(least_waits_s); i++) {
        ck_assert_uint_le(run_until_patched_is(false), 10);
        /* A round may have just begun or be about to end, and ends at the first check after it is due. */
        uint64_t waited_ms = run_until_patched_is(true);
        ck_assert_uint_ge(waited_ms, (least_waits_s[i] - 1) * 1000);
        ck_assert_uint_le(waited_ms, 2 * least_waits_s[i] * 1250);
    }
}
END_TEST

START_TEST(a_function_that_was_hot_only_at_the_start_comes_back_and_stays)
{
    start_program();
    program.calls_per_s[0] = calls_for(50);
    run_until_patched_is(false);
    program.calls_per_s[0] = calls_for(1);
    run_for_s(100);
    ck_assert(program.is_patched[0]);
    ck_assert_uint_eq(program.functions[0].drop_count, 1);
}
END_TEST

START_TEST(a_long_quiet_time_does_not_hide_a_function_that_turns_hot)
{
    start_program();
    run_for_s(1000);
    program.calls_per_s[0] = calls_for(5);
    ck_assert_uint_le(run_until_patched_is(false), 1500);
}
END_TEST

START_TEST(without_a_budget_everything_comes_back_within_a_round_and_stays)
{
    start_program();
    program.calls_per_s[0] = calls_for(50);
    run_for_s(200);
    run_until_patched_is(false);
    program.budget_permyriad = 0;
    ck_assert_uint_le(run_until_patched_is(true), 1250);
    unsigned walks = program.walks;
    run_for_s(100);
    ck_assert(program.is_patched[0]);
    ck_assert_uint_eq(program.walks, walks);
}
END_TEST

START_TEST(walks_that_find_nothing_to_drop_take_little_of_the_time)
{
    start_program();
    program.functions[0].is_pinned = true;
    program.calls_per_s[0] = calls_for(50);
    program.walk_ns = 20 * MILLISECOND_NS;
    run_for_s(1000);
    ck_assert(program.is_patched[0]);
    ck_assert_uint_gt(program.walks, 0);
    ck_assert_uint_le(program.walks * program.walk_ns, program.now.time_ns / 400);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("governor_policy");
    tcase_add_test(cases, what_is_affordable_stays);
    tcase_add_test(cases, the_hottest_and_shortest_go_until_the_rest_fit);
    tcase_add_test(cases, rare_and_pinned_functions_stay_at_any_cost);
    tcase_add_test(cases, a_decision_drops_just_enough_in_order);
    tcase_add_test(cases, any_program_keeps_to_the_budget_and_counts_its_rare_functions_throughout);
    tcase_add_test(cases, an_affordable_program_never_has_its_tries_walked);
    tcase_add_test(cases, a_hot_function_is_dropped_at_once_and_retried_ever_more_rarely);
    tcase_add_test(cases, a_function_that_was_hot_only_at_the_start_comes_back_and_stays);
    tcase_add_test(cases, a_long_quiet_time_does_not_hide_a_function_that_turns_hot);
    tcase_add_test(cases, without_a_budget_everything_comes_back_within_a_round_and_stays);
    tcase_add_test(cases, walks_that_find_nothing_to_drop_take_little_of_the_time);
    Suite *suite = suite_create("governor_policy");
    suite_add_tcase(suite, cases);
    return suite;
}
