#include "record/labels.h"

#include <errno.h>
#include <string.h>

#include "own_process.h"

static struct process *process;

static void set_up(void)
{
    process = observe_own_process();
}

static const char *labels_value(label_set set, unsigned key)
{
    label_texts_follow(&process->labels, &process->view);
    return label_texts_value(&process->labels, set, key);
}

static const char *const refused_keys[] = {NULL, "", "thread", "9lives", "two words", "a=b"};

START_TEST(a_wrong_key_changes_nothing)
{
    label_set set = 0;
    ck_assert_int_eq(labels_change(&set, refused_keys[_i], "value"), -EINVAL);
    ck_assert_uint_eq(set, 0);
}
END_TEST

START_TEST(keys_are_independent_and_limited)
{
    label_set set = 0;
    for (char key[] = "a"; *key < 'a' + LABEL_KEYS; ++*key)
        ck_assert_int_eq(labels_change(&set, key, key), 0);
    ck_assert_int_eq(labels_change(&set, "more", "x"), -ENOSPC);
    ck_assert_int_eq(labels_change(&set, "c", NULL), 0);

    for (unsigned key = 0; key < LABEL_KEYS; key++) {
        const char name[] = {(char)('a' + key), 0};
        ck_assert_pstr_eq(labels_value(set, key), key == 2 ? NULL : name);
        ck_assert_pstr_eq(labels_value(labels_overflowed(set), key), key == 2 ? NULL : LABEL_OVERFLOW_TEXT);
    }
}
END_TEST

START_TEST(a_long_value_is_cut_between_characters)
{
    char text[201] = "x";
    for (size_t at = 1; at < sizeof text - 2; at += 2)
        memcpy(text + at, "\xc3\xa9", 3);
    label_set set = 0;
    ck_assert_int_eq(labels_change(&set, "key", text), 0);
    ck_assert_uint_eq(strlen(labels_value(set, 0)), 126);
    ck_assert_str_eq(labels_value(set, 0) + 121, "\xc3\xa9...");
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("labels");
    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_loop_test(cases, a_wrong_key_changes_nothing, 0, CASE_COUNT(refused_keys));
    tcase_add_test(cases, keys_are_independent_and_limited);
    tcase_add_test(cases, a_long_value_is_cut_between_characters);
    Suite *suite = suite_create("labels");
    suite_add_tcase(suite, cases);
    return suite;
}
