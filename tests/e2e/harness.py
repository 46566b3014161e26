"""The fixture of the end-to-end tests: the shipped programs in a lab.

    class PathTest(harness.DaemonTest):
        LAB = {"hosts": 16}

        def test_resolves(self):
            self.assertEqual(self.ibfab("path", "node0003")[0]["dlid"], 3)

    if __name__ == "__main__":
        harness.main()
"""

from __future__ import annotations

import itertools
import signal
import sys
import unittest
from pathlib import Path
from typing import Any, ClassVar

from tests.e2e.lab import BUILT, PATIENCE, Argument, Json, Lab, Result, Stream, wait_until

# For "from ibfab.v1 import status_pb2, status_pb2_grpc".
sys.path.append(str(BUILT / "proto"))

_numbers = itertools.count()


class Daemon:
    """An ibfabd in a lab, which is ready when this returns, unless `ready` is false.

    The first one is where a bare ibfab looks. One with a `name` has its own socket and state. Other
    keyword arguments, such as `host`, are those of Lab.spawn.
    """

    def __init__(
        self,
        lab: Lab,
        *flags: Argument,
        config: str = "",
        name: str = "",
        ready: bool = True,
        **how: Any,
    ) -> None:
        self.lab = lab
        self.socket = lab.folder / "run" / f"{name or 'ibfab'}.sock"
        self.address = f"unix:{self.socket}"
        self.state = lab.folder / (f"state-{name}" if name else "state")
        self.config = lab.write_file(f"ibfabd-{next(_numbers)}.toml", config, 0o644)
        self._log = self.config.with_suffix(".log")
        own = ["--listen", self.address, "--state-dir", self.state] if name else []
        self._command = ["ibfabd", "--config", self.config, *own, *flags]
        self._how = how
        self.start(ready)

    def start(self, ready: bool = True) -> None:
        """Starts it again after stop()."""
        with self._log.open("a") as log:
            self.process = self.lab.spawn(*self._command, stdout=log, stderr=log, **self._how)

        def is_up() -> bool:
            assert self.process.poll() is None, f"ibfabd has exited:\n{self.log()}"
            return self.run("status", status=None).returncode in ((0,) if ready else (0, 1))

        wait_until(is_up, "ibfabd to start")

    def stop(self, how: int = signal.SIGTERM) -> int:
        """Returns its exit status."""
        self.process.send_signal(how)
        return self.process.wait(PATIENCE)

    def reload(self, config: str | None = None) -> None:
        """Sends SIGHUP, after replacing the configuration. It does not wait for the effect."""
        if config is not None:
            self.lab.write_file(self.config.name, config, 0o644)
        self.process.send_signal(signal.SIGHUP)

    def memory_mib(self, kind: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{kind}:")[1].split()[0]) / 1024

    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def run(self, *words: Argument, **how: Any) -> Result:
        """Runs ibfab as people do. Keyword arguments, such as `status`, are those of Lab.run."""
        return self.lab.run("ibfab", "--server", self.address, *words, **how)

    def ibfab(self, *words: Argument, **how: Any) -> list[Json]:
        """Runs ibfab --json, and returns its lines."""
        return self.run("--json", *words, **how).items

    def watch(self, *words: Argument, **how: Any) -> Stream:
        """Starts ibfab --json watch WORDS."""
        return self.lab.stream("ibfab", "--server", self.address, "--json", "watch", *words, **how)

    def channel(self) -> Any:
        """A grpcio channel with a connection of its own."""
        import grpc  # It takes long to load, and few tests need it.

        return grpc.insecure_channel(self.address, [("grpc.use_local_subchannel_pool", 1)])


class LabTest(unittest.TestCase):
    """Tests that share a lab. Each starts without packet faults and with counters at 0, and the
    programs that it starts end with it. What it does to cables, devices and the SM stays."""

    LAB: ClassVar[dict[str, Any]] = {}
    lab: ClassVar[Lab]
    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        cls.lab = Lab(**cls.LAB)
        cls.addClassCleanup(cls.lab.close)

    def setUp(self) -> None:
        self.lab.faults()
        self.lab.counters(reset=True)
        self.addCleanup(self.lab.end_programs, keep=self.lab.programs())

    def start_daemon(self, *flags: Argument, **how: Any) -> Daemon:
        """Starts a Daemon whose log goes into the test's output."""
        daemon = Daemon(self.lab, *flags, **how)
        self.addCleanup(lambda: sys.stderr.write(daemon.log()[-20_000:]))
        return daemon


class DaemonTest(LabTest):
    """Tests that share a lab, and each get a fresh daemon."""

    FLAGS: ClassVar[list[str]] = []
    CONFIG: ClassVar[str] = ""

    def setUp(self) -> None:
        super().setUp()
        self.daemon = self.start_daemon(*self.FLAGS, config=self.CONFIG)
        # A sanitizer's finding, a leak included, shows in the exit status.
        self.addCleanup(lambda: self.assertEqual(self.daemon.stop(), 0))

    def ibfab(self, *words: Argument, **how: Any) -> list[Json]:
        return self.daemon.ibfab(*words, **how)


def main() -> None:
    """Runs the file's tests. A passing test's output is dropped."""
    unittest.main(verbosity=2, buffer=True, warnings="ignore")
