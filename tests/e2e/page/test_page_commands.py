"""The commands that the page offers to copy, run in a shell against a server that wants tokens."""

import os
import subprocess

import pytest
from page_profiles import START_S
from playwright.sync_api import expect

from harness.paths import BUILD
from harness.secured import SecuredServer
from harness.upload import Upload


@pytest.mark.parametrize("export", [0, pytest.param(1, marks=pytest.mark.extra_tools)], ids=["curl", "pprof"])
def test_each_copied_command_works_as_it_stands(own_ui, tmp_path, export):
    ui = own_ui
    ui.requests_may_fail = True
    program = tmp_path / "it's $(a) program"
    subprocess.run(["cc", "-g", "-xc", "-", "-o", program], input=b"int main(void) {}", check=True)
    upload = Upload("a $(service)", START_S)
    upload.frame("work", "code", module=str(program), offset=0x100, pc=0x110)
    upload.series().metric("cpu", {"work": 3_000_000})

    with SecuredServer(tmp_path) as server:

        def run(command, role):
            # Not exported, as when it is typed at a prompt.
            script = f"EMBERLINE_TOKEN={server.token(role)}\n{command.inner_text()}"
            env = os.environ | {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}"}
            done = subprocess.run(
                script, shell=True, cwd=tmp_path, env=env, input="top\n", capture_output=True, text=True
            )
            assert done.returncode == 0, done.stderr
            return done.stdout

        server.post(upload.encode())
        ui.open(server, function="work")
        ui.page.get_by_label("Token").fill(server.token("read"))
        ui.page.keyboard.press("Enter")
        expect(ui.details).to_contain_text("set EMBERLINE_TOKEN to the write token")
        run(ui.details.locator(".command"), "write")
        assert program.name in server.text("symbols")

        ui.press("e")
        assert "work" in run(ui.page.locator(".copyable pre").nth(export), "read")
        assert ui.page.locator(".copyable pre").count() == 2
        assert server.token("read") not in ui.page.content()
