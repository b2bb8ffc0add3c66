#include "collect/thread_profile.h"

#include "own_process.h"
#include "record/sampler.h"
#include "threads/shared_threads.h"

#define BLOCK_BYTES 100

static bool is_out_of_memory;

void *__real_malloc(size_t bytes);
void *__wrap_malloc(size_t bytes);

void *__wrap_malloc(size_t bytes)
{
    return is_out_of_memory ? NULL : __real_malloc(bytes);
}

static NOINLINE void sample_an_allocation(struct sampled_thread thread)
{
    struct allocation block = {.size = BLOCK_BYTES, .bytes = BLOCK_BYTES, .objects = 1};
    ck_assert(sampler_take_allocation(thread, (uintptr_t)__builtin_return_address(0), block));
}

static const struct {
    const char *name;
    void (*read)(struct thread *thread);
    uint64_t kept, lost;
} shortages[] = {
    {"samples that can wait", thread_profile_read_queue, 2, 0},
    {"samples that cannot", thread_profile_empty_queue, 1, 1},
};

START_TEST(a_shortage_of_memory_loses_no_allocation_uncounted)
{
    struct process *process = observe_own_process();
    struct sampled_thread sampled = {&(struct sampler){.space = NULL},
                                     shared_threads_begin(shared_now(), getpid(), 0, 0), NULL};
    threads_follow_recorder(process);
    struct thread *thread = process->threads;
    struct batch *batch = process->batch = batch_create(process->modules, MIB);

    sample_an_allocation(sampled);
    is_out_of_memory = true;
    shortages[_i].read(thread);
    is_out_of_memory = false;
    sample_an_allocation(sampled);
    thread_profile_read_queue(thread);
    thread_profile_flush(thread, &(struct thread_time){.series = SERIES_OTHER});

    uint64_t bytes = 0;
    TABLE_EACH (struct batch_amount, amount, &batch->amounts) {
        if (batch_key_metric(amount->key) == METRIC_ALLOC_SPACE)
            bytes += amount->sum.value;
        ck_assert(shortages[_i].lost || batch_key_path(amount->key) >= PATH_FIRST_FREE);
    }
    ck_assert_msg(bytes == shortages[_i].kept * BLOCK_BYTES, "%s: %zu bytes", shortages[_i].name, bytes);
    ck_assert_uint_eq(batch->health.lost_values, shortages[_i].lost);
    thread_profile_destroy(thread);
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
