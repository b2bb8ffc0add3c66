"""Writes CPU profiles in the format of gperftools."""

import struct
from collections.abc import Iterable, Sequence


def cpu_profile(
    period_us: int, records: Iterable[tuple[int, Sequence[int]]], maps: str = "", word: str = "<Q"
) -> bytes:
    """A record is a count, and addresses from the innermost. `word` is a format of the struct module."""
    words = [0, 3, 0, period_us, 0]
    for count, addresses in [*records, (0, [0])]:
        words += [count, len(addresses), *addresses]
    return b"".join(struct.pack(word, value) for value in words) + maps.encode()
