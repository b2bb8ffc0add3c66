"""Reads protobuf messages by field number. harness.pprof writes them."""

from collections import defaultdict


def read_varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        shift += 7
        at += 1
    return value | data[at] << shift, at + 1


class Message:
    def __init__(self, data: bytes) -> None:
        self._fields: dict[int, list[int | bytes]] = defaultdict(list)
        at = 0
        while at < len(data):
            tag, at = read_varint(data, at)
            if tag & 7 == 0:
                value, at = read_varint(data, at)
                self._fields[tag >> 3].append(value)
            else:
                size, at = read_varint(data, at) if tag & 7 == 2 else ({1: 8, 5: 4}[tag & 7], at)
                self._fields[tag >> 3].append(data[at : at + size])
                at += size

    def numbers(self, field: int) -> list[int]:
        """Packed or not."""
        numbers = []
        for value in self._fields[field]:
            if isinstance(value, int):
                numbers.append(value)
                continue
            at = 0
            while at < len(value):
                number, at = read_varint(value, at)
                numbers.append(number)
        return numbers

    def number(self, field: int) -> int:
        return [0, *self.numbers(field)][-1]

    def blobs(self, field: int) -> list[bytes]:
        return [value for value in self._fields[field] if isinstance(value, bytes)]

    def messages(self, field: int) -> list["Message"]:
        return [Message(blob) for blob in self.blobs(field)]
