"""Writes pprof files field by field, so that tests can break the rules too; and asks `go tool pprof`."""

import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path


def varint(number: int) -> bytes:
    number &= 2**64 - 1
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values: int | bytes) -> bytes:
    """Fields 1, 2, 3 and so on, less those that are 0."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1) if value != 0)


class Pprof:
    """`types` is as in "samples/count cpu/nanoseconds". Ids are multiples of `id_step`."""

    def __init__(
        self, types: str, start_s: float = 0, duration_s: float = 0, id_step: int = 1, packed: bool = True
    ) -> None:
        self.strings = {b"": 0}
        self.id_step = id_step
        self.packed = packed
        self.fields = [field(1, self.type(name)) for name in types.split()]
        self.fields += [field(9, round(start_s * 1000) * 10**6), field(10, round(duration_s * 1000) * 10**6)]
        self._ids: dict[int, dict[bytes, int]] = {3: {}, 4: {}, 5: {}}

    def string(self, text: str | bytes) -> int:
        return self.strings.setdefault(text.encode() if isinstance(text, str) else text, len(self.strings))

    def type(self, name: str) -> bytes:
        return message(*map(self.string, name.split("/")))

    def period(self, name: str, period: int) -> "Pprof":
        self.fields += [field(11, self.type(name)), field(12, period)]
        return self

    def _entry(self, number: int, body: bytes) -> int:
        ids = self._ids[number]
        if body not in ids:
            ids[body] = (len(ids) + 1) * self.id_step
            self.fields.append(field(number, field(1, ids[body]) + body))
        return ids[body]

    def mapping(self, path: str, start: int, limit: int, offset: int = 0, build_id: str = "") -> int:
        return self._entry(3, message(0, start, limit, offset, self.string(path), self.string(build_id)))

    def _line(self, text: str | bytes) -> bytes:
        name, _, place = (text.encode() if isinstance(text, str) else text).partition(b"@")
        file, _, line = place.partition(b":")
        function = self._entry(5, message(0, self.string(name), 0, self.string(file)))
        return field(4, message(function, int(line or 0)))

    def location(self, *lines: str | bytes, mapping: int = 0, address: int = 0) -> int:
        """Each line is "NAME" or "NAME@FILE:LINE", and is inlined into the one before."""
        return self._entry(4, message(0, mapping, address) + b"".join(map(self._line, reversed(lines))))

    def _numbers(self, number: int, values: Iterable[int]) -> bytes:
        if self.packed:
            return field(number, b"".join(map(varint, values)))
        return b"".join(field(number, value) for value in values)

    def _label(self, key: str, value: str | int | tuple[int, str]) -> bytes:
        if isinstance(value, str):
            return field(3, message(self.string(key), self.string(value)))
        number, unit = value if isinstance(value, tuple) else (value, "")
        return field(3, message(self.string(key), 0, number, self.string(unit)))

    def sample(
        self,
        stack: str | Sequence[int],
        *values: int,
        labels: Mapping[str, str | int | tuple[int, str]] | None = None,
    ) -> "Pprof":
        """The stack is from the root: locations, or "main;parse|peek", where peek is inlined into parse."""
        if isinstance(stack, str):
            stack = [self.location(*place.split("|")) for place in stack.split(";") if place]
        body = self._numbers(1, reversed(stack)) + self._numbers(2, values)
        self.fields.append(field(2, body + b"".join(self._label(*item) for item in (labels or {}).items())))
        return self

    def encode(self) -> bytes:
        return b"".join(self.fields + [field(6, text) for text in self.strings])


def go_pprof(*arguments: str | Path) -> str:
    command = ["go", "tool", "pprof", "-symbolize=none", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def go_top(source: str | Path, column: int | str, unit: str, *options: str) -> dict[str, tuple[int, int]]:
    """Each function's flat and cumulative value, by `go tool pprof -top`, with nothing left out."""
    everything = ["-nodefraction=0", "-edgefraction=0", "-nodecount=0"]
    text = go_pprof("-top", *everything, f"-sample_index={column}", f"-unit={unit}", *options, source)
    rows = re.findall(r"^ *(-?\d+)[a-zA-Z]* +\S+% +\S+% +(-?\d+)[a-zA-Z]* +\S+%  (.*)$", text, re.MULTILINE)
    return {
        re.sub(r" \((partial-)?inline\)$", "", name): (int(flat), int(total))
        for flat, total, name in rows
        if int(flat) or int(total)
    }
