"""Checks that includes go only downwards, by the layers.txt of each folder that is named."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def read_layers(root: Path) -> dict[Path, int]:
    lines = (line.split("#")[0].split() for line in (root / "layers.txt").read_text().splitlines())
    return {root / folder: height for height, folders in enumerate(lines) for folder in folders}


def included_files(source: Path, root: Path) -> Iterator[Path]:
    """Those that the compiler would find beside the source, or from the root."""
    for name in INCLUDE.findall(source.read_text()):
        candidates = (Path(os.path.normpath(folder / name)) for folder in (source.parent, root))
        yield from [path for path in candidates if path.is_file()][:1]


def faults(root: Path) -> Iterator[str]:
    layers = read_layers(root)
    yield from (
        f"{folder}: layers.txt lists it, and it is not there" for folder in layers if not folder.is_dir()
    )
    for source in sorted(root.rglob("*.[ch]")):
        if source.parent not in layers:
            yield f"{source}: its folder is not in {root / 'layers.txt'}"
            continue
        for header in included_files(source, root):
            height = layers.get(header.parent, sys.maxsize)
            if header.parent != source.parent and height >= layers[source.parent]:
                yield f"{source}: includes {header}, whose folder is not on an earlier line of layers.txt"


if __name__ == "__main__":
    sys.exit("\n".join(fault for root in sys.argv[1:] for fault in faults(Path(root))) or 0)
