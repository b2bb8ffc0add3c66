"""Makes pprof files of a program, with draw.c."""

import ctypes
import hashlib
from collections.abc import Iterable, Sequence
from ctypes import POINTER, c_char_p, c_double, c_uint32, c_uint64
from itertools import accumulate

from bench.fleet.program import Program
from harness.paths import BUILD
from harness.pprof import field, message

PERIOD_NS = 10_000_000
DURATION_NS = 10_000_000_000
# Stacks are sorted and cut into this many groups of equal weight, so that a group is a part of the program.
GROUPS = 64

# One column, as from the Rust, Python and Ruby SDKs. Go's adds a count, which only some servers keep.
HEAD_STRINGS = [b"", b"cpu", b"nanoseconds", b"/usr/bin/app"]
HEAD = b"".join(
    [
        field(1, message(1, 2)),
        field(3, message(1, 0x400000, 0x4000000, 0, 3, len(HEAD_STRINGS), 1, 1, 1, 1)),
        field(10, DURATION_NS),
        field(11, message(1, 2)),
        field(12, PERIOD_NS),
        *(field(6, text) for text in HEAD_STRINGS),
    ]
)


class CProgram(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("tickets", "stacks", "locations", "functions", "strings")),
        *((name, POINTER(c_uint32)) for name in ("ticket_stack", "stack_start", "stack_location")),
        *((name, POINTER(c_uint32)) for name in ("location_address", "location_start")),
        *((name, POINTER(c_uint32)) for name in ("line_function", "line_number")),
        *((name, POINTER(c_uint32)) for name in ("function_name", "function_file", "function_line")),
        ("string_start", POINTER(c_uint32)),
        ("text", c_char_p),
    )


class CRecipe(ctypes.Structure):
    _fields_ = (
        *((name, c_uint64) for name in ("seed", "build", "period_ns")),
        *((name, c_uint32) for name in ("samples", "groups")),
        ("weight_sums", POINTER(c_double)),
        ("head", c_char_p),
        *((name, c_uint32) for name in ("head_size", "head_strings")),
    )


def column(values: Iterable[int]) -> "ctypes.Array[c_uint32]":
    items = list(values)
    return (c_uint32 * len(items))(*items)


def starts(rows: Iterable[Sequence[object]]) -> "ctypes.Array[c_uint32]":
    return column(accumulate(map(len, rows), initial=0))


def columns(program: Program) -> CProgram:
    texts = dict.fromkeys(text for function in program.functions for text in (function.name, function.file))
    strings = {text: row for row, text in enumerate(texts)}
    in_order = sorted(range(len(program.stacks)), key=program.paths.__getitem__)
    return CProgram(
        tickets=sum(program.weights),
        stacks=len(program.stacks),
        locations=len(program.locations),
        functions=len(program.functions),
        strings=len(strings),
        ticket_stack=column(stack for stack in in_order for _ in range(program.weights[stack])),
        stack_start=starts(program.stacks),
        stack_location=column(place for stack in program.stacks for place in reversed(stack)),
        location_address=column(place.address for place in program.locations),
        location_start=starts(place.lines for place in program.locations),
        line_function=column(function for place in program.locations for function, _ in place.lines),
        line_number=column(line for place in program.locations for _, line in place.lines),
        function_name=column(strings[function.name] for function in program.functions),
        function_file=column(strings[function.file] for function in program.functions),
        function_line=column(function.line for function in program.functions),
        string_start=starts(text.encode() for text in strings),
        text="".join(strings).encode(),
    )


class Drawer:
    def __init__(self, program: Program) -> None:
        self._draw = ctypes.CDLL(str(BUILD / "tests/bench/fleet/libfleet_draw.so")).fleet_draw
        self._program = columns(program)
        self._out = ctypes.create_string_buffer(1 << 22)

    def draw(
        self,
        seed: int,
        version: str,
        start_ms: int,
        samples: int,
        weight_sums: "ctypes.Array[c_double]",
        tally: "ctypes.Array[c_uint32]",
    ) -> bytes:
        """`weight_sums` has the running sums of the groups' weights. `tally` counts each stack's samples."""
        build_id = hashlib.sha1(version.encode()).hexdigest()
        head = HEAD + field(6, build_id.encode()) + field(9, start_ms * 1_000_000)
        build = int(build_id[:16], 16)
        recipe = CRecipe(
            seed, build, PERIOD_NS, samples, GROUPS, weight_sums, head, len(head), len(HEAD_STRINGS) + 1
        )
        size = self._draw(ctypes.byref(self._program), ctypes.byref(recipe), tally, self._out, len(self._out))
        assert size, "the file is too large"
        return ctypes.string_at(self._out, size)
