#include "export/export.h"
#include "import/formats.h"
#include "import/import.h"
#include "unit.h"

static const struct {
    const char *text, *want;
} round_trip_cases[] = {
    {"b 1\na;c 2\na;b 3\na 4\nb 5", "a 4\na;b 3\na;c 2\nb 6\n"},
    {"a 0\nb 1\n", "b 1\n"},
    {"a 1.5\nb 0.25\na 2\n", "a 3.5\nb 0.25\n"},
    {"a 18446744073709551615\na 18446744073709551615\n", "a 36893488147419103230\n"},
    {"std::function<int (int, int)>::operator() 1\n", "std::function<int (int, int)>::operator() 1\n"},
    {"f.isra.0 1\nf.cold 2\n_Z1gv 4\n", "f 3\ng() 4\n"},
    {"a\tb;\xff 1\n", "a\\x09b;\\xff 1\n"},
};

START_TEST(reads_merges_and_writes)
{
    SCOPED_ARENA(arena);
    const char *text = round_trip_cases[_i].text;
    struct import import;
    ck_assert(import_read(&arena, cursor_over(text, strlen(text)), &(struct hints){0}, 0, &import, NULL));
    ck_assert_uint_eq(import.warnings->len, 0);
    struct profile profile = import.profile;
    struct stacks stacks = *profile.stacks;
    stacks.id = 1;
    profile.stacks = &stacks;

    struct merge *merge = merge_create(&arena, frames_create(&arena, NULL), NO_FUNCTION, "samples");
    merge_add_profile(merge, &profile);
    struct tree tree = tree_build(merge, profile.series->metrics->decimals, ALL_NODES);
    ck_assert(tree.nodes[0].total == profile.series->metrics->total);
    struct output *out = output_create(&arena);
    ck_assert(folded_write(&(struct subject){0}, &tree, out, NULL));
    ck_assert_str_eq(out->text->str, round_trip_cases[_i].want);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("folded");
    TCase *tests = tcase_create("folded");
    tcase_add_loop_test(tests, reads_merges_and_writes, 0, CASE_COUNT(round_trip_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
