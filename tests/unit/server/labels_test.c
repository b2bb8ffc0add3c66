#include "profile/matchers.h"
#include "unit.h"

static const struct {
    const char *base, *over, *want;
} merge_cases[] = {
    {"", "", ""},
    {"b=1,a=2", "", "a=2\nb=1\n"},
    {"a=1,c=1,e=1", "b=2,c=2,f=2", "a=1\nb=2\nc=2\ne=1\nf=2\n"},
    {"z=1", "a.b-c=\"x=y,z\"", "a.b-c=x=y,z\nz=1\n"},
};

START_TEST(merges_and_serializes)
{
    SCOPED_ARENA(arena);
    struct labels base, over;
    ck_assert(labels_parse(&arena, merge_cases[_i].base, &base, NULL));
    ck_assert(labels_parse(&arena, merge_cases[_i].over, &over, NULL));
    struct labels merged = labels_merge(&arena, base, over);
    GString *text = arena_string(&arena);
    labels_serialize(merged, text);
    ck_assert_str_eq(text->str, merge_cases[_i].want);

    struct labels read = labels_deserialize(&arena, text->str);
    ck_assert_uint_eq(read.count, merged.count);
    for (size_t i = 0; i < merged.count; i++)
        ck_assert_str_eq(labels_get(read, merged.items[i].key), merged.items[i].value);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("labels");
    TCase *tests = tcase_create("labels");
    tcase_add_loop_test(tests, merges_and_serializes, 0, CASE_COUNT(merge_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
