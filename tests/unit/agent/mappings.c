#include "sources/heap/mappings.h"

#include "own_process.h"
#include "sources/heap/live_blocks.h"
#include "sources/heap/range_tree.h"

enum {
    PAGES = 200,
    CHANGES = 3000,
};

static struct range pages(uintptr_t first, uintptr_t end)
{
    return (struct range){(1000 + first) * 4 * KIB, (1000 + end) * 4 * KIB};
}

static void set_up(void)
{
    struct shared *shared = share_own_process();
    shared->heap = pool_alloc(&shared_pool, sizeof(struct live_table));
    ck_assert(live_table_now() && mappings_init());
}

START_TEST(random_changes_match_an_array_of_pages)
{
    static uint64_t sample_ids[CHANGES], sizes[CHANGES];
    enum heap_mapping kinds[PAGES] = {0};
    unsigned owners[PAGES] = {0};
    uint64_t random = 1;
    for (unsigned change = 1; change < CHANGES; change++) {
        uintptr_t first = random_next(&random) % PAGES, end = first + 1 + random_next(&random) % 30;
        end = MIN(end, PAGES);
        enum heap_mapping kind = (enum heap_mapping)(random_next(&random) % 3);
        sizes[change] = (end - first) * 4 * KIB;
        if (kind == MAPPING_OTHER && change % 2)
            mappings_remove(pages(first, end), mappings_stamp());
        else
            sample_ids[change] = mappings_add(pages(first, end), kind, kind == MAPPING_USABLE && change % 3);

        uint64_t left[CHANGES] = {0};
        bool agrees = true;
        for (uintptr_t page = 0; page < PAGES; page++) {
            kinds[page] = page >= first && page < end ? kind : kinds[page];
            owners[page] = page >= first && page < end ? change : owners[page];
            left[owners[page]] += 4 * KIB;
            for (enum heap_mapping each = MAPPING_RESERVED; each <= MAPPING_USABLE; each++)
                agrees &= (mappings_find(pages(page, page + 1), each).end != 0) == (kinds[page] == each);
        }
        for (unsigned old = 1; old <= change; old++)
            agrees &= !sample_ids[old] ||
                      live_bytes_left(live_table_now(), sample_ids[old], sizes[old]) == left[old];
        ck_assert_msg(agrees, "after change %u", change);
    }
}
END_TEST

START_TEST(a_late_removal_spares_the_next_mapping_at_that_address)
{
    uint64_t first = mappings_add(pages(0, 4), MAPPING_USABLE, true), stamp = mappings_stamp();
    uint64_t second = mappings_add(pages(1, 2), MAPPING_USABLE, true);
    mappings_remove(pages(0, 4), stamp);
    ck_assert_uint_eq(live_bytes_left(live_table_now(), first, 16 * KIB), 0);
    ck_assert_uint_eq(live_bytes_left(live_table_now(), second, 4 * KIB), 4 * KIB);
}
END_TEST

static struct range island(uintptr_t number)
{
    return pages(2 * number, 2 * number + 1);
}

START_TEST(a_full_table_counts_its_loss_and_reuses_its_room)
{
    for (uintptr_t number = 0; number <= RANGE_TREE_MAX; number++)
        mappings_add(island(number), MAPPING_USABLE, false);
    ck_assert_uint_eq(shared_now()->losses[LOST_VALUES], 1);

    for (uintptr_t round = 0; round < RANGE_TREE_MAX; round++) {
        uintptr_t number = round * 7919 % RANGE_TREE_MAX;
        mappings_add(island(number), MAPPING_RESERVED, false);
    }
    uintptr_t found = 0;
    for (uintptr_t number = 0; number <= RANGE_TREE_MAX; number++)
        found += mappings_find(island(number), MAPPING_RESERVED).end != 0;
    ck_assert_uint_eq(found, RANGE_TREE_MAX);
    ck_assert_uint_eq(shared_now()->losses[LOST_VALUES], 1);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("mappings");
    tcase_set_timeout(cases, 60);
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_test(cases, random_changes_match_an_array_of_pages);
    tcase_add_test(cases, a_late_removal_spares_the_next_mapping_at_that_address);
    tcase_add_test(cases, a_full_table_counts_its_loss_and_reuses_its_room);
    Suite *suite = suite_create("mappings");
    suite_add_tcase(suite, cases);
    return suite;
}
