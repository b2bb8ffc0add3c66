"""Chromium with its sandbox on: namespaces, an empty root, seccomp filters, and counts of threads."""

import re
import shutil
import subprocess

import pytest

from harness.launcher import UNPRIVILEGED

pytestmark = [
    pytest.mark.extra_tools,
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium"),
    pytest.mark.skipif(
        subprocess.run(["unshare", "--user", "true"], capture_output=True, cwd="/", **UNPRIVILEGED).returncode
        != 0,
        reason="needs user namespaces for an ordinary user",
    ),
]

OFFLINE = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
]
PAGE = """<body><script>
let sum = 0;
for (let i = 0; i < 1e8; i++) sum = (sum * 31 + i) % 1000003;
document.body.textContent = `sum ${sum}`;
</script>"""


def browse(stage, *launcher):
    page = stage.folder / "page.html"
    page.write_text(PAGE)
    profile = stage.folder / ("launched" if launcher else "alone")
    command = ["chromium", *OFFLINE, f"--user-data-dir={profile}", "--dump-dom", page.as_uri()]
    return stage.run(*launcher, *command, **UNPRIVILEGED)


def test_it_behaves_as_it_does_alone_and_the_renderer_is_in_the_profile(stage):
    alone, launched = browse(stage), browse(stage, *stage.launcher)
    assert re.search(r"sum \d+", alone.stdout), alone
    assert (launched.returncode, launched.stdout) == (0, alone.stdout), launched
    assert not re.search(r"FATAL|seccomp-bpf failure|ld\.so|multiple threads", launched.stderr), launched
    assert "seccomp filter" not in launched.stderr
    assert stage.seen.under("ChromeMain") > 0
    # The script's compiled code, which only the renderer runs, is in no file.
    is_refused = "[unsampled], because" in launched.stderr
    assert stage.seen.under("[unsampled]" if is_refused else "[unknown]") > 100e6
