"""Two builds of one program, for comparing."""

from collections.abc import Sequence
from pathlib import Path

from harness import programs
from harness.programs import GCC_CXX_RECIPE, INSTRUMENT, PROGRAMS, SHARED


def requests_program(is_regressed: bool) -> Path:
    return programs.build("regressions.c", flags=["-O2", *INSTRUMENT, f"-DREGRESSED={int(is_regressed)}"])


def json_services(folder: Path) -> Sequence[Path]:
    """The second copies each item of an order in read_lines, for want of an ampersand."""
    source = PROGRAMS / "json_service.cpp"
    copying = folder / source.name
    copying.write_text(source.read_text().replace("const auto &item", "const auto item"))
    objects = [programs.compile_object(each, "gcc", ["-O2", *GCC_CXX_RECIPE]) for each in (source, copying)]
    return [programs.link("json_service", [each], "gcc", SHARED) for each in objects]
