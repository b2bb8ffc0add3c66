#include "base/config.h"

#include <stdlib.h>

#include "base/clock.h"
#include "unit.h"

static struct config config;

static bool load_with(const char *variable, const char *value)
{
    clearenv();
    setenv(variable, value, 1);
    return config_load(NULL, &config);
}

static const struct {
    const char *variable, *value;
} refusals[] = {
    {"EMBERLINE_INTERVAL", "10"},
    {"EMBERLINE_INTERVAL", "1.5s"},
    {"EMBERLINE_INTERVAL", "-1s"},
    {"EMBERLINE_INTERVAL", "1ms"},
    {"EMBERLINE_INTERVAL", "99999999999999999999h"},
    {"EMBERLINE_MEMORY", "64"},
    {"EMBERLINE_MEMORY", "1M"},
    {"EMBERLINE_RATE", "0"},
    {"EMBERLINE_RATE", "1001"},
    {"EMBERLINE_RATE", "fast"},
    {"EMBERLINE_MODE", "samples"},
    {"EMBERLINE_BUDGET", "2"},
    {"EMBERLINE_BUDGET", "0%"},
    {"EMBERLINE_BUDGET", "0,5%"},
    {"EMBERLINE_BUDGET", "-1%"},
    {"EMBERLINE_TARGETS", "maybe"},
    {"EMBERLINE_URL", "ftp://example.invalid"},
    {"EMBERLINE_LABELS", "prod"},
    {"EMBERLINE_LABELS", "=prod"},
    {"EMBERLINE_LABELS", "my env=prod"},
    {"EMBERLINE_TOKEN", "a\r\nX-Injected: 1"},
    {"EMBERLINE_TOKEN_FILE", "/dev/null"},
    {"EMBERLINE_TOKEN_FILE", "/no/such/file"},
};

START_TEST(wrong_settings_are_refused)
{
    ck_assert_msg(!load_with(refusals[_i].variable, refusals[_i].value), "%s", refusals[_i].value);
}
END_TEST

static const struct {
    const char *text;
    uint64_t ms;
} intervals[] = {{"", 10000}, {"500ms", 500}, {" 10 s\r", 10000}, {"1m", 60000}, {"1H", 3600000}};

START_TEST(intervals_have_units)
{
    ck_assert(load_with("EMBERLINE_INTERVAL", intervals[_i].text));
    ck_assert_uint_eq(config.settings.interval_ns, intervals[_i].ms * MILLISECOND_NS);
}
END_TEST

static const struct {
    const char *text;
    uint32_t permyriad;
} budgets[] = {{"", 200}, {"0.5%", 50}, {" 12.25 %\r", 1225}, {"100%", 10000}, {"None", 0}};

START_TEST(a_budget_is_a_percentage)
{
    ck_assert(load_with("EMBERLINE_BUDGET", budgets[_i].text));
    ck_assert_uint_eq(config.settings.budget_permyriad, budgets[_i].permyriad);
}
END_TEST

static const struct {
    const char *text, *url;
} urls[] = {
    {"", "http://127.0.0.1:4747/api/v1/profiles"},
    {"localhost:80", "http://localhost:80/api/v1/profiles"},
    {" HTTPS://example.invalid/sub// \n", "HTTPS://example.invalid/sub/api/v1/profiles"},
};

START_TEST(urls_are_taken_as_people_type_them)
{
    ck_assert(load_with("EMBERLINE_URL", urls[_i].text));
    ck_assert_str_eq(config.url, urls[_i].url);
}
END_TEST

START_TEST(the_last_label_with_a_key_wins)
{
    ck_assert(load_with("EMBERLINE_LABELS", "a=1, k8s.pod-name = x=y ,,unset=,a=2"));
    ck_assert_uint_eq(config.settings.label_count, 2);
    ck_assert_str_eq(settings_label(&config.settings, "a"), "2");
    ck_assert_str_eq(settings_label(&config.settings, "k8s.pod-name"), "x=y");
}
END_TEST

START_TEST(options_come_before_the_environment)
{
    ck_assert(load_with("EMBERLINE_OUTPUT", "/var/profiles"));
    ck_assert_str_eq(config.output, "/var/profiles");
    struct ember_options options = {.size = sizeof options, .url = "localhost", .memory_bytes = 9 * MIB};
    ck_assert(config_load(&options, &config));
    ck_assert_str_eq(config.output, "");
    ck_assert_uint_eq(config.settings.memory_bytes, 9 * MIB);
}
END_TEST

Suite *test_suite(void)
{
    TCase *cases = tcase_create("config");
    tcase_add_loop_test(cases, wrong_settings_are_refused, 0, CASE_COUNT(refusals));
    tcase_add_loop_test(cases, intervals_have_units, 0, CASE_COUNT(intervals));
    tcase_add_loop_test(cases, a_budget_is_a_percentage, 0, CASE_COUNT(budgets));
    tcase_add_loop_test(cases, urls_are_taken_as_people_type_them, 0, CASE_COUNT(urls));
    tcase_add_test(cases, the_last_label_with_a_key_wins);
    tcase_add_test(cases, options_come_before_the_environment);
    Suite *suite = suite_create("config");
    suite_add_tcase(suite, cases);
    return suite;
}
