"""The values of arguments and results, in programs that have no hooks."""

import pytest

from harness import programs
from harness.profiled import complaints, profile
from harness.programs import IS_EMULATED, SHARED, build, sanitizers
from harness.values import exactly

pytestmark = [pytest.mark.also_launched(quick=True), pytest.mark.emulated]

AGENT = ("-Wl,--no-as-needed", *SHARED)
BUILDS = ["gcc -O0", "gcc -O2", *["clang -O0", "clang -O2"] * (not (sanitizers() or IS_EMULATED))]
UNREADABLE = "(unreadable)"

# What each value is in all 100 calls, or how often it is what.
SCALARS = {
    "scalars:whole": -5,
    "scalars:arg2": -6,
    "scalars:small": 65000,
    "scalars:huge": {3: 75, 2**64 - 1: 25},
    "scalars:flag": {"true": 10, "false": 90},
    "scalars:whole:hex": "0xfffffffb",
    "scalars:small:i64": 65000,
    "scalars:ret": -6,
    "many:f": 6,
    "many:g": 7,
    "many:arg8": 8,
    "many:i": -9,
    "many:j": "x" * 60 + "...",
    "after_others:mixed.count": 21,
    "after_others:large.words[3]": 22,
    "after_others:pair.first": 23,
    "after_others:pair.second": -24,
    "after_others:pair.third": 25,
    "after_others:last": 26,
    "make_pair:ret.first": 30,
    "make_pair:ret.third": 32,
    "feel:mood": {"GLOOMY": 50, "MERRY": 40, -77: 10},
    "feel:ret": {"HIGH": 50, 251: 50},
    "overwrite:changed": 40,
    "use_half:pair.third": 44,
    "local:real": 50,
    "local:arg3": 50,
}
POINTERS = {
    "serve:c->argc": 2,
    "serve:c->argv[1]": "key",
    "serve:**c->argv": ord("S"),
    "serve:c->next->argc": 5,
    "serve:(*c).pair.first": -7,
    "serve:c->handler": "on_request",
    "serve:c->next->handler": "(null)",
    "serve:ret->argc": 5,
    "point:*number": 2,
    "point:*anything:i32": -7,
    "point:text": {"edge": 25, UNREADABLE: 25, "(null)": 25, "": 25},
} | {
    f"inspect:c->{field}": {value: 25, UNREADABLE: 75}
    for field, value in {
        "low": 5,
        "middle": -200,
        "wide": 2**39,
        "port_high": 0x12,
        "tag": "abcd",
        "grid[1][2]": -6,
        "load:hex": "0x3fe0000000000000",
        "users": 11,
    }.items()
}
METHODS = {
    "shop::Till::Till:n": 10,
    "ring:this->n_": 10,
    "ring:arg1->name": "till",
    "ring:this->hidden": 2,
    "ring:this->uses": 3,
    "ring:handle.number": 11,
    "ring:price": 12,
    "ring:size": "large",
    "shop::add:arg3": -22,
}
UNTYPED = {
    "scalars:arg1:i32": -5,
    "scalars:ret:u32": 2**32 - 6,
    "many:arg7": 7,
    "many:arg9:i32": -9,
    "point:*arg1:i32": 2,
    "point:arg2:str": POINTERS["point:text"],
}


def program(source, how="gcc -O2", debug="-g"):
    compiler, level = how.split()
    return build(f"patch/{source}", compiler, [level, debug, "-w", "-falign-functions=32"], AGENT)


def values_of(seen, name):
    """What is no number is in a second site, of texts."""
    return {
        value: count
        for site in seen.get("values", site=name)["sites"]
        for value, count in exactly(site).items()
    }


def check(server, path, truths):
    seen, _ = profile(server, path, EMBERLINE_VALUES=";".join(truths))
    expected = {
        name: {
            str(value): count for value, count in (truth if isinstance(truth, dict) else {truth: 100}).items()
        }
        for name, truth in truths.items()
    }
    assert {name: values_of(seen, name) for name in truths} == expected
    return seen


def refusal(path, values, tmp_path):
    run = programs.run([path], {"EMBERLINE_VALUES": values, "EMBERLINE_OUTPUT": str(tmp_path / "uploads")})
    assert run.status == 0
    return "".join(complaints(run.stderr)).partition(" is not recorded: ")[2]


@pytest.mark.parametrize("how", BUILDS)
def test_arguments_and_results_are_typed(server, how):
    seen = check(server, program("arguments.c", how), SCALARS | POINTERS)
    assert seen.functions()["inspect"] == 100
    assert seen.paths("unwinds") == {}
    assert [caller["name"] for caller in seen.site("scalars:ret")["functions"]] == ["scalars"]


@pytest.mark.not_launched
@pytest.mark.parametrize("how", BUILDS)
def test_methods_bases_and_references(server, how):
    check(server, program("methods.cpp", how), METHODS)


@pytest.mark.not_launched
def test_dwarf_4_places_bit_fields_in_another_way(server):
    check(server, program("arguments.c", debug="-gdwarf-4"), POINTERS)


@pytest.mark.not_launched
@pytest.mark.parametrize("debug", ["-g0", "-g1"])
def test_with_no_types_registers_are_read_as_asked(server, debug):
    check(server, program("arguments.c", debug=debug), UNTYPED)


@pytest.mark.not_launched
@pytest.mark.skipif(bool(sanitizers()), reason="the sanitizers leave no tail call")
def test_what_only_an_optimiser_does(server):
    truths = {"pass_on:ret": {7: 50, "(tail call)": 50}, "local:fixed": 6, "local:%arg1:i32": 50}
    check(server, program("arguments.c"), truths)


REFUSED = {
    ("arguments.c", "gcc -O2", "-g"): {
        "scalars:hole": 'no parameter "hole"; it has whole, tiny, small, huge, flag',
        "scalars:arg0": "the first argument is arg1",
        "scalars:whole+1": "may only end in :str, :i32",
        "scalars:whole:str": "it is no pointer",
        "serve:c->args": 'client has no field "args"; its fields are argc, argv, next, pair, low',
        "serve:c->pair": "a whole struct, class or union; its fields are first, second, third",
        "serve:c->grid[2][0]": "only 2 elements",
        "serve:c->next->next->next->next->argc": "more than 4 reads",
        "serve:c->argv[": "a number must come at the end",
        "after_others:ratio": "floating-point",
        "point:*anything": "its type is not known",
        "point:ret": "returns nothing",
        "local:unused": "the optimiser has removed it",
        "local:ret": "may have removed the result",
    },
    ("arguments.c", "gcc -O2", "-g0"): {
        "scalars:whole": "no debug information",
        "serve:arg1->argc": 'the type that has "argc" is not known',
        "local:arg3": "may have changed the arguments",
    },
    ("arguments.c", "clang -O2", "-g"): {
        "use_half:pair.first": "optimised out",
        "local:unused": "the optimiser has removed it",
        "local:ret": "may have removed the result",
    },
    ("methods.cpp", "gcc -O2", "-g"): {
        "ring:this->shared": "virtual base",
        "ring:this->instances": "no field",
    },
    ("methods.cpp", "clang -O0", "-g"): {"ignore_first:second": "leaves out a parameter"},
}


@pytest.mark.not_launched
@pytest.mark.parametrize("case", [case for case in REFUSED if case[1] in BUILDS], ids=" ".join)
def test_what_cannot_be_read_rightly_is_refused(case, tmp_path):
    for value, reason in REFUSED[case].items():
        assert reason in refusal(program(*case), value, tmp_path), value


@pytest.mark.not_launched
def test_every_value_that_is_refused_is_named(tmp_path):
    said = refusal(program("arguments.c"), "scalars:a;scalars:whole;many:z;feel:b", tmp_path)
    assert said.endswith("Also not recorded: many:z, feel:b")
