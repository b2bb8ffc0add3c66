"""Files in formats that the server does not read are refused by name."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pytest

TEXT = b"a;b 1\n"


def archived(kind):
    out = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr("a.folded", TEXT)
    else:
        with tarfile.open(fileobj=out, mode="w:gz", format=kind) as archive:
            archive.addfile(tarfile.TarInfo("a.folded"))
    return out.getvalue()


FILES = [
    (b"FLR\0\0\2\0\1", "JFR recording"),
    (gzip.compress(b"FLR\0\0\2\0\1"), "JFR recording"),
    (b"PERFILE2h\0\0\0", "perf script"),
    (b'{"$schema":"https://www.speedscope.app/file-format-schema.json"}', "speedscope"),
    (b'{"nodes":[{"id":1,"callFrame":{}}]}', "cpuprofile"),
    (b'\xef\xbb\xbf[\r\n  {\r\n    "ph": "X"}]', "Chrome trace"),
    (b'{"profile": []}\n', "is JSON"),
    (b'<?xml version="1.0"?>\n<!DOCTYPE svg>\n<svg version="1.1">', "SVG image"),
    (b"\n<!DOCTYPE html>\n<title>404</title>", "HTML page"),
    (b"goroutine profile: total 4\n1 @ 0x1\n", "debug="),
    (b"go 1.22 trace\0\0\0", "go tool trace"),
    (b"# callgrind format\nversion: 1\n", "callgrind"),
    (b"\3\0\0\0\xff\0\0\0", "XRay log of the basic mode"),
    (b"\x7fELF\2\1\1\0", "--binary"),
    (archived("zip"), "zip archive"),
    (archived(tarfile.GNU_FORMAT), "tar archive"),
    (archived(tarfile.PAX_FORMAT), "tar archive"),
    (lzma.compress(TEXT), "xz"),
    (bz2.compress(TEXT), "bzip2"),
    (b"\xca\xfe\xba\xbe\0\0", "NUL byte at offset 4"),
    (b"Dear reader,\nthis is a letter.\n", "line 1"),
    (b"Chapter one 1\nChapter two 17\n", "not a profile"),
]


@pytest.mark.parametrize(("body", "cause"), FILES, ids=[cause for _, cause in FILES])
def test_refused_by_name(refused, body, cause):
    assert cause in refused(body, service="s").message


def test_frames_with_brackets_are_not_json_or_markup(server):
    for name in ["{main}", "[unknown]", "<module>", "[{x}]"]:
        server.post(f"{name};f 1\n".encode(), service=name)
        assert server.folded(name, "samples") == {f"{name};f": 1}
