#include "collect/batch.h"

#include <stdio.h>

#include "collect/harvest.h"
#include "collect/nodes.h"
#include "own_process.h"

#define FUNCTIONS 40

static struct process *process;

static struct batch *create_batch(size_t limit_bytes)
{
    return process->batch = batch_create(process->modules, limit_bytes);
}

static void set_up(void)
{
    process = observe_own_process();
}

static struct node *call(struct trie *trie, struct node *parent, uintptr_t id)
{
    return trie_child(trie, parent, &(struct site){.pc = id, .id = id, .kind = SITE_FUNCTION}, PRIORITY_PATH);
}

static struct batch_cell *cell_of(struct batch *batch, uint32_t series, struct node *node)
{
    return batch_cell(batch, series, nodes_path(process, node));
}

static const struct {
    const char *name;
    size_t limit_bytes;
    bool truncates, keeps_functions;
} limits[] = {
    {"room for all", 16 * MIB, false, true},
    {"room for every function", 128 * KIB, true, true},
    {"no room", 0, true, false},
};

START_TEST(counts_survive_the_limit)
{
    struct trie *trie = trie_create(&shared_pool);
    struct batch *batch = create_batch(limits[_i].limit_bytes);
    uint32_t series[] = {batch_series(batch, "a"), batch_series(batch, "b")};
    for (uintptr_t outer = 1; outer <= FUNCTIONS; outer++)
        for (uintptr_t inner = 1; inner <= FUNCTIONS; inner++)
            for (unsigned i = 0; i < 2; i++)
                cell_of(batch, series[i], call(trie, call(trie, trie->root, outer), inner))
                    ->metrics[METRIC_CALLS]++;
    ck_assert(batch_finish(batch, process_locate, process));

    uint64_t by_function[FUNCTIONS + 1] = {0};
    TABLE_EACH (struct batch_cell, cell, &batch->cells) {
        struct batch_frame *frame =
            table_row(&batch->frames, batch_path_frame(batch, batch_key_path(cell->key)));
        by_function[frame->offset] += cell->metrics[METRIC_CALLS];
    }
    uint64_t each = limits[_i].keeps_functions ? 2 * FUNCTIONS : 0;
    for (uintptr_t id = 1; id <= FUNCTIONS; id++)
        ck_assert_msg(by_function[id] == each, "%s", limits[_i].name);
    ck_assert_uint_eq(by_function[0], (2 * (uint64_t)FUNCTIONS - each) * FUNCTIONS);
    ck_assert((batch->health.truncated_calls > 0) == limits[_i].truncates);
    batch_destroy(batch);
    trie_destroy(trie);
}
END_TEST

START_TEST(time_is_shared_out_by_samples_to_the_nanosecond)
{
    struct trie *trie = trie_create(&shared_pool);
    struct batch *batch = create_batch(MIB);
    uint32_t sampled = batch_series(batch, "sampled"), unsampled = batch_series(batch, "unsampled");
    struct node *one = call(trie, trie->root, 1), *two = call(trie, trie->root, 2);
    cell_of(batch, sampled, one)->samples = 1;
    cell_of(batch, sampled, two)->samples = 2;
    batch_add_time(batch, sampled, POOLED_CPU, 1000);
    batch_add_time(batch, unsampled, POOLED_CPU, 7);
    batch_attribute_time(batch);
    batch_attribute_time(batch);

    ck_assert_uint_eq(cell_of(batch, sampled, one)->metrics[METRIC_CPU], 333);
    ck_assert_uint_eq(cell_of(batch, sampled, two)->metrics[METRIC_CPU], 667);
    ck_assert_uint_eq(batch_cell(batch, unsampled, PATH_UNSAMPLED)->metrics[METRIC_CPU], 7);
    batch_destroy(batch);
    trie_destroy(trie);
}
END_TEST

START_TEST(thread_names_past_the_limit_share_a_series)
{
    struct batch *batch = create_batch(MIB);
    for (uint32_t i = 1; i < 2 * BATCH_MAX_NAMES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%ux", i);
        ck_assert_uint_eq(batch_series(batch, name), i < BATCH_MAX_NAMES ? i : SERIES_OTHER);
    }
    batch_destroy(batch);
}
END_TEST

static const struct {
    const char *name, *shortened;
} thread_names[] = {
    {"worker-64", "worker"},  {"worker7", "worker"},
    {"io #12", "io"},         {"pool-1-thread-3", "pool-1-thread"},
    {"reaper", "reaper"},     {"1234", "1234"},
    {"ends-in-", "ends-in-"}, {"", ""},
};

START_TEST(a_pools_threads_have_one_name)
{
    char name[16];
    snprintf(name, sizeof name, "%s", thread_names[_i].name);
    harvest_shorten_name(name);
    ck_assert_str_eq(name, thread_names[_i].shortened);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("batch");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_loop_test(cases, counts_survive_the_limit, 0, CASE_COUNT(limits));
    tcase_add_test(cases, time_is_shared_out_by_samples_to_the_nanosecond);
    tcase_add_test(cases, thread_names_past_the_limit_share_a_series);
    tcase_add_loop_test(cases, a_pools_threads_have_one_name, 0, CASE_COUNT(thread_names));
    Suite *suite = suite_create("batch");
    suite_add_tcase(suite, cases);
    return suite;
}
