"""The incidents of harness.incidents, in random programs and in the stacks of two real ones."""

import random
import sys
import tempfile
from pathlib import Path

from bench.compare.score import Score
from harness import programs
from harness.incidents import KINDS, Program, Stage, odd_host, random_program
from harness.server import EMBERLINE, Server

TRIALS = 40
MOST_STACKS = 500
PYTHON_WORK = (
    "import ast, difflib, json, pathlib, re\n"
    "for path in sorted(pathlib.Path(ast.__file__).parent.glob('*.py')):\n"
    "    text = path.read_text()\n"
    "    json.loads(json.dumps(re.findall(r'\\w+', ast.unparse(ast.parse(text)))))"
)


def sampled_program(server: Server, service: str, command: list[object]) -> Program:
    options = ["--url", server.url, "--service", service, "--rate", "1000"]
    assert programs.run([EMBERLINE, "run", *options, "--", *command], {}).status == 0
    stacks = sorted(server.folded(service, "cpu").items(), key=lambda item: -item[1])
    return {tuple(stack.split(";")): value for stack, value in stacks[:MOST_STACKS]}


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "bench.db") as server:
        compile_duktape = ["clang", "-O1", "-c", programs.DUKTAPE / "duktape.c", "-o", Path(folder) / "out.o"]
        real = [
            sampled_program(server, "python", [sys.executable, "-c", PYTHON_WORK]),
            sampled_program(server, "clang", compile_duktape),
        ]
        score = Score(server)
        for kind, make in KINDS.items():
            for trial in range(2 * TRIALS):
                service, is_planted = f"{kind} {trial}", trial < TRIALS
                program = real[trial // 2 % 2] if trial % 2 else random_program(random.Random(service))
                incident = make(Stage(server, service, program, is_planted))
                score.add(kind, incident, is_planted)
                if make is odd_host:
                    score.add_fleet("The same, by /outliers", incident, is_planted)
        score.print("Simulated")
