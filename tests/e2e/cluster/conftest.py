import pytest

from harness import clickhouse
from harness.secured import make_certificate
from harness.server import Server


@pytest.fixture(scope="module", autouse=True)
def _whatever_the_store():
    """Here a server that is given no node has a file."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Server, "default_clickhouse", None)
        yield


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    """The lone node's HTTPS port, its certificate and its key."""
    return clickhouse.free_port(), *make_certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def node(tmp_path_factory, tls):
    port, certificate, key = tls
    more = f"""<https_port>{port}</https_port><openSSL><server>
        <certificateFile>{certificate}</certificateFile><privateKeyFile>{key}</privateKeyFile>
        <verificationMode>none</verificationMode></server></openSSL>"""
    with clickhouse.single_node(tmp_path_factory.mktemp("lone") / "node", more) as running:
        yield running
