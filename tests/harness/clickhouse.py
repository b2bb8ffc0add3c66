"""Real ClickHouse and ZooKeeper servers on loopback, from Debian's packages, which `./dev` unpacks."""

import contextlib
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.error import HTTPError

from harness.paths import ROOT

UNPACKED = ROOT / "build-clickhouse"
CLUSTER = "fleet"
BARE_CLUSTER = "bare"  # The same nodes, with no internal_replication.
USER, PASSWORD = "ember", "p@ss: w/rd"
TICK_MS, SESSION_MS = 500, 4000  # ZooKeeper's.
# Now and then 18.16 crashes as it first meets ZooKeeper, and may then hang with its ports open.
START_UP_CRASH = b"Received signal Segmentation fault"
JARS = ["/usr/share/java/zookeeper.jar", "/usr/share/java/slf4j-nop.jar"]

USERS = """<yandex>
  <profiles><default><background_pool_size>4</background_pool_size></default></profiles>
  <quotas><default/></quotas>
  <users>{}</users>
</yandex>""".format(
    "".join(
        f"<{name}><password>{password}</password><networks><ip>127.0.0.1</ip></networks>"
        f"<profile>default</profile><quota>default</quota></{name}>"
        for name, password in (("default", ""), (USER, PASSWORD))
    )
)


def free_port() -> int:
    """Below the range that the kernel hands out, so that no connection takes it while its server is down."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", 10_000 + int.from_bytes(os.urandom(2), "big") % 20_000))
            return int(probe.getsockname()[1])


class Daemon:
    def __init__(self, folder: Path, command: Sequence[str | Path], is_ready: Callable[[], object]) -> None:
        self.folder, self.command, self.is_ready = folder, command, is_ready
        self.process: subprocess.Popen[bytes] | None = None

    def launch(self) -> None:
        (libraries,) = UNPACKED.glob("usr/lib/*-linux-gnu")
        with (self.folder / "log").open("wb") as log:
            environment = os.environ | {"LD_LIBRARY_PATH": str(libraries)}
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=environment, stdout=log, stderr=log
            )

    def wait(self) -> None:
        assert self.process
        deadline = time.monotonic() + 60
        is_ready = False
        while time.monotonic() < deadline:
            time.sleep(0.05)
            if START_UP_CRASH in (self.folder / "log").read_bytes():
                self.kill()
                self.launch()
            elif is_ready:
                return
            elif self.process.poll() is not None:
                break
            is_ready = False
            with contextlib.suppress(OSError):
                is_ready = bool(self.is_ready())
        raise AssertionError(f"it did not start: {(self.folder / 'log').read_text()[-2000:]}")

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


@dataclass
class Endpoint:
    """Anything that speaks ClickHouse's HTTP interface."""

    port: int
    cluster: str = ""

    def url(self, database: str) -> str:
        return f"clickhouse://127.0.0.1:{self.port}/{database}" + (
            f"?cluster={self.cluster}" if self.cluster else ""
        )

    def sql(self, statement: str, database: str = "default") -> list[str]:
        """The lines of the result."""
        address = f"http://127.0.0.1:{self.port}/?insert_distributed_sync=1&database={database}"
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(address, statement.encode(), timeout=60) as reply:
                return list(reply.read().decode().splitlines())
        except HTTPError as error:
            raise AssertionError(error.read().decode()) from None


@dataclass
class Node(Endpoint):
    tcp_port: int = field(default_factory=free_port)
    daemon: Daemon = field(init=False)

    @contextlib.contextmanager
    def killed(self) -> Iterator[None]:
        """It stays down until its session has ended. Sooner, it would wait ten seconds to look again;
        and within a second, 18.16 keeps a half-fetched part, which it then cannot fetch for a day."""
        self.daemon.kill()
        back_at = time.monotonic() + (SESSION_MS + TICK_MS) / 1000 + 0.1
        yield
        time.sleep(max(0, back_at - time.monotonic()))
        self.daemon.launch()
        self.daemon.wait()

    def configure(self, folder: Path, more: str = "") -> None:
        folder.mkdir(parents=True)
        (folder / "users.xml").write_text(USERS)
        (folder / "config.xml").write_text(f"""<yandex>
          <logger><level>warning</level><console>1</console></logger>
          <listen_host>127.0.0.1</listen_host>
          <http_port>{self.port}</http_port><tcp_port>{self.tcp_port}</tcp_port>
          <path>{folder}/data/</path><users_config>users.xml</users_config>
          <mark_cache_size>268435456</mark_cache_size>
          {more}
        </yandex>""")
        command = [UNPACKED / "usr/sbin/clickhouse-server", f"--config-file={folder}/config.xml"]
        probe = "SELECT 1 FROM system.zookeeper WHERE path = '/'" if self.cluster else "SELECT 1"
        self.daemon = Daemon(folder, [str(word) for word in command], lambda: self.sql(probe))


@contextlib.contextmanager
def running(daemons: Sequence[Daemon]) -> Iterator[None]:
    try:
        for daemon in daemons:
            daemon.launch()
        for daemon in daemons:
            daemon.wait()
        yield
    finally:
        for daemon in daemons:
            daemon.kill()


@contextlib.contextmanager
def single_node(folder: Path, more: str = "") -> Iterator[Node]:
    node = Node(free_port())
    node.configure(folder, more)
    with running([node.daemon]):
        yield node


def zookeeper(folder: Path, port: int) -> Daemon:
    def is_serving() -> bool:
        with socket.create_connection(("127.0.0.1", port), timeout=1) as connection:
            connection.sendall(b"srvr")
            return b"Mode:" in connection.makefile("rb").read()

    folder.mkdir(parents=True)
    settings = [
        f"dataDir={folder}",
        f"clientPort={port}",
        "clientPortAddress=127.0.0.1",
        "admin.enableServer=false",
    ]
    settings += ["forceSync=no", f"tickTime={TICK_MS}", f"maxSessionTimeout={SESSION_MS}"]
    (folder / "zoo.cfg").write_text("\n".join(settings))
    java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", ":".join(JARS)]
    return Daemon(folder, [*java, "org.apache.zookeeper.server.ZooKeeperServerMain", "zoo.cfg"], is_serving)


@contextlib.contextmanager
def cluster(
    folder: Path, shards: int, replicas: int, way_to_keeper: Callable[[int, int], int] = lambda _, port: port
) -> Iterator[list[Node]]:
    """By shard, and then by replica. Given a node's number and ZooKeeper's port, `way_to_keeper` gives the
    port that the node is to use."""
    keeper_port = free_port()
    nodes = [Node(free_port(), CLUSTER) for _ in range(shards * replicas)]
    places = [f"<replica><host>127.0.0.1</host><port>{node.tcp_port}</port></replica>" for node in nodes]
    shard = "<shard><internal_replication>true</internal_replication>{}</shard>"
    layout = "".join(
        shard.format("".join(places[at : at + replicas])) for at in range(0, len(nodes), replicas)
    )
    bare = layout.replace(">true<", ">false<")
    clusters = f"<{CLUSTER}>{layout}</{CLUSTER}><{BARE_CLUSTER}>{bare}</{BARE_CLUSTER}>"
    for number, node in enumerate(nodes):
        node.configure(
            folder / f"node{number}",
            f"""<remote_servers>{clusters}</remote_servers>
            <zookeeper><node>
              <host>127.0.0.1</host><port>{way_to_keeper(number, keeper_port)}</port>
            </node></zookeeper>
            <macros><shard>{number // replicas}</shard><replica>{number}</replica></macros>
            <interserver_http_host>127.0.0.1</interserver_http_host>
            <interserver_http_port>{free_port()}</interserver_http_port>
            <distributed_ddl><path>/ddl</path></distributed_ddl>""",
        )
    with running([zookeeper(folder / "zookeeper", keeper_port)]), running([node.daemon for node in nodes]):
        yield nodes


@contextlib.contextmanager
def embedded(folder: Path) -> Iterator[Endpoint]:
    endpoint = Endpoint(free_port())
    folder.mkdir(parents=True)
    command = ["env", f"PYTHONPATH={ROOT / 'tests'}", sys.executable, "-m", "harness.embedded_clickhouse"]
    with running([Daemon(folder, [*command, str(endpoint.port), folder], lambda: endpoint.sql("SELECT 1"))]):
        yield endpoint
