#include "profile/matchers.h"
#include "unit.h"

static const struct label items[] = {{"env", "prod"}, {"host", "web-12"}, {"note", "é \"q\", \\"}};

static const struct {
    const char *text;
    const char *want; /* "yes", "no", or a part of the error. */
} match_cases[] = {
    {"", "yes"},
    {"{}", "yes"},
    {" { env = \"prod\" , host != 'db' , } ", "yes"},
    {"env=prod,host=~web-.*", "yes"},
    {"env=\"pro\"", "no"},
    {"env=\"prod\",host=\"db\"", "no"},
    {"env!=\"prod\"", "no"},
    {"zone=\"\"", "yes"},
    {"zone!=\"\"", "no"},
    {"zone=~\".*\"", "yes"},
    {"zone!~\".+\"", "yes"},
    {"host=~\"web\"", "no"},
    {"host=~\"12\"", "no"},
    {"host=~\"web|x\"", "no"},
    {"host=~\"web|web-12\"", "yes"},
    {"host=~\"web-\\\\d+\"", "yes"},
    {"host=~\"web-\\d{2}\"", "yes"},
    {"host=~`web-\\d+`", "yes"},
    {"note=\"é \\\"q\\\", \\\\\"", "yes"},
    {"note=~'. \"q.*'", "yes"},
    {"env", "expected one of = != =~ !~ at the end"},
    {"env==\"prod\"", "expected one of"},
    {"=\"prod\"", "expected a label key"},
    {"env=\"prod\" host=\"a\"", "expected a comma at \"host"},
    {"env=\"prod\\\"", "closing quote"},
    {"{env=\"prod\"", "expected a label key"},
    {"host=~\"*\"", "the pattern \"*\" for host"},
};

START_TEST(matches_as_prometheus_does)
{
    SCOPED_ARENA(arena);
    g_autoptr(GError) error = NULL;
    struct matchers *matchers;
    bool matches;
    if (matchers_parse(&arena, match_cases[_i].text, &matchers, &error) &&
        matchers_test(matchers, (struct labels){G_N_ELEMENTS(items), items}, &matches, &error))
        ck_assert_msg(strcmp(matches ? "yes" : "no", match_cases[_i].want) == 0, "%s: got %d",
                      match_cases[_i].text, matches);
    else
        ck_assert_msg(strlen(match_cases[_i].want) > 3 && strstr(error->message, match_cases[_i].want),
                      "%s: got %s", match_cases[_i].text, error->message);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("matchers");
    TCase *tests = tcase_create("matchers");
    tcase_add_loop_test(tests, matches_as_prometheus_does, 0, CASE_COUNT(match_cases));
    suite_add_tcase(suite, tests);
    return suite;
}
