#include "profile/paths.h"
#include "unit.h"

static uint32_t find_by_looking(const GArray *paths, struct path path)
{
    uint32_t number = 1;
    while (number < paths->len && memcmp(&g_array_index(paths, struct path, number), &path, sizeof path) != 0)
        number++;
    return number;
}

/* Few frames make stacks share their starts, and many make them branch early. */
START_TEST(numbers_random_stacks_as_a_plain_list_does)
{
    SCOPED_ARENA(arena);
    g_autoptr(GRand) dice = g_rand_new_with_seed(_i);
    struct path_table *table = path_table_create(&arena);
    GArray *list = g_array_set_size(arena_array(&arena, sizeof(struct path)), 1);
    for (int stack = 0; stack < 400; stack++) {
        struct path path = {0};
        for (int depth = g_rand_int_range(dice, 1, 12); depth > 0; depth--) {
            path.frame = g_rand_int_range(dice, 0, 2 << _i);
            uint32_t want = find_by_looking(list, path);
            if (want == list->len)
                g_array_append_val(list, path);
            path.parent = path_table_intern(table, path.parent, path.frame);
            ck_assert_uint_eq(path.parent, want);
        }
    }
    ck_assert_uint_eq(table->count, list->len);
    ck_assert_mem_eq(table->paths, list->data, list->len * sizeof(struct path));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("paths");
    TCase *tests = tcase_create("paths");
    tcase_add_loop_test(tests, numbers_random_stacks_as_a_plain_list_does, 0, 5);
    suite_add_tcase(suite, tests);
    return suite;
}
