"""A certificate authority for tests, and daemons that trust it."""

from __future__ import annotations

import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SERVER_NAME = "ibfab.test"
_NEW_KEY = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split()
_CA_SETTINGS = """
[ca]
default_ca = this
[this]
database = index
serial = serial
new_certs_dir = .
certificate = ca.pem
private_key = ca.key
default_md = sha256
copy_extensions = copy
unique_subject = no
policy = any
[any]
commonName = supplied
"""


@dataclass(frozen=True)
class Identity:
    certificate: Path
    key: Path


class Authority:
    def __init__(self, parent: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.certificate = self.folder / "ca.pem"
        (self.folder / "ca.cnf").write_text(_CA_SETTINGS)
        (self.folder / "index").touch()
        (self.folder / "serial").write_text("01")
        files = ["-keyout", "ca.key", "-out", "ca.pem"]
        self._openssl("req", "-x509", *_NEW_KEY, *files, "-subj", "/CN=test authority")

    def _openssl(self, *words: str) -> None:
        subprocess.run(["openssl", *words], cwd=self.folder, check=True, capture_output=True)

    def issue(self, name: str, seconds: float = 86400, alternative: str = "") -> Identity:
        """A certificate that expires after `seconds`. `alternative` is like "DNS:host"."""

        def after(offset: float) -> str:
            return time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + offset))

        stem = Path(tempfile.mkdtemp(dir=self.folder)) / name
        names = ["-addext", f"subjectAltName={alternative}"] if alternative else []
        files = ["-keyout", f"{stem}.key", "-out", f"{stem}.csr"]
        self._openssl("req", *_NEW_KEY, *files, "-subj", f"/CN={name}", *names)
        dates = ["-startdate", after(-86400), "-enddate", after(seconds)]
        files = ["-in", f"{stem}.csr", "-out", f"{stem}.pem"]
        self._openssl("ca", "-batch", "-notext", "-config", "ca.cnf", *dates, *files)
        return Identity(Path(f"{stem}.pem"), Path(f"{stem}.key"))

    def issue_server(self) -> Identity:
        return self.issue("daemon", alternative=f"DNS:{SERVER_NAME}")

    def client_environment(self, identity: Identity) -> dict[str, str]:
        return {
            "IBFAB_TLS_CA": str(self.certificate),
            "IBFAB_TLS_CERT": str(identity.certificate),
            "IBFAB_TLS_KEY": str(identity.key),
            "IBFAB_TLS_SERVER_NAME": SERVER_NAME,
        }

    def daemon_config(self, address: str, server: Identity) -> str:
        """Dotted keys only, so that more may follow."""
        return (
            f'tls.listen = "{address}"\n'
            f'tls.certificate = "{server.certificate}"\n'
            f'tls.key = "{server.key}"\n'
            f'tls.client_ca = "{self.certificate}"\n'
        )


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return "%s:%d" % probe.getsockname()
