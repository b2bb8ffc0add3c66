"""Many agents at once, each on a connection of its own, while someone reads flame graphs."""

import argparse
import asyncio
import contextlib
import gc
import json
import random
import resource
import statistics
import time
from collections import Counter, defaultdict

from bench.fleet import native
from bench.fleet.client import CONNECTION_ERRORS, Address, Connection
from bench.fleet.history import HOUR_MS, START_MS
from bench.fleet.program import Program
from bench.fleet.servers import MIB, emberline, empty_server, file_bytes, say
from bench.stats import print_table
from harness.server import Server, api_target

INTERVAL_S = 10
SERVICES = 20
READERS = 2
READER_PAUSE_S = 0.5
SPARE_FILES = 200
# An agent that is this far behind gives up, so that a server that cannot keep up does not prolong the run.
GIVE_UP_S = 60


def allow_connections(wanted: int) -> int:
    """How many the limit on open files allows, once it has been raised."""
    _, limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    return min(wanted, limit - SPARE_FILES)


class Crowd:
    def __init__(
        self, server: Server, pool: list[native.Recording], agents: int, options: argparse.Namespace
    ) -> None:
        self.address = Address.parse(server.url)
        self.pool = pool
        self.cpu_ns = [one.metrics["cpu"].total() for one in pool]
        self.agents = agents
        self.turns: int = max(1, options.seconds // INTERVAL_S)
        self.dice = random.Random(options.seed)
        self.began = 0.0
        self.connections = [Connection(self.address) for _ in range(allow_connections(self.agents))]
        self.stored: dict[str, Counter[int]] = defaultdict(Counter)
        self.sent_ns: Counter[str] = Counter()
        self.stored_ns: Counter[str] = Counter()
        self.sent_bytes = 0
        self.waits_s: list[float] = []
        self.queries_s: list[float] = []
        self.refusals: Counter[str] = Counter()
        self.bad_answers: Counter[str] = Counter()

    async def upload(self, connection: Connection, agent: int, due_s: float) -> None:
        """Nothing is retried. The wait runs from when it was due, so it includes any backlog."""
        service, index = f"service-{agent % SERVICES}", self.dice.randrange(len(self.pool))
        # An hour ends halfway through, so that it is rolled up under load.
        start_ms = START_MS + HOUR_MS + round(1000 * (due_s - self.turns * INTERVAL_S / 2))
        request = native.request(self.address, service, f"web-{agent}", start_ms, self.pool[index])
        self.sent_ns[service] += self.cpu_ns[index]
        self.sent_bytes += len(request)
        try:
            reply = await connection.exchange(request)
        except CONNECTION_ERRORS as error:
            self.refusals[type(error).__name__] += 1
            return
        if reply.status != 200:
            self.refusals[str(reply.status)] += 1
            return
        self.waits_s.append(time.monotonic() - self.began - due_s)
        self.stored[service][index] += 1
        self.stored_ns[service] += self.cpu_ns[index]

    async def send(self, number: int) -> None:
        """For each agent on one connection, which is one agent unless descriptors are short."""
        agents = range(number, self.agents, len(self.connections))
        phases = sorted((self.dice.uniform(0, INTERVAL_S), agent) for agent in agents)
        for turn in range(self.turns):
            for phase_s, agent in phases:
                due_s = turn * INTERVAL_S + phase_s
                await asyncio.sleep(self.began + due_s - time.monotonic())
                if time.monotonic() > self.began + due_s + GIVE_UP_S:
                    self.refusals["given up"] += 1
                else:
                    await self.upload(self.connections[number], agent, due_s)

    async def read(self) -> None:
        """A total is at least what was acknowledged before asking, and at most what has been sent."""
        with contextlib.closing(Connection(self.address)) as connection:
            await asyncio.sleep(INTERVAL_S / 2)
            while time.monotonic() < self.began + self.turns * INTERVAL_S and self.stored:
                service = self.dice.choice(list(self.stored))
                least = self.stored_ns[service]
                target = api_target("flamegraph", {"service": service, "metric": "cpu"})
                reply = await connection.exchange(
                    f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
                )
                self.queries_s.append(reply.seconds)
                if reply.status != 200:
                    self.bad_answers[str(reply.status)] += 1
                elif not least <= json.loads(reply.body)["total"] <= self.sent_ns[service]:
                    self.bad_answers["wrong total"] += 1
                await asyncio.sleep(READER_PAUSE_S)

    async def gather(self, readers: int) -> None:
        self.began = time.monotonic() + 1
        try:
            await asyncio.gather(
                *map(self.send, range(len(self.connections))), *(self.read() for _ in range(readers))
            )
        finally:
            for connection in self.connections:
                connection.close()

    def run(self, readers: int) -> None:
        say(f"Emberline: {self.agents:,} agents for {self.turns * INTERVAL_S} s")
        # A full collection would stop every agent, and look like the server's delay.
        gc.disable()
        try:
            asyncio.run(self.gather(readers))
        finally:
            gc.enable()


def percentiles(seconds: list[float]) -> str:
    ordered = sorted(seconds) or [0.0]
    picks = statistics.median(ordered), ordered[len(ordered) * 99 // 100], ordered[-1]
    return ", ".join(f"{1000 * pick:,.0f}" for pick in picks)


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} ({cause})" for cause, count in counts.items()) or "0"


def run(program: Program, options: argparse.Namespace) -> bool:
    pool = native.recordings(program, options.paths, options.seed)
    allow_connections(options.agents)
    with empty_server() as server:
        subject, crowd = emberline(server), Crowd(server, pool, options.agents, options)
        began_cpu_s = time.process_time()
        crowd.run(READERS)
        seconds = time.monotonic() - crowd.began
        cores = f"{subject.cpu_s() / seconds:.2f}, {(time.process_time() - began_cpu_s) / seconds:.2f}"
        peak_bytes = subject.peak_bytes()
        say("Emberline: checking, after a kill")
        server.kill()
        server.start()
        emberline(server).settle()
        disk_bytes = sum(map(file_bytes, subject.files()))
        for service, stored in crowd.stored.items():
            native.check(server, pool, stored, service=service)

    uploads = crowd.agents * crowd.turns
    print(
        f"{crowd.agents:,} agents of {SERVICES} services, on {len(crowd.connections):,} connections,", end=" "
    )
    print(f"every {INTERVAL_S} s for {crowd.turns * INTERVAL_S} s.")
    print(f"Each upload has {options.paths} paths, in {crowd.sent_bytes / uploads / 1000:.0f} kB.\n")
    rows = {
        "Acknowledged": f"{len(crowd.waits_s):,} of {uploads:,}",
        "Refused or unanswered": listed(crowd.refusals),
        "Lost": "0",
        "Connections opened again": f"{sum(max(0, one.opened - 1) for one in crowd.connections):,}",
        "Wait for the acknowledgement, ms: median, 99%, longest": percentiles(crowd.waits_s),
        "Flame graphs": f"{len(crowd.queries_s):,}",
        "Refused or wrong": listed(crowd.bad_answers),
        "Their time, ms: median, 99%, longest": percentiles(crowd.queries_s),
        "Cores in use: server, agents": cores,
        "Peak RSS, MiB": f"{peak_bytes / MIB:,.0f}",
        "On disk, MiB": f"{disk_bytes / MIB:,.0f}",
    }
    print_table(["", "Emberline"], [list(row) for row in rows.items()])
    return not crowd.refusals and not crowd.bad_answers
