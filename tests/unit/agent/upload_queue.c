#include "send/upload_queue.h"

#include <ftw.h>

#include "base/clock.h"
#include "unit.h"

static struct config config;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void add(struct upload_queue *queue, size_t size_bytes)
{
    struct upload *upload = calloc(1, sizeof *upload + size_bytes);
    ck_assert_ptr_nonnull(upload);
    *upload = (struct upload){.id = {queue->added}, .size_bytes = size_bytes};
    upload_queue_add(queue, upload);
}

static const struct {
    const char *name;
    bool has_spool;
    size_t count, size_bytes, most_held;
} overflow_cases[] = {
    {"many, to the spool", true, 4200, 10, 4111},
    {"large, to the spool", true, 7, MIB, 4},
    {"large, with no spool", false, 7, MIB, 4},
};

START_TEST(a_failing_queue_is_bounded_and_accounts_for_every_upload)
{
    /* Nothing can be written below a file, so every delivery fails. */
    config = (struct config){.output = "/dev/null/folder",
                             .url = "http://127.0.0.1/",
                             .settings = {.memory_bytes = 8 * MIB, .interval_ns = SECOND_NS}};
    if (overflow_cases[_i].has_spool)
        ck_assert_ptr_nonnull(mkdtemp(strcpy(config.spool, "/tmp/emberline-unit-XXXXXX")));
    struct upload_queue queue = {.serves_family = true};
    for (size_t i = 0; i < overflow_cases[_i].count; i++)
        add(&queue, overflow_cases[_i].size_bytes);
    upload_queue_work(&queue, &config);
    size_t held = queue.count, spooled = spool_count(&queue.spool, &config), dropped = queue.overflowed;
    upload_queue_deinit(&queue);
    nftw(config.spool, remove_entry, 4, FTW_DEPTH | FTW_PHYS);

    ck_assert_msg(held == overflow_cases[_i].most_held, "%s: holds %zu", overflow_cases[_i].name, held);
    ck_assert_uint_eq(overflow_cases[_i].has_spool ? spooled : dropped, overflow_cases[_i].count - held);
}
END_TEST

START_TEST(a_flush_does_not_wait_for_later_uploads)
{
    struct upload_queue queue = {0};
    uint64_t before = queue.added;
    add(&queue, 1);
    ck_assert(!upload_queue_holds(&queue, before));
    ck_assert(upload_queue_holds(&queue, queue.added));
    upload_queue_deinit(&queue);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("upload_queue");
    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, a_failing_queue_is_bounded_and_accounts_for_every_upload, 0,
                        CASE_COUNT(overflow_cases));
    tcase_add_test(cases, a_flush_does_not_wait_for_later_uploads);
    Suite *suite = suite_create("upload_queue");
    suite_add_tcase(suite, cases);
    return suite;
}
