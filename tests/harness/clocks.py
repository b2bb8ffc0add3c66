"""Runs a program with a wrong clock, by libfaketime."""

from pathlib import Path


def variables(offset: str) -> dict[str, str]:
    """For an offset such as "+2h"."""
    (library,) = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    return {
        "LD_PRELOAD": str(library),
        "FAKETIME": offset,
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }


def launcher(offset: str) -> list[str]:
    return ["env", *map("=".join, variables(offset).items())]
