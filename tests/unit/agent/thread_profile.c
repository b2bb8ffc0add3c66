#include "collect/thread_profile.h"

#include "unit.h"

#define BLOCK_BYTES 100

static bool is_out_of_memory;

void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes);

void *__wrap_malloc(size_t bytes)
{
    return is_out_of_memory ? NULL : __real_malloc(bytes);
}

static NOINLINE void sample_an_allocation(struct host_thread *thread)
{
    struct allocation block = {.size = BLOCK_BYTES, .bytes = BLOCK_BYTES, .objects = 1};
    ck_assert(
        sampler_take_allocation(&thread->sampler, (uintptr_t)__builtin_return_address(0), NULL, 0, block));
}

static const struct {
    const char *name;
    void (*read)(struct host_thread *thread, struct batch *batch);
    uint64_t kept, lost;
} shortages[] = {
    {"samples that can wait", thread_profile_read_queue, 2, 0},
    {"samples that cannot", thread_profile_empty_queue, 1, 1},
};

START_TEST(a_shortage_of_memory_loses_no_allocation_uncounted)
{
    memory_budget_set(64 * MIB);
    walk_init();
    struct host_thread *thread = host_thread_create();
    struct batch *batch = batch_create(MIB);

    sample_an_allocation(thread);
    is_out_of_memory = true;
    shortages[_i].read(thread, batch);
    is_out_of_memory = false;
    sample_an_allocation(thread);
    thread_profile_read_queue(thread, batch);
    thread_profile_flush(thread, batch, SERIES_OTHER, 0, 0);

    uint64_t bytes = 0;
    TABLE_EACH (struct batch_amount, amount, &batch->amounts) {
        if (batch_key_metric(amount->key) == METRIC_ALLOC_SPACE)
            bytes += amount->sum.value;
        ck_assert(shortages[_i].lost || batch_key_path(amount->key) >= PATH_FIRST_FREE);
    }
    ck_assert_msg(bytes == shortages[_i].kept * BLOCK_BYTES, "%s: %zu bytes", shortages[_i].name, bytes);
    ck_assert_uint_eq(batch->health.lost_values, shortages[_i].lost);
    thread_profile_destroy(thread);
    host_thread_destroy(thread);
    batch_destroy(batch);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("thread_profile");
    tcase_add_loop_test(cases, a_shortage_of_memory_loses_no_allocation_uncounted, 0, CASE_COUNT(shortages));
    Suite *suite = suite_create("thread_profile");
    suite_add_tcase(suite, cases);
    return suite;
}
