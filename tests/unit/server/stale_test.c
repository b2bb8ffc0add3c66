#include "store/stale.h"

#include "unit.h"

/* Where a rollup of every level starts. */
#define T0 (614 * 32 * DAY_MS)

static void add_upload(struct stale_marks *marks, int64_t start_ms, int64_t gauge_span_ms,
                       int64_t longest_span_ms)
{
    struct record record = {.append = &(struct append){.start_ms = start_ms},
                            .gauge_span_ms = gauge_span_ms,
                            .has_gauges = gauge_span_ms > 0,
                            .series_count = 3};
    stale_marks_add_upload(marks, 1, &record, longest_span_ms);
}

static struct stale_mark mark_at(const struct stale_marks *marks, size_t index)
{
    return g_array_index(marks->items, struct stale_mark, index);
}

static const struct {
    const char *name;
    int64_t start_ms, gauge_span_ms, longest_span_ms;
    int64_t first_ms, minutes, lag_ms;
} cases[] = {
    {"a sum marks the minute in which it starts", T0 + MINUTE_MS - 1, 0, MAX_GAUGE_HOLD_MS, T0, 1, 0},
    {"a gauge that ends with its minute", T0, MINUTE_MS, MINUTE_MS, T0, 1, 0},
    {"a gauge that ends in the next", T0 + 1, MINUTE_MS, MINUTE_MS, T0, 2, 0},
    {"a gauge among some with no span", T0, 1000, MAX_GAUGE_HOLD_MS, T0 - 15 * MINUTE_MS, 45, 15 * MINUTE_MS},
    {"a gauge too long for rollups", T0, DAY_MS, DAY_MS, T0 - 15 * MINUTE_MS, 75, 15 * MINUTE_MS},
    {"nothing before 1970", 0, 1000, MAX_GAUGE_HOLD_MS, 0, 30, 15 * MINUTE_MS},
};

START_TEST(an_upload_marks_the_minutes_that_it_can_change)
{
    SCOPED_ARENA(arena);
    struct stale_marks marks = stale_marks_create(&arena, false);
    add_upload(&marks, cases[_i].start_ms, cases[_i].gauge_span_ms, cases[_i].longest_span_ms);
    ck_assert_msg(marks.items->len == cases[_i].minutes, "%s: %u marks", cases[_i].name, marks.items->len);
    for (int64_t i = 0; i < cases[_i].minutes; i++) {
        struct stale_mark mark = mark_at(&marks, i);
        ck_assert_msg(mark.key.level == 0 && mark.key.from_ms == cases[_i].first_ms + i * MINUTE_MS &&
                          mark.lag_ms == cases[_i].lag_ms,
                      "%s: mark %d is wrong", cases[_i].name, (int)i);
    }
}
END_TEST

START_TEST(a_rollup_has_one_mark_with_the_series_of_all_its_uploads)
{
    SCOPED_ARENA(arena);
    struct stale_marks marks = stale_marks_create(&arena, true);
    add_upload(&marks, T0, 0, 0);
    add_upload(&marks, T0 + MINUTE_MS, 0, 0);
    stale_marks_add(&marks, rollup_key_around(1, FIRST_NAMED_LEVEL, T0));
    ck_assert_int_eq(marks.items->len, LEVEL_COUNT + 1);
    for (size_t i = 0; i < marks.items->len; i++)
        ck_assert_int_eq(mark_at(&marks, i).series, mark_at(&marks, i).key.level == 0 ? 3 : 6);
}
END_TEST

START_TEST(a_rollup_waits_for_its_uploads_and_longer_if_it_was_costly)
{
    struct span minute = {T0, T0 + MINUTE_MS};
    ck_assert_int_eq(stale_due_ms(minute, T0, 100), minute.until_ms + 90 * SECOND_MS);
    ck_assert_int_eq(stale_due_ms(minute, T0 + DAY_MS, 100), T0 + DAY_MS + SECOND_MS);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("stale");
    tcase_add_loop_test(tests, an_upload_marks_the_minutes_that_it_can_change, 0, CASE_COUNT(cases));
    tcase_add_test(tests, a_rollup_has_one_mark_with_the_series_of_all_its_uploads);
    tcase_add_test(tests, a_rollup_waits_for_its_uploads_and_longer_if_it_was_costly);
    Suite *suite = suite_create("stale");
    suite_add_tcase(suite, tests);
    return suite;
}
