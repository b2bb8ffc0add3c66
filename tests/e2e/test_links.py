"""The manual's relative links, the paths in its internals, and mentions of its pages all lead somewhere."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from harness.paths import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE_FOLDERS = ["agent", "cmake", "packaging", "schema", "server", "tests", "web"]
SOURCE_SUFFIXES = (".c", ".h", ".js", ".md", ".proto", ".py", ".sh", ".sql", ".toml", ".ts", ".txt", ".yaml")
# The reader of add-a-format.md creates these.
EXAMPLE_FILES = {"toy.c", "test_toy.py"}


def prose(page: Path) -> str:
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page: Path) -> Iterator[tuple[Path, str]]:
    """The file and the anchor, which may be empty."""
    for target in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def source_files() -> Iterator[Path]:
    yield ROOT / "dev"
    for top in SOURCE_FOLDERS:
        for folder, children, names in os.walk(ROOT / top):
            children[:] = set(children) - {"node_modules", "__pycache__"}
            yield from (Path(folder, name) for name in names)


def test_links_resolve():
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_lists_every_page_for_users():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert {page for page in PAGES[1:] if page.parent.name != "internals"} - listed == set()


def test_pages_that_the_source_mentions_exist():
    missing = [
        f"{file.relative_to(ROOT)}: {page}"
        for file in source_files()
        for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))
        if not (ROOT / page).exists()
    ]
    assert not missing


def test_paths_that_the_internals_name_exist():
    """A path is from the top of the repository. A file's name alone may be in any folder."""
    names = {file.name for file in source_files()} | EXAMPLE_FILES
    missing = [
        f"{page.name}: {path}"
        for page in PAGES
        if page.parent.name == "internals"
        for path in re.findall(r"`([\w.][\w./-]*)`", prose(page))
        if ("/" in path or path.endswith(SOURCE_SUFFIXES))
        and not (ROOT / path).exists()
        and path not in names
    ]
    assert not missing
