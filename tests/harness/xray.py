"""Writes the files of XRay's profiling mode."""

import struct
from collections.abc import Sequence

# A path of function numbers from the root, its calls, and its ticks with those of its callees.
Record = tuple[Sequence[int], int, int]


def xray_profile(
    *threads: Sequence[Record], names: Sequence[str] = (), written_s: int = 1_700_000_000
) -> bytes:
    """With `names` in front, as emberline upload --binary puts them."""
    out = "".join(f"{line}\n" for line in ["XRay functions:", *names, ""]).encode() if names else b""
    out += struct.pack("<8sQQQ", b"forpyarx", 0x20180424, written_s * 10**9, 1)
    for number, records in enumerate(threads):
        block = b"".join(
            struct.pack(f"<{len(path) + 1}iQQ", *reversed(path), 0, calls, ticks)
            for path, calls, ticks in records
        )
        out += struct.pack("<IIQ", 16 + len(block), number, 100 + number) + block
    return out
