"""The plans for whole libraries, held against what objdump and readelf make of them."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.plans import NO_HOOK, plan, tool

pytestmark = pytest.mark.emulated

LINE = re.compile(r"^ *([0-9a-f]+):\t(?:(?:bnd|notrack|repz|data16|cs) +)*(\S+)(.*)", re.M)
ADDRESS = re.compile(r"\b([0-9a-f]+) <")
# objdump shows each of these as one instruction with the fwait before it.
AFTER_WAIT = {"fclex", "finit", "fsave", "fstcw", "fstenv", "fstsw"}
STOPS = {"jmp", "ret", "ud2", "hlt", "call"}


@dataclass
class Instruction:
    name: str
    end: int
    address: int | None  # that it refers to

    @property
    def is_filler(self):
        return self.name.startswith("nop") or self.name in ("int3", "xchg")

    @property
    def is_jump(self):
        return re.fullmatch(r"j\w+|b|b\.\w+|[ct]bn?z", self.name)


def disassemble(library):
    lines = []
    for start, name, operands in LINE.findall(
        tool("objdump", "-dz", "-j.text", "--no-show-raw-insn", library)
    ):
        if name in AFTER_WAIT:
            lines.append((int(start, 16), "fwait", ""))
        lines.append((int(start, 16) + (name in AFTER_WAIT), name, operands))
    starts = [start for start, _, _ in lines]
    return {
        start: Instruction(name, end, int(found[1], 16) if (found := ADDRESS.search(operands)) else None)
        for start, end, (_, name, operands) in zip(starts, [*starts[1:], starts[-1] + 1], lines, strict=True)
    }


def bounds_in(library):
    found = re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", tool("readelf", "-wNf", library))
    return {int(start, 16): int(end, 16) for start, end in found}


def starts_in(code, start, end):
    while start < end and start in code:
        yield start
        start = code[start].end


def find_dead_bytes(code, targets):
    """Padding that follows an instruction that does not go on, and that no jump leads to."""
    dead, is_dead = set(), False
    for start, instruction in code.items():
        if instruction.is_filler and is_dead and start not in targets:
            dead.update(range(start, instruction.end))
        else:
            is_dead = instruction.name in STOPS
    return dead


def check_point(point, code, targets, dead):
    start, end = point["offset"], point["offset"] + point["copied"]
    copied = list(starts_in(code, start, end))
    assert [code[each].end for each in copied[-1:]] == [end], point
    assert set(range(code[start].end, start + point["room"])) <= dead
    assert point["is_call"] or not {code[each].name for each in copied} & {"call", "bl", "syscall", "svc"}
    assert {code[each].address for each in copied if not point["ending"]} - {None} <= {
        target for _, _, target in point["links"]
    }
    if point["site"] == 0:
        assert not targets & set(copied[1:])
    return copied + list(starts_in(code, point["ending"], point["ending"] + 16))


@pytest.mark.parametrize("name", ["libm.so.6", pytest.param("libstdc++.so.6", marks=pytest.mark.slow)])
def test_a_library(name):
    library = Path(tool("gcc", f"-print-file-name={name}").strip())
    code, bounds = disassemble(library), bounds_in(library)
    text = range(min(code), max(code))
    targets = {each.address for each in code.values() if each.is_jump}
    dead = find_dead_bytes(code, targets)
    functions = [each for each in plan(library, "*").functions if each["offset"] in text][:-1]
    assert sum(not each["refusal"] for each in functions) > 0.95 * len(functions) > 400

    for function in functions:
        start = function["offset"]
        assert {pad + byte for pad in function["pads"] for byte in range(5)} <= dead, function
        hooked = set()
        for point in function["points"]:
            run = check_point(point, code, targets, dead)
            hooked.update(run if point["hook_at"] != NO_HOOK else [])
            if point["site"] == 0:
                assert not targets & set(starts_in(code, code[start].end, point["offset"] + 1)), function
        if not function["refusal"]:
            own = starts_in(code, start, bounds.get(start, start))
            assert {each for each in own if code[each].name.startswith("ret")} <= hooked, function
