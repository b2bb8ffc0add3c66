#include "symbols/short_name.h"
#include "symbols/symbol.h"
#include "unit.h"

static const char *name_of(struct arena *arena, const char *symbol)
{
    GString *name = arena_string(arena);
    symbol_append_name(name, symbol);
    return name->str;
}

static const struct {
    const char *symbol, *want;
} name_cases[] = {
    {"main", "main"},
    {"i", "i"}, /* Not the type int. */
    {"_Z9short", "_Z9short"},
    {"parse.cold", "parse"},
    {"parse.cold.12", "parse"},
    {"parse.constprop.0.isra.0.cold", "parse"},
    {"parse.llvm.1234567890", "parse"},
    {"_ZL5parsePKc.part.0", "parse(char const*)"},
    {"parse(int) [clone .isra.0] [clone .cold]", "parse(int)"},
    {"mime.part", "mime.part"},
    {"main.func.1", "main.func.1"},
    {".cold", ".cold"},
    {"_ZN3std2io5stdio6_print17h0123456789abcdefE.llvm.42", "std::io::stdio::_print"},
    {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17hd292a51e8404f469E", "core::ptr::drop_in_place<u8>"},
    {"_RNvCs6GmmlP4bgsG_1r4main", "r::main"},
    {"_RINvMs_Cs6GmmlP4bgsG_1rINtB5_1WReE8inherentjEB5_", "<r::W<&str>>::inherent::<usize>"},
    {"_RNvCs6FGmlP4bgsG_1r9EDGE_TYPE", "r::EDGE_TYPE"},
    {"_RINvC1a1bFG0_EuE", "a::b::<for<'a, 'b> fn()>"},
    /* 10^16 lifetimes, in a part that is not even printed. */
    {"_RNvC1a1bINvC1a1bFGZZZZZZZZZ_EuE", "_RNvC1a1bINvC1a1bFGZZZZZZZZZ_EuE"},
    {"_RNvC1a1bINvC1a1bDGZZZZZZZZZ_EL_E", "_RNvC1a1bINvC1a1bDGZZZZZZZZZ_EL_E"},
    {"_Reserved", "_Reserved"},
};

START_TEST(names_are_demangled_and_lose_clone_suffixes)
{
    SCOPED_ARENA(arena);
    ck_assert_str_eq(name_of(&arena, name_cases[_i].symbol), name_cases[_i].want);
}
END_TEST

static const struct {
    const char *symbol, *want;
} short_cases[] = {
    {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector::push_back"},
    {"_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED2Ev", "std::basic_string::~basic_string"},
    {"_ZN8nlohmann16json_abi_v3_11_26detail9exception4nameB5cxx11Ei", "nlohmann::detail::exception::name"},
    {"_ZN12_GLOBAL__N_15Cache4findEv.cold", "Cache::find"},
    {"_Z3maxIiERKT_S2_S2_", "max"},
    {"_Z4pickIiEPFvT_Ev", "pick"},
    {"_ZZ4mainENKUliE0_clEi", "main::{lambda#2}"},
    {"_ZZ4mainENK3$_0clEv", "main::{lambda#1}"},
    {"_ZZNK1A3runEiENKUlT_E_clIdEEDaS0_", "A::run::{lambda#1}"},
    {"_ZN1AclEi", "A::operator()"},
    {"_ZN1AixEi", "A::operator[]"},
    {"_ZNK1AptEv", "A::operator->"},
    {"_ZltIiEbRK1AIT_ES4_", "operator<"},
    {"_ZlsIiERSoS0_1AIT_E", "operator<<"},
    {"_ZgtIiEbRK1AIT_ES4_", "operator>"},
    {"_Znam", "operator new[]"},
    {"_ZNK1AcvmEv", "A::operator unsigned long"},
    {"_ZNK1AcvSt6vectorIiSaIiEEEv", "A::operator std::vector"},
    {"_Zli2_ky", "operator\"\" _k"},
    {"_ZThn8_N1B3runEv", "non-virtual thunk to B::run"},
    /* Rust, in both manglings. */
    {"_ZN1r10W$LT$T$GT$8inherent17h68130762ec5ccd28E", "r::W::inherent"},
    {"_RINvMs_Cs6GmmlP4bgsG_1rINtB5_1WReE8inherentjEB5_", "r::W::inherent"},
    {"_ZN39_$LT$r..W$LT$T$GT$$u20$as$u20$r..Go$GT$2go17h5bbedffa025e072cE", "<W as Go>::go"},
    {"_RNvXCs6GmmlP4bgsG_1rINtB2_1WyENtB2_2Go2goB2_", "<W as Go>::go"},
    {"_ZN1r3num39_$LT$impl$u20$r..Go$u20$for$u20$u64$GT$2go17h5bbedffa025e072cE", "<u64 as Go>::go"},
    {"_RNCNvCs6GmmlP4bgsG_1r4main0B3_", "r::main::{closure#0}"},
    {"_RINvC1a1bFEmE", "a::b"},
    /* Already demangled, as in folded text. */
    {"std::function<int (int, int)>::operator()", "std::function::operator()"},
    {"oopDesc* PSPromotionManager::copy_to_survivor_space<false>",
     "PSPromotionManager::copy_to_survivor_space"},
    {"unsigned long (anonymous namespace)::hash<(3>2)>(int) const", "hash"},
    {"decltype (f(0)) a::call<&operator<>(int)", "a::call"},
    {"void (*a::pick<int>())(int)", "a::pick"},
    {"parse(char const*)", "parse"},
    {"core::ptr::drop_in_place<alloc::boxed::Box<dyn Fn() -> u8>>", "core::ptr::drop_in_place"},
    {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "<alloc::vec::Vec<T> as core::ops::Drop>::drop"},
    /* Not signatures. */
    {"main.(*Server).handle", "main.(*Server).handle"},
    {"parse (app.py:12)", "parse (app.py:12)"},
    {"a.App$B.<init>(int, a.C[])", "a.App$B.<init>"},
    {"java/lang/Object.<init>", "java/lang/Object.<init>"},
    {"<module>", "<module>"},
    {"a::b<unbalanced", "a::b<unbalanced"},
    {"(a::b)", "(a::b)"},
};

START_TEST(short_names_are_readable)
{
    SCOPED_ARENA(arena);
    ck_assert_str_eq(symbol_short_name(&arena, short_cases[_i].symbol), short_cases[_i].want);
}
END_TEST

START_TEST(long_symbols_are_demangled)
{
    SCOPED_ARENA(arena);
    GString *symbol = g_string_append(arena_string(&arena), "_Z1f");
    for (int i = 0; i < 200; i++)
        g_string_append(symbol, "9Parameter");
    ck_assert(g_str_has_prefix(name_of(&arena, symbol->str), "f(Parameter, Parameter, "));
}
END_TEST

/* Each parameter is a template of the one before, twice: 2^33 names in all. */
START_TEST(a_symbol_that_explodes_stays_mangled)
{
    SCOPED_ARENA(arena);
    GString *symbol = g_string_append(arena_string(&arena), "_Z1f1AIiiE");
    for (const char *previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVW"; *previous; previous++)
        g_string_append_printf(symbol, "S_IS%c_S%c_E", *previous, *previous);
    ck_assert(g_str_has_prefix(name_of(&arena, "_Z1f1AIiiES_IS0_S0_E"), "f(A<int, int>, A<A<int, int>, A<"));
    ck_assert_str_eq(name_of(&arena, symbol->str), symbol->str);
}
END_TEST

START_TEST(any_text_has_a_short_name)
{
    static const char *const pieces[] = {"a",        "::",       "<",          ">", "(",      ")",
                                         " ",        "{lambda",  "#",          "}", "[abi:",  "]",
                                         "operator", "$_1",      "decltype (", "*", " const", "é",
                                         " as ",     "::<impl ", " for ",      "->"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        SCOPED_ARENA(arena);
        GString *text = arena_string(&arena);
        for (int count = g_rand_int_range(random, 1, 10); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        const char *short_name = symbol_short_name(&arena, text->str);
        if (*short_name == '\0' || !g_utf8_validate(short_name, -1, NULL))
            ck_abort_msg("\"%s\" gave \"%s\"", text->str, short_name);
        GString *rust = arena_string(&arena);
        if (rust_name_shorten(arena_text(&arena, text->str), rust) && !g_utf8_validate(rust->str, -1, NULL))
            ck_abort_msg("\"%s\" gave \"%s\" as Rust", text->str, rust->str);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("symbol");
    TCase *tests = tcase_create("symbol");
    tcase_add_loop_test(tests, names_are_demangled_and_lose_clone_suffixes, 0, CASE_COUNT(name_cases));
    tcase_add_loop_test(tests, short_names_are_readable, 0, CASE_COUNT(short_cases));
    tcase_add_test(tests, long_symbols_are_demangled);
    tcase_add_test(tests, a_symbol_that_explodes_stays_mangled);
    tcase_add_test(tests, any_text_has_a_short_name);
    suite_add_tcase(suite, tests);
    return suite;
}
