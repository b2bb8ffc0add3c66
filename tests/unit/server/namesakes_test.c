#include "symbols/namesakes.h"

#include "symbols/symbol.h"
#include "unit.h"

#define MAX_NAMES 4

static const struct {
    const char *what;
    const char *names[MAX_NAMES], *want[MAX_NAMES];
} cases[] = {
    {"overloads",
     {"sum(int)", "sum(double)", "sum(int, int)", "sum()"},
     {"sum(int)", "sum(double)", "sum(int, int)", "sum()"}},
    {"a C function among them", {"sum", "sum(int)"}, {"sum", "sum(int)"}},
    {"templates, and no return type",
     {"std::vector<int> m::sum<int>(int const*)", "double m::sum<double>(double const*)"},
     {"m::sum<int>", "m::sum<double>"}},
    {"a class's arguments stay with the class",
     {"std::vector<app::Item, std::allocator<app::Item> >::push_back(app::Item&&)",
      "std::vector<int, std::allocator<int> >::push_back(int&&)"},
     {"std::vector<Item, …>::push_back", "std::vector<int, …>::push_back"}},
    {"only those that need it get more",
     {"A<int>::A(int)", "A<int>::A(char)", "A<long>::A(int)"},
     {"A<int>::A(int)", "A<int>::A(char)", "A<long>::A"}},
    {"one of many parameters",
     {"f(Connection*, Request const&, unsigned long, int, bool)",
      "f(Connection*, Request const&, char const*, int, bool)"},
     {"f(…, unsigned long, …)", "f(…, char const*, …)"}},
    {"deep down",
     {"C<std::pair<int, n::Key>, Lru>::find(int)", "C<std::pair<int, n::Name>, Lru>::find(int)"},
     {"C<pair<…, Key>, …>::find", "C<pair<…, Name>, …>::find"}},
    {"const", {"V::at(int)", "V::at(int) const"}, {"V::at(int)", "V::at(int) const"}},
    {"scopes, where nothing else differs",
     {"n::f(a::Key const&)", "n::f(b::Key const&)"},
     {"n::f(a::Key const&)", "n::f(b::Key const&)"}},
    {"operators",
     {"O& n::operator<< <char>(O&, char)", "O& n::operator<< <int>(O&, int)"},
     {"n::operator<<<char>", "n::operator<<<int>"}},
    {"lambdas of overloads",
     {"n::f(int)::{lambda()#1}::operator()() const", "n::f(char)::{lambda()#1}::operator()() const"},
     {"n::f(int)::{lambda#1}", "n::f(char)::{lambda#1}"}},
    {"lambdas as arguments",
     {"void n::run<main::{lambda(int)#1}>()", "void n::run<main::{lambda(int)#2}>()"},
     {"n::run<main::{lambda#1}>", "n::run<main::{lambda#2}>"}},
    {"Java", {"a.B.put(java.lang.String)", "a.B.put(int[], a.C)"}, {"a.B.put(String)", "a.B.put(int[], C)"}},
    {"Java's constructors", {"a.B.<init>()", "a.B.<init>(a.C)"}, {"a.B.<init>()", "a.B.<init>(C)"}},
    {"Rust",
     {"core::ptr::drop_in_place<alloc::string::String>", "core::ptr::drop_in_place<alloc::vec::Vec<u8>>"},
     {"core::ptr::drop_in_place<String>", "core::ptr::drop_in_place<Vec>"}},
    {"in full, where no list differs",
     {"(anonymous namespace)::n::f(int)", "n::f(int)", "n::f(char)"},
     {"(anonymous namespace)::n::f(int)", "n::f(int)", "n::f(char)"}},
};

START_TEST(namesakes_get_just_enough)
{
    SCOPED_ARENA(arena);
    size_t count = 0;
    while (count < MAX_NAMES && cases[_i].names[count])
        count++;
    const char **got =
        namesakes_tell_apart(&arena, symbol_short_name(&arena, cases[_i].names[0]), cases[_i].names, count);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(g_str_equal(got[i], cases[_i].want[i]), "%s: got \"%s\"", cases[_i].what, got[i]);
}
END_TEST

START_TEST(any_texts_are_told_apart)
{
    static const char *const pieces[] = {"a", "b", "::",      "<", ">",        "<a>", "(a, b)", "(", ")",
                                         " ", ",", "{lambda", "}", "operator", ".",   " const", "é"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 10000; round++) {
        SCOPED_ARENA(arena);
        GString *text = g_string_append(arena_string(&arena), "a");
        const char *names[2];
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
            for (int count = g_rand_int_range(random, 1, 8); count > 0; count--)
                g_string_insert(text, text->len > 1 && count % 2 ? 1 : -1,
                                pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
            names[i] = arena_text(&arena, text->str);
        }
        const char **got = namesakes_tell_apart(&arena, symbol_short_name(&arena, names[0]), names, 2);
        if (g_str_equal(got[0], got[1]) || !g_utf8_validate(got[0], -1, NULL) ||
            !g_utf8_validate(got[1], -1, NULL))
            ck_abort_msg("\"%s\" and \"%s\" gave \"%s\" and \"%s\"", names[0], names[1], got[0], got[1]);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("namesakes");
    TCase *tests = tcase_create("namesakes");
    tcase_add_loop_test(tests, namesakes_get_just_enough, 0, CASE_COUNT(cases));
    tcase_add_test(tests, any_texts_are_told_apart);
    suite_add_tcase(suite, tests);
    return suite;
}
