"""What CPack makes, used as docs/guides/install.md says. Only installed programs take part."""

import re
import subprocess
from contextlib import contextmanager

import pytest
from machines import overlaid, rooted, under

from harness.paths import BUILD
from harness.profiled import Profile
from harness.projects import CALLS, write_project
from harness.server import Server

NAMES = "emberline-server emberline-planner emberline-agent-dev emberline-agent"
UNIT = "lib/systemd/system/emberline.service"

BUSY = """
#include <time.h>
__attribute__((noipa)) static void spin(void) { for (volatile int i = 0; i < 1000000; i++) {} }
int main(void) { for (int i = 0; i < 7 || (!COUNTED && clock() < CLOCKS_PER_SEC / 5); i++) spin(); }
"""


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder], check=True)
    return folder


@contextmanager
def debs_installed(machine, packages):
    machine.run(f"{machine.dpkg} --install {packages}/*.deb")
    yield machine
    machine.run(f"{machine.dpkg} --purge {NAMES}")
    assert (
        machine.run(f"find {machine.prefix}/bin {machine.prefix}/lib -maxdepth 3 -name '*emberline*' || true")
        == ""
    )


@pytest.fixture(scope="module", params=["debs", "debs in another root", "tarball"])
def machine(request, packages, tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    if request.param == "debs":
        with overlaid(folder) as bare, debs_installed(bare, packages) as machine:
            yield machine
    elif request.param == "debs in another root":
        with debs_installed(rooted(folder), packages) as machine:
            yield machine
    else:
        (tarball,) = packages.glob("*.tar.gz")
        subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "-C", folder], check=True)
        yield under(folder)


@pytest.fixture(scope="module")
def server(machine, tmp_path_factory):
    """Started with the unit's command line, but on a free port."""
    state = tmp_path_factory.mktemp("state")
    (state / "emberline").mkdir()
    (command,) = re.findall("^ExecStart=(.*)", machine.run(f"cat {machine.prefix}/{UNIT}"), re.M)
    with machine.start(f"LISTEN=127.0.0.1:0; exec {command.replace('%S', str(state))}", "/") as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            server = Server(state / "emberline/emberline.db", int(line.rsplit(":", 1)[1]))
            machine.variables["EMBERLINE_URL"] = server.url
            yield server
        finally:
            process.terminate()
    assert (process.returncode, server.db.exists()) == (0, True)


def test_emberline_run(machine, server, tmp_path):
    (tmp_path / "app.c").write_text(BUSY)
    machine.run("cc -O2 -DCOUNTED=0 app.c -o sampled && emberline run -- ./sampled", tmp_path)
    assert machine.run("emberline-query top --service sampled --limit 1").splitlines()[3].endswith(" spin")
    assert machine.run("emberline run -- printenv LD_PRELOAD").startswith(f"{machine.prefix}/lib")


@pytest.mark.parametrize("way", ["emberline run -- ./patched", "./patched"], ids=["launched", "alone"])
def test_the_planner_is_found(machine, server, tmp_path, way):
    (tmp_path / "app.c").write_text(BUSY)
    service = f"patched-{len(way)}"
    machine.run("cc -O2 -DCOUNTED=1 app.c -o patched $(pkg-config --libs emberline)", tmp_path)
    machine.run(f"EMBERLINE_SERVICE={service} EMBERLINE_COUNT=spin {way}", tmp_path)
    assert Profile(server, service).paths() == {"spin": 7}


@pytest.mark.parametrize("module", ["emberline", "emberline-static"])
def test_pkg_config(machine, server, tmp_path, module):
    (tmp_path / "app.c").write_text(BUSY)
    build = f"cc -O2 -DCOUNTED=1 -finstrument-functions app.c $(pkg-config --cflags --libs {module})"
    machine.run(f"{build} -o {module} && ./{module}", tmp_path)
    assert Profile(server, module).paths() == {"main": 1, "main;spin": 7}


def test_find_package(machine, server, tmp_path):
    write_project(tmp_path, "find_package(emberline REQUIRED)")
    machine.run("cmake -B out -G Ninja && cmake --build out && out/app", tmp_path)
    (found,) = re.findall("^emberline_DIR:PATH=(.*)", (tmp_path / "out/CMakeCache.txt").read_text(), re.M)
    assert machine.run(f"realpath {found}").startswith(f"{machine.prefix}/lib")
    assert Profile(server, "app").paths() == CALLS


def test_every_command_has_a_man_page_with_all_its_options(machine):
    commands = re.findall(r"^  (\w+)  ", machine.run("emberline --help"), re.M)
    assert "serve" in commands
    for command in ["emberline", "emberline-query", *(f"emberline {word}" for word in commands)]:
        page = machine.run(f"zcat -f {machine.prefix}/share/man/man1/{command.replace(' ', '-')}.1*")
        options = set(re.findall(r"--[a-z-]+", machine.run(f"{command} --help")))
        assert set(re.findall(r"--[a-z-]+", page.replace("\\-", "-"))) >= options != set()


def test_the_service_listens_on_loopback_and_is_not_enabled(machine):
    assert "\nEnvironment=LISTEN=127.0.0.1:4747\n" in machine.run(f"cat {machine.prefix}/{UNIT}")
    if machine.enter:
        assert machine.run("find /etc/systemd -name 'emberline*'") == ""


def test_the_agent_needs_little_and_the_server_needs_the_agent(packages):
    def needs(name):
        (deb,) = packages.glob(f"{name}_*.deb")
        text = subprocess.check_output(["dpkg-deb", "--field", deb, "Depends"], text=True)
        return {need.split()[0].removesuffix("t64") for need in text.split(",")}

    assert needs("emberline-agent") == {"libc6", "libcurl4", "libprotobuf-c1", "libzstd1"}
    assert needs("emberline-agent-dev") == {"emberline-agent", "libprotobuf-c-dev", "libzstd-dev"}
    assert needs("emberline-server") > {
        "emberline-agent",
        "emberline-planner",
        "curl",
        "libmicrohttpd12",
        "libsqlite3-0",
    }
