"""Which functions a pattern stands for."""

import pytest

from harness.plans import ALSO_INLINED, NEAR_NAME, Refusal, plan, tool

pytestmark = pytest.mark.emulated

SYMBOLS = {
    "read": "read",
    "reader": "reader",
    "method": "_ZN2io4File4readEPci",
    "const method": "_ZNK2io4File4readEPPci",
    "thunk": "_ZThn8_N2io4File4readEPci",
    "template": "_Z3sumIdET_RKSt6vectorIS0_SaIS0_EE",
    "anonymous": "_ZN12_GLOBAL__N_15CacheIiE4findB5cxx11ERK3Key",
    "versioned scope": "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6appendEPKc",
    "abbreviated": "_ZNSaIcEC1Ev",
    "lambda": "_ZZ4mainENKUliE0_clEi",
    "clang's lambda": "_ZZ4mainENK3$_0clEv",
    "star": "_ZNK3PtrdeEv",
    "star equals": "_ZN3PtrmLEi",
    "less": "_ZltRK3KeyS1_",
    "rust": "_ZN4shop5order5total17h0123456789abcdefE",
    "rust trait": "_ZN70_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as"
    "$u20$core..ops..drop..Drop$GT$4drop17h0123456789abcdefE",
    "rust impl": "_ZN4core3fmt3num52_$LT$impl$u20$core..fmt..Display"
    "$u20$for$u20$u64$GT$3fmt17h0123456789abcdefE",
    "rust v0": "_RNvMNtCs1234_4shop4cartNtB2_4Cart3add",
    "parse": "parse",
    "parse's copy": "parse.constprop.0.isra.0",
    "parse's part": "parse.part.0",
    "parse's cold part": "parse.cold",
    "lone part": "lex.part.0",
    "nameless": ".Lnameless",
}

CASES = {
    "read": ["read", "method", "const method"],
    "::read": ["read"],
    "read*": ["read", "reader", "method", "const method"],
    "File::read": ["method", "const method"],
    "io::read": [],
    "io::File::read(char*, int)": ["method"],
    "io::File::read(char**,int) const": ["const method"],
    "read(char*, …)": ["method"],
    "non-virtual thunk to io::File::read(char*, int)": ["thunk"],
    "_ZN2io4File4readEPci": ["method"],
    "_ZNK2io*": ["const method"],
    "sum": ["template"],
    "sum<double>": ["template"],
    "sum<int>": [],
    "double sum<double>(std::vector<double, std::allocator<double> > const&)": ["template"],
    "*vector*": [],
    "Cache::find": ["anonymous"],
    "(anonymous namespace)::Cache<int>::find[abi:cxx11](Key const&)": ["anonymous"],
    "std::basic_string::append": ["versioned scope"],
    "std::allocator::allocator": ["abbreviated"],
    "main::{lambda#2}": ["lambda"],
    "main::{lambda#1}": ["clang's lambda"],
    "Ptr::operator*": ["star"],
    "operator<": ["less"],
    "order::total": ["rust"],
    "shop::order::total::h0123456789abcdef": ["rust"],
    "<Vec as Drop>::drop": ["rust trait"],
    "Vec::drop": ["rust trait"],
    "<u64 as Display>::fmt": ["rust impl"],
    "shop::cart::Cart::add": ["rust v0"],
    "parse": ["parse", "parse's copy"],
    "parse.constprop.0.isra.0": ["parse's copy"],
    "lex": ["lone part"],
    "*": [name for name in SYMBOLS if name not in ("parse's part", "parse's cold part")],
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    source = tmp_path_factory.mktemp("names") / "names.s"
    function = '.p2align 4; .type "{0}", %function; "{0}": .cfi_startproc; ret; .cfi_endproc\n'
    source.write_text("".join(map(function.format, SYMBOLS.values())))
    tool("gcc", "-shared", "-nostdlib", "-Wl,--eh-frame-hdr", source, "-o", source.with_suffix(".so"))
    return source.with_suffix(".so")


@pytest.fixture(scope="module")
def offsets(library):
    (first,) = plan(library, "::read").functions
    return {name: first["offset"] + 16 * index for index, name in enumerate(SYMBOLS)}


def test_patterns(library, offsets):
    names = {offset: name for name, offset in offsets.items()}
    functions = plan(library, *CASES).functions
    assert {
        pattern: [names[each["offset"]] for each in functions if each["queries"] >> query & 1]
        for query, pattern in enumerate(CASES)
    } == CASES


def test_code_with_no_symbol_goes_by_the_servers_name_for_it(library, offsets):
    plans = plan(library, f"+{offsets['nameless']:#x}")
    assert plans.names(0) == [f"app+{offsets['nameless']:#x}"]


def test_parts_belong_to_their_function_even_by_offset(library, offsets):
    parts = [offsets["parse's part"], offsets["parse's cold part"]]
    whole, *others = plan(library, offsets["parse"], *parts).functions
    assert sorted(whole["parts"]) == parts
    assert [each["refusal"] for each in others] == [Refusal.PART] * 2
    assert plan(library, "parse").texts(0, ALSO_INLINED) == ["parse"]


def test_near_names(library):
    plans = plan(library, "prase", "Reader", "cart::ad", "appe", "unheard_of", is_thorough=True)
    assert [plans.texts(query, NEAR_NAME)[:1] for query in range(5)] == [
        ["parse"],
        ["reader"],
        ["<shop::cart::Cart>::add"],
        ["std::__cxx11::basic_string::append"],
        [],
    ]


COMPILED = """
static inline __attribute__((always_inline)) int gone(int x) { return x * x + 3; }
static inline __attribute__((always_inline)) int both(int x) { return x * 7 + 1; }
int (*kept)(int) = both;
int caller(int x) { return gone(x) ^ both(x); }

volatile int is_new;
static int old_way(void) { return 1; }
static int new_way(void) { return 2; }
static void *choose(void) { return is_new ? new_way : old_way; }
int chosen(void) __attribute__((ifunc("choose")));
static void *choose_unseen(void) { return kept; }
int unseen(void) __attribute__((ifunc("choose_unseen")));
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    source = tmp_path_factory.mktemp("compiled") / "compiled.c"
    source.write_text(COMPILED)
    tool("gcc", "-O2", "-g", "-fPIC", "-shared", source, "-o", source.with_suffix(".so"))
    return source.with_suffix(".so")


def test_inlined_functions_are_told_of(compiled):
    plans = plan(compiled, "gone", "both", "caller", is_thorough=True)
    refusals = {each["name"]: each["refusal"] for each in plans.functions}
    assert refusals == {"gone": Refusal.INLINED, "both": Refusal.NONE, "caller": Refusal.NONE}
    assert [plans.texts(query, ALSO_INLINED) for query in range(3)] == [[], ["both"], []]


def test_an_indirect_function_stands_for_its_versions(compiled):
    versions = [each["offset"] for each in plan(compiled, "*_way").functions]
    assert len(versions) == 2
    assert [each["offset"] for each in plan(compiled, "chosen").functions] == versions
    assert [each["refusal"] for each in plan(compiled, "unseen").functions] == [Refusal.INDIRECT]
