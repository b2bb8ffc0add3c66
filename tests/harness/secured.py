"""A server that asks for tokens, and perhaps speaks HTTPS."""

import ssl
import subprocess
from pathlib import Path

from harness.server import EMBERLINE, Server

MAKE_CERTIFICATE = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
    "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
)


def make_certificate(folder: Path) -> tuple[Path, Path]:
    folder.mkdir(exist_ok=True)
    subprocess.run(MAKE_CERTIFICATE.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


class SecuredServer(Server):
    """Its own calls use the admin token."""

    def __init__(self, folder: Path, tls: bool = False) -> None:
        super().__init__(folder / "emberline.db")
        self.tokens = folder / "tokens"
        subprocess.run([EMBERLINE, "tokens", self.tokens], check=True, capture_output=True)
        self.options = ["--tokens", str(self.tokens)]
        self.headers = {"Authorization": f"Bearer {self.token('admin')}"}
        if tls:
            self.certificate, key = make_certificate(folder)
            self.options += ["--tls-cert", str(self.certificate), "--tls-key", str(key)]
            self.tls = ssl.create_default_context(cafile=self.certificate)

    def token(self, role: str) -> str:
        return (self.tokens / role).read_text().strip()
