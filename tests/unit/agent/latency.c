#include "record/latency.h"

#include <math.h>

#include "unit.h"

#define BUCKETS 496

/* As schema/upload.proto words it. */
static uint64_t bucket_start(uint32_t bucket)
{
    return bucket < 8 ? bucket : (uint64_t)(8 + bucket % 8) << (bucket / 8 - 1);
}

START_TEST(buckets_are_those_of_the_schema)
{
    for (uint32_t bucket = 1; bucket < BUCKETS; bucket++) {
        ck_assert_uint_eq(latency_bucket(bucket_start(bucket)), bucket);
        ck_assert_uint_eq(latency_bucket(bucket_start(bucket) - 1), bucket - 1);
    }
    ck_assert_uint_eq(latency_bucket(UINT64_MAX), BUCKETS - 1);
}
END_TEST

START_TEST(each_call_is_timed_with_the_stated_probability)
{
    enum {
        DRAWS = 200000
    };
    uint64_t random = 1;
    double calls = 0, next_ones = 0, probability = ldexp(1, -_i);
    for (unsigned i = 0; i < DRAWS; i++) {
        uint32_t countdown = latency_draw_countdown((unsigned)_i, &random);
        calls += countdown;
        next_ones += countdown == 1;
    }
    ck_assert_double_eq_tol(DRAWS / calls, probability, probability / 100);
    ck_assert_double_eq_tol(next_ones / DRAWS, probability, probability / 4);
}
END_TEST

static const struct {
    const char *name;
    uint32_t timed, mean_ns;
    unsigned shift;
} shifts[] = {
    {"a path's first calls", 3, 20, 0},
    {"a busy, fast path", 100000, 20, LATENCY_MAX_SHIFT},
    {"a busy, slow path", 100000, 70000, 0},
    {"one in between", 100000, 20000, 2},
};

START_TEST(timing_thins_out_only_where_it_would_cost)
{
    struct latency latency = {.timed = shifts[_i].timed, .mean_ns = shifts[_i].mean_ns};
    ck_assert_msg(latency_choose_shift(&latency) == shifts[_i].shift, "%s", shifts[_i].name);
}
END_TEST

static void add_weight(void *weights, uint32_t bucket, uint64_t weight)
{
    ((uint64_t *)weights)[bucket] += weight;
}

START_TEST(draining_takes_each_weight_once)
{
    memory_budget_set(MIB);
    struct arena *arena = arena_create(&(struct pool){0});
    struct latency latency = {.timed = 0};
    uint64_t weights[BUCKETS] = {0};
    for (unsigned round = 0; round < 2; round++) {
        for (uint32_t bucket = 0; bucket < BUCKETS; bucket++)
            ck_assert(latency_add(&latency, arena, bucket_start(bucket), bucket % 5));
        for (struct latency_block *block = latency.blocks; block; block = block->next)
            latency_drain(block, add_weight, weights);
    }
    for (uint32_t bucket = 0; bucket < BUCKETS; bucket++)
        ck_assert_uint_eq(weights[bucket], 2U << bucket % 5);
    ck_assert_uint_eq(latency.max_ns, bucket_start(BUCKETS - 1));
    arena_destroy(arena);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("latency");
    tcase_add_test(cases, buckets_are_those_of_the_schema);
    tcase_add_loop_test(cases, each_call_is_timed_with_the_stated_probability, 0, LATENCY_MAX_SHIFT + 1);
    tcase_add_loop_test(cases, timing_thins_out_only_where_it_would_cost, 0, CASE_COUNT(shifts));
    tcase_add_test(cases, draining_takes_each_weight_once);
    Suite *suite = suite_create("latency");
    suite_add_tcase(suite, cases);
    return suite;
}
