"""kill -9 at random instants of ingest and rollup. Senders retry, and the totals must come out exact."""

import argparse
import asyncio
import contextlib
import random
import time
from collections import Counter, deque
from dataclasses import dataclass, replace

from bench.fleet import native
from bench.fleet.answers import Examiner
from bench.fleet.client import CONNECTION_ERRORS, Address, Connection, ServerError
from bench.fleet.history import HOUR_MS, MINUTE_MS, START_MS, History, Question, Shape
from bench.fleet.program import Program
from bench.fleet.protocols import Pyroscope
from bench.fleet.servers import emberline, empty_server, rollups_pending, say
from bench.stats import print_table
from harness.server import Server

SERVICE = "agents"  # Of the native uploads. The pprof ones have their own.
HOSTS = 10
PATHS = 200
CONNECTIONS = 8
LATE_SHARE = 0.02
LONGEST_BURST_S = 1.0
LONGEST_ROLLUP_WAIT_S = 15
# So long that no run reaches its end.
SHAPE = Shape(HOSTS, 1_000_000 * HOUR_MS, 10 * MINUTE_MS, release_ms=12 * HOUR_MS, host_life_ms=30 * HOUR_MS)


@dataclass
class Parcel:
    request: bytes
    start_ms: int
    host: str = ""
    recording: int | None = None  # None for a pprof file.


class Senders:
    """They pass through an hour of history in 120 uploads, and some uploads are for any earlier hour."""

    def __init__(self, server: Server, history: History, pool: list[native.Recording], seed: int) -> None:
        self.address = Address.parse(server.url)
        self.pool = pool
        self.dice = random.Random(seed)
        self.profiles = history.profiles()
        self.now_ms = START_MS
        self.unsent: deque[Parcel] = deque()
        self.recent: deque[Parcel] = deque(maxlen=3)
        self.stored: list[tuple[int, str, int]] = []  # Of native uploads: the start, host and recording.
        self.counts: Counter[str] = Counter()

    def next_parcel(self) -> Parcel:
        if not self.unsent:
            profile = next(self.profiles)
            self.now_ms = start_ms = profile.start_ms
            if self.dice.random() < LATE_SHARE:
                start_ms = self.dice.randint(START_MS, self.now_ms)
            host, index = f"web-{self.dice.randrange(HOSTS)}", self.dice.randrange(len(self.pool))
            request = native.request(self.address, SERVICE, host, start_ms, self.pool[index])
            self.unsent.append(Parcel(Pyroscope(self.address).upload(profile), self.now_ms))
            self.unsent.append(Parcel(request, start_ms, host, index))
        return self.unsent.popleft()

    async def deliver(self, connection: Connection, parcel: Parcel) -> bool:
        try:
            (await connection.exchange(parcel.request)).accepted()
        except CONNECTION_ERRORS:
            self.unsent.appendleft(parcel)
            self.counts["unanswered"] += 1
            return False
        self.counts["acknowledged"] += 1
        self.recent.append(parcel)
        if parcel.recording is not None:
            self.stored.append((parcel.start_ms, parcel.host, parcel.recording))
        return True

    async def send(self, pause_s: float) -> None:
        """Until the server is killed."""
        with contextlib.closing(Connection(self.address)) as connection:
            while await self.deliver(connection, self.next_parcel()):
                await asyncio.sleep(pause_s)

    async def repeat_some(self) -> None:
        """As if their acknowledgements had been lost. The server must know them."""
        with contextlib.closing(Connection(self.address)) as connection:
            for parcel in self.recent:
                (await connection.exchange(parcel.request)).accepted()
                self.counts["repeated"] += 1

    async def finish(self) -> None:
        with contextlib.closing(Connection(self.address)) as connection:
            while self.unsent:
                if not await self.deliver(connection, self.unsent.popleft()):
                    raise ServerError("the server ended by itself")


async def await_rollup(address: Address) -> bool:
    """True as soon as one rollup has ended and others remain."""
    deadline, before = time.monotonic() + LONGEST_ROLLUP_WAIT_S, 0
    while time.monotonic() < deadline and (pending := rollups_pending(address)):
        if pending < before:
            return True
        before = pending
        await asyncio.sleep(0.005)
    return False


async def live_and_die(server: Server, senders: Senders, during_rollup: bool) -> None:
    """Either a burst of uploads, or a trickle until rollups are being built. Then the kill."""
    dice, address = senders.dice, senders.address
    await senders.repeat_some()
    pauses_s = [0.1] if during_rollup else [0.0] * CONNECTIONS
    sending = asyncio.gather(*map(senders.send, pauses_s))
    if during_rollup:
        senders.counts["in rollup"] += await await_rollup(address)
    await asyncio.sleep(dice.uniform(0, 0.02 if during_rollup else LONGEST_BURST_S))
    if sending.done():
        sending.result()
        raise ServerError("the server ended by itself")
    senders.counts["pending"] += rollups_pending(address) > 0
    server.kill()
    await sending


def check_native(server: Server, senders: Senders) -> None:
    """All of it, each host, and ranges with ragged ends."""
    dice = senders.dice
    selections = [(START_MS, senders.now_ms + 1, host) for host in ("", *(f"web-{n}" for n in range(HOSTS)))]
    for _ in range(10):
        from_ms, until_ms = sorted(dice.sample(range(START_MS, senders.now_ms), 2))
        selections.append((from_ms, until_ms, ""))
    for from_ms, until_ms, host in selections:
        stored = Counter(
            index
            for at_ms, source, index in senders.stored
            if from_ms <= at_ms < until_ms and host in ("", source)
        )
        if stored:
            ends = {"from_": f"{from_ms / 1000:.3f}", "until": f"{until_ms / 1000:.3f}"}
            match = f'host="{host}"' if host else None
            native.check(server, senders.pool, stored, service=SERVICE, match=match, **ends)


def run(program: Program, options: argparse.Namespace) -> bool:
    everything = Question(START_MS - 1, START_MS + 10_000 * HOUR_MS + 1)
    questions = [everything, replace(everything, version=SHAPE.version(0, START_MS))]
    history = History(program, replace(SHAPE, seed=options.seed), questions)
    with empty_server() as server:
        senders = Senders(server, history, native.recordings(program, PATHS, options.seed), options.seed)
        say(f"Emberline: {options.kills} kills")
        for kill in range(options.kills):
            asyncio.run(live_and_die(server, senders, during_rollup=kill % 2 == 1))
            server.start()
        asyncio.run(senders.finish())
        subject = emberline(server)
        examiner = Examiner(subject.api, history)
        # Rollups may be half built now, and are all built afterwards.
        for _ in range(2):
            for question in questions:
                examiner.flame_graph_ms(question)
                examiner.check_functions(question)
            check_native(server, senders)
            subject.settle()

    counts = senders.counts
    rows = {
        "Kills": options.kills,
        "With rollups pending": counts["pending"],
        "Within 20 ms of seeing a rollup end, with more to come": counts["in rollup"],
        "Uploads acknowledged": counts["acknowledged"],
        "Hours of history": (senders.now_ms - START_MS) // HOUR_MS,
        "Retries of unanswered uploads": counts["unanswered"],
        "Repeats of acknowledged uploads": counts["repeated"],
    }
    print("Half of the uploads are pprof files, and half the agent's own. Every total was exact.\n")
    print_table(["", "Emberline"], [[name, f"{count:,}"] for name, count in rows.items()])
    return True
