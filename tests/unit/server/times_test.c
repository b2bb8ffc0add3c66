#include "base/times.h"
#include "unit.h"

#define NOW_MS 1700000000000

static const struct {
    const char *text;
    const char *want; /* As time_format gives it, or a part of the error. */
} time_cases[] = {
    {"0", "1970-01-01T00:00:00Z"},
    {"1700000000.1239", "2023-11-14T22:13:20.123Z"},
    {"now", "2023-11-14T22:13:20Z"},
    {"now-1h30m", "2023-11-14T20:43:20Z"},
    {"now-1.5d", "2023-11-13T10:13:20Z"},
    {"now-90", "2023-11-14T22:11:50Z"},
    {"now+500ms", "2023-11-14T22:13:20.500Z"},
    {"now 1w", "2023-11-21T22:13:20Z"},
    {"2024-02-29T12:00:00.25Z", "2024-02-29T12:00:00.250Z"},
    {"2024-02-29t12:00:00z", "2024-02-29T12:00:00Z"},
    {"2024-02-29T12:00:00-05:30", "2024-02-29T17:30:00Z"},
    {"2024-02-29T12:00:00 02:00", "2024-02-29T10:00:00Z"},
    {"2024-02-29 12:00:00+02:00", "2024-02-29T10:00:00Z"},
    {"1969-12-31T23:59:59.5Z", "1969-12-31T23:59:59.500Z"},
    {"2024-02-29T12:00:00", "with its zone"},
    {"2023-02-29T12:00:00Z", "is not a time"},
    {"1700000000000", "not milliseconds"},
    {"nowadays", "is not a time"},
    {"now-", "is not a duration"},
    {"now-h", "is not a duration"},
    {"now-1h30", "is not a duration"},
    {"now-1M", "is not a duration"},
    {"now-99999999999999999999999999999999w", "too long"},
};

START_TEST(parses_times)
{
    SCOPED_ARENA(arena);
    g_autoptr(GError) error = NULL;
    int64_t ms;
    const char *got =
        time_parse(time_cases[_i].text, NOW_MS, &ms, &error) ? time_format(&arena, ms) : error->message;
    ck_assert_msg(strstr(got, time_cases[_i].want), "%s: got %s", time_cases[_i].text, got);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("times");
    TCase *tests = tcase_create("times");
    tcase_add_loop_test(tests, parses_times, 0, CASE_COUNT(time_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
